"""Streamed sweeps free and allocate the same few megabytes again and again. Let the C library keep them at hand."""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


@cache
def keep_freed_memory() -> None:
    """These are the highest values that glibc would reach by itself. Python has no other way to set them.

    Without them, the streamed logistic fit of `benchmarks/scaling.py` makes twenty times the page faults, and takes
    a tenth to a quarter more processor time (measured on 2,000,000 rows).
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 64 * 2**20)
