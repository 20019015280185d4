"""The one compile policy: serial kernels that release the GIL, since Dask supplies the threads."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # no writable folder for the cache, as under cron with a read-only install
        return cast(Function, numba.njit(function, **options))


def kernel(function: Function) -> Function:
    return _compile(function)


def inline(function: Function) -> Function:
    """A small function that is merged into its callers, so that their loops vectorise."""
    return _compile(function, forceinline=True)


def reordering_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered and fused. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract"})
