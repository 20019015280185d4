"""The one compile policy: serial kernels that release the GIL, since Dask supplies the threads."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel:
    """Numba is loaded by the first call. It would add a fifth to a command that makes none, such as an idle build."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._options: dict[str, Any] = options | {"nogil": True, "error_model": "numpy"}

    @cached_property
    def _compiled(self) -> Any:
        import numba

        try:
            return numba.njit(self._function, cache=True, **self._options)
        except RuntimeError:  # no writable folder for the cache, as under cron with a read-only install
            return numba.njit(self._function, **self._options)

    @property
    def _numba_type_(self) -> Any:
        """Lets other kernels call this one."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._compiled(*arguments, **named)


def _compile(function: Function, **options: Any) -> Function:
    return cast(Function, _Kernel(function, options))


def kernel(function: Function) -> Function:
    return _compile(function)


def inline(function: Function) -> Function:
    """A small function that is merged into its callers, so that their loops vectorise."""
    return _compile(function, forceinline=True)


def reordering_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered and fused. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract"})
