"""When the allocators keep freed memory, and when they hand it back to the system."""

import ctypes
import platform
from functools import cache

import pyarrow as pa

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


@cache
def keep_freed_memory() -> None:
    """Streamed sweeps free and allocate the same few megabytes again and again. Let the C library keep them at hand.

    These are the highest values that glibc would reach by itself. Python has no other way to set them. Without them,
    the streamed logistic fit of `benchmarks/scaling.py` makes twenty times the page faults, and takes a tenth to a
    quarter more processor time (measured on 2,000,000 rows).
    """
    if glibc := _glibc():
        glibc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        glibc.mallopt(_TRIM_THRESHOLD, 64 * 2**20)


def give_back_memory() -> None:
    pa.default_memory_pool().release_unused()
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
