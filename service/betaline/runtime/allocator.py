"""When the allocators keep freed memory, and when they hand it back to the system."""

import ctypes
import gc
import platform
import sys
from functools import cache

import pyarrow as pa

from betaline import machine

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_WORTH_COLLECTING = 48 * 2**20
_WORTH_FREEZING = 30  # modules

_settled_bytes = 0
_frozen_modules = 0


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


def be_frugal() -> None:
    """Arrow's own allocator is quicker, but each thread keeps what it has freed, where no other can give it back."""
    pa.set_memory_pool(pa.system_memory_pool())


def give_back_memory() -> None:
    """A full collection stops every thread, so it is kept for when the process has stayed larger than it was."""
    global _settled_bytes
    _trim()
    if machine.resident_bytes() > _settled_bytes + _WORTH_COLLECTING:
        gc.collect()
        _trim()
        _settled_bytes = machine.resident_bytes()
    _settled_bytes = min(_settled_bytes, machine.resident_bytes())


def set_aside_new_modules() -> None:
    """A worker freezes its first imports, so that collections skip them. Plotting and much of scipy come later.

    Call it while no large work runs, since what is frozen in a cycle is never freed.
    """
    global _frozen_modules
    if len(sys.modules) > _frozen_modules + _WORTH_FREEZING and gc.get_freeze_count():
        _frozen_modules = len(sys.modules)
        gc.collect()
        gc.freeze()


def _trim() -> None:
    pa.default_memory_pool().release_unused()
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
