"""Telling glibc what to do with freed memory. With another C library, these do nothing."""

import ctypes
import os

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def _call_glibc(name: str, *arguments: int) -> None:
    if "CS_GNU_LIBC_VERSION" in getattr(os, "confstr_names", {}) and hasattr(library := ctypes.CDLL(None), name):
        getattr(library, name)(*arguments)


def reuse_freed_memory() -> None:
    """Keep each chunk's buffer, rather than return it to the system and fault its pages in again for the next."""
    for option, value in (_MMAP_THRESHOLD, 32 * 2**20), (_TRIM_THRESHOLD, 512 * 2**20), (_ARENA_MAX, 1):
        _call_glibc("mallopt", option, value)


def return_freed_memory() -> None:
    """For when the work that follows needs buffers of other sizes."""
    _call_glibc("malloc_trim", 0)
