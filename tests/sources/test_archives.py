import bz2
import gzip
import io
import lzma
import zipfile

import ncompress
import pytest

from tests.samples import saved
from tmgrid.core.errors import DamagedFileError, InputError
from tmgrid.sources import archives
from tmgrid.sources.archives import members


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "Z": ncompress.compress}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files_read_alone_and_inside_a_zip(tmp_path, suffix):
    packed = PACKERS[suffix](b"text")
    assert [member[1:] for member in members(saved(tmp_path, packed, f"a.plt.{suffix}"))] == [("a.plt", b"text")]
    path = saved(tmp_path, zipped(**{f"d/b.{suffix}": packed, "a": b"first", "__MACOSX/._a": b"litter"}), "a.zip")
    assert [member[1:] for member in members(path)] == [("a", b"first"), ("b", b"text")]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, lambda text: zipped(a=text)])
def test_a_cut_archive_is_named(tmp_path, pack):
    with pytest.raises(DamagedFileError, match="table.csv: cannot be unpacked"):
        list(members(saved(tmp_path, pack(b"text" * 100)[:-9])))


@pytest.mark.parametrize("pack", [gzip.compress, ncompress.compress, lambda text: zipped(a=text)])
def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED", 10**5)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        list(members(saved(tmp_path, pack(bytes(2 * 10**6)))))


def test_limits_on_size_and_nesting(tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(archives.MAX_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 2 GB"):
        list(members(tmp_path / "large.csv"))
    with pytest.raises(InputError, match="nested more than 3 deep"):
        list(members(saved(tmp_path, zipped(a=zipped(a=zipped(a=zipped(a=b"x")))))))
