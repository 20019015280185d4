"""Where downloads are kept."""

import getpass
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from tmgrid.core.errors import TmgridError


def cache_dir() -> Path:
    """`TMGRID_CACHE_DIR`, else the user's cache folder, else a private folder among the temporary files."""
    if chosen := os.environ.get("TMGRID_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    with suppress(OSError, RuntimeError):
        usual = platformdirs.user_cache_path("tmgrid")
        if usual.is_absolute() and os.access(next(p for p in [usual, *usual.parents] if p.exists()), os.W_OK):
            return usual
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    private = Path(tempfile.gettempdir()) / f"tmgrid-cache-{user}"
    private.mkdir(mode=0o700, exist_ok=True)
    if isinstance(user, int) and private.lstat().st_uid != user:
        raise TmgridError(f"{private} belongs to another user; set TMGRID_CACHE_DIR to a folder of your own")
    return private
