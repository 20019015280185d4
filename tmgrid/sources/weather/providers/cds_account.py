"""A user's address and key for the Climate Data Store, from wherever either of ECMWF's clients keeps them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from tmgrid.core.errors import TmgridError
from tmgrid.sources.download import service_url

URL = "https://cds.climate.copernicus.eu/api"
DATASET = "reanalysis-era5-pressure-levels"
SURFACE_DATASET = "reanalysis-era5-single-levels"
HOW_TO_LOG_IN = (
    "Register at https://cds.climate.copernicus.eu, copy the personal access token from your profile, and set "
    f"CDSAPI_KEY to it, or save ~/.cdsapirc with the two lines 'url: {URL}' and 'key: <token>'. Cron may not see "
    "your shell's variables."
)
HOW_TO_ACCEPT = (
    "The CDS account has not accepted the licence of ERA5. Log in, and accept it at the foot of "
    f"https://cds.climate.copernicus.eu/datasets/{DATASET}?tab=download."
)
# The prefix of a client's variables, the variable that names its file, and that file's default.
_CLIENTS = [
    ("ECMWF_DATASTORES", "ECMWF_DATASTORES_RC_FILE", "~/.ecmwfdatastoresrc"),
    ("CDSAPI", "CDSAPI_RC", "~/.cdsapirc"),
]


class AccountError(TmgridError):
    """Something that only the account's owner can put right."""

    def __init__(self, message: str) -> None:
        super().__init__(
            f"{message}\nThere are four ways in without an account: recipes/demo.yaml; the forecasts of "
            "recipes/china-now.yaml; your own ERA5 files, with weather: {source: files, paths: [era5/*.nc]}; and "
            "weather: {source: arco}, which downloads the whole globe, about 7 GB for each day of hourly steps."
        )


@dataclass(frozen=True)
class Account:
    url: str = field(repr=False)
    key: str = field(repr=False)
    origin: str  # where the key was found


def _saved(name: str) -> dict[str, str]:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises when there is no home)
    try:
        text = path.read_text("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, UnicodeError):
        raise AccountError(f"{path}: cannot be read as UTF-8 text.") from None
    lines = re.findall(r"(?im)^\s*(url|key)\s*:[ \t]*[\"']?([^\s\"']+)", text)
    return {name.lower(): value for name, value in lines}


def _found() -> tuple[str, str | None, str]:
    """A key, the address that goes with it, and its origin. Variables come before files."""
    files = {prefix: os.environ.get(variable) or default for prefix, variable, default in _CLIENTS}
    for prefix, name in files.items():
        if key := os.environ.get(f"{prefix}_KEY", "").strip():
            return key, os.environ.get(f"{prefix}_URL") or _saved(name).get("url"), f"{prefix}_KEY"
    for prefix, name in files.items():
        if "key" in (saved := _saved(name)):
            return saved["key"], os.environ.get(f"{prefix}_URL") or saved.get("url"), name
    raise AccountError(f"No key for the Climate Data Store (CDS) was found. {HOW_TO_LOG_IN}")


def find_account(chosen_url: str | None) -> Account:
    key, url, origin = _found()
    url = service_url("cds", url or URL, chosen_url)
    if re.match(r"\d+:", key) or url.endswith("/api/v2"):
        raise AccountError(f"{origin} is for the old CDS, which closed in 2024. {HOW_TO_LOG_IN}")
    if not re.fullmatch(r"[!-~]+", key):
        raise AccountError(f"The key in {origin} has spaces or other stray characters. {HOW_TO_LOG_IN}")
    return Account(url, key, origin)
