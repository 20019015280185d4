"""The `tmgrid` program, with the process-wide tuning that a program may do and a library should not."""

import gc
import os
import sys
from contextlib import suppress

from tmgrid.cli import main
from tmgrid.core.cache_folder import cache_dir
from tmgrid.core.errors import TmgridError
from tmgrid.core.memory import reuse_freed_memory


def _house_matplotlib() -> None:
    """With no home to write in, as under cron, it would warn and list the fonts again on every run."""
    if "MPLCONFIGDIR" not in os.environ and not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111
        with suppress(TmgridError, OSError):
            os.environ["MPLCONFIGDIR"] = str(cache_dir() / "matplotlib")


def program() -> None:
    _house_matplotlib()
    reuse_freed_memory()
    gc.set_threshold(50_000)  # the libraries make millions of objects as they load, and none is garbage
    status = main()
    gc.freeze()  # nor need they be searched on the way out
    sys.exit(status)


if __name__ == "__main__":
    program()
