"""A weather file: telling what it is by its first bytes, listing its fields, and opening them."""

import dataclasses
import errno
import re
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tmgrid.core.errors import DamagedFileError, InputError, TmgridError
from tmgrid.core.recipe_file import matching_files
from tmgrid.sources.weather.field import Field, NoWeatherError, ReadBox, ReadingOptions
from tmgrid.sources.weather.model_levels import with_geopotential
from tmgrid.storage.files import file_stamp

# A format is a module with `scan(path, local, name, names)` and `open_field(local, field)`.
_FORMATS = {b"CDF": "arrays", b"\x89HDF": "arrays", b"GRIB": "grib"}
_ZARR_MARKERS = (".zgroup", "zarr.json")
MAX_ZIP_MEMBER = 100 * 10**9
MAX_ZIP_RATIO = 200  # of a member above 100 MB; weather data shrink by less than 10


def _is_zarr(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in _ZARR_MARKERS)


def _names_a_folder(pattern: Path) -> bool:
    unescaped = Path(re.sub(r"\[([*?[])\]", r"\1", str(pattern)))  # undoes `glob.escape`
    return unescaped.is_dir() and not _is_zarr(unescaped)


def weather_files(patterns: list[Path]) -> list[Path]:
    """A folder that is named outright stands for the files in it."""
    return matching_files([pattern / "*" if _names_a_folder(pattern) else pattern for pattern in patterns])


def _format_name(start: bytes) -> str | None:
    return next((module for signature, module in _FORMATS.items() if start.startswith(signature)), None)


def _format(local: Path, name: str) -> ModuleType:
    if local.is_dir():
        if not _is_zarr(local):
            raise NoWeatherError(
                f"{name}: is a folder but not a Zarr store; name the files in it, as in {local.name}/*"
            )
        return import_module("tmgrid.sources.weather.formats.arrays")
    with local.open("rb") as file:
        start = file.read(4)
    if module := _format_name(start):
        return import_module(f"tmgrid.sources.weather.formats.{module}")
    if len(start) < 4 or not any(start) or local.suffix.lower() in (".nc", ".nc4", ".grib", ".grb", ".grib2", ".zip"):
        raise DamagedFileError(f"{name}: the file is empty, truncated, or not NetCDF, GRIB or ZIP")
    raise NoWeatherError(f"{name}: is not NetCDF, GRIB, ZIP or Zarr")


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    """Each library has its own exceptions for bytes that it cannot read; users get one."""
    try:
        yield
    except (TmgridError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EMFILE):
            raise
        if isinstance(error, PermissionError | FileNotFoundError):
            raise DamagedFileError(f"{name}: {error.strerror}") from error
        raise DamagedFileError(f"{name}: the file is truncated or damaged ({error})") from error


class LocalCopy:
    """Its `path` is the file itself, or a copy of a ZIP's member that lasts as long as this object."""

    def __init__(self, path: Path, member: str, scratch: Path | None) -> None:
        self.path = path
        if member:
            folder = tempfile.mkdtemp(dir=scratch)
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with damage_reported(str(path)), zipfile.ZipFile(path) as archive:
                self.path = Path(archive.extract(member, folder))


def _members(path: Path) -> list[str]:
    """The weather files within a ZIP, or one nameless member for any other file."""
    if path.is_dir():
        return [""]
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return [""]
    members = []
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.file_size > min(MAX_ZIP_MEMBER, max(10**8, MAX_ZIP_RATIO * entry.compress_size)):
                raise InputError(f"{path}: {entry.filename} would unpack to {entry.file_size:,} bytes, past the limit")
            with archive.open(entry) as content:
                if _format_name(content.read(4)):
                    members.append(entry.filename)
    return members


def scan_file(path: Path, scratch: Path | None = None, names: Mapping[str, str] | None = None) -> list[Field]:
    """The fields in a NetCDF, GRIB or ZIP file or a Zarr store. ZIP members are unpacked under `scratch`."""
    fields, nothing = [], NoWeatherError(f"{path}: the ZIP holds no NetCDF or GRIB file")
    with damage_reported(str(path)):
        for member in _members(path):
            name = f"{path} ({member})" if member else str(path)
            try:
                copy = LocalCopy(path, member, scratch)
                found = _format(copy.path, name).scan(path, copy.path, name, names or {})
            except NoWeatherError as error:
                nothing = error
            else:
                fields += [dataclasses.replace(field, member=member) for field in found]
    if not fields:
        raise nothing
    return with_geopotential(fields)


def open_field(local: Path, field: Field) -> ReadBox:
    with damage_reported(field.name):
        return _format(local, field.name).open_field(local, field)


class WeatherFile:
    """A file as it was when a run looked at it. It is scanned once at most, and not at all if `fields` are given."""

    def __init__(
        self,
        path: Path,
        scratch: Path | None = None,
        fields: list[Field] | None = None,
        options: ReadingOptions | None = None,
    ) -> None:
        self.path, self.scratch, self._fields, self.options = path, scratch, fields, options or ReadingOptions()
        self.stamp = file_stamp(path)
        self.size, self.modified = map(int, self.stamp.split()[:2])

    def fields(self) -> list[Field]:
        if self._fields is None:
            self._fields = scan_file(self.path, self.scratch, self.options.names)
        return self._fields

    def has_changed(self) -> bool:
        """A Zarr store may grow while it is read."""
        return not self.path.is_dir() and (not self.path.exists() or file_stamp(self.path) != self.stamp)
