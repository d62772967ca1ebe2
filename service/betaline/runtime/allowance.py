"""Work says what it is about to take, so that whoever runs it can make it wait, or refuse it.

The threads of a sweep have no allowance, so the thread that starts the sweep reserves for them.
"""

from collections.abc import Hashable
from contextvars import ContextVar
from typing import Protocol

WORKSPACE = "workspace"  # for a stream's pieces, which a limit on the size of a request does not count


class Allowance(Protocol):
    def reserve(self, purpose: Hashable, size: int) -> None: ...

    def release(self, purpose: Hashable) -> None: ...

    def expect(self, seconds: float) -> None: ...


current_allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


def reserve_memory(purpose: Hashable, size: float) -> None:
    """Before it is allocated. Sizes for different purposes add up, and of those for one purpose the largest counts."""
    if allowance := current_allowance.get():
        allowance.reserve(purpose, int(size))


def release_memory(purpose: Hashable) -> None:
    """For memory that is freed long before the work ends."""
    if allowance := current_allowance.get():
        allowance.release(purpose)


def expect_seconds(seconds: float) -> None:
    """For work that takes much longer than its memory suggests."""
    if allowance := current_allowance.get():
        allowance.expect(seconds)


class Claim:
    """The memory of one thing that grows, such as a table that is being read.

    Things that take each other's place, as the pieces of a stream do, share a `purpose`.
    """

    def __init__(self, purpose: Hashable = None) -> None:
        self._purpose = purpose or object()
        self._size = 0.0

    def add(self, size: float) -> None:
        self._size += size
        reserve_memory(self._purpose, self._size)

    def release(self) -> None:
        self._size = 0
        release_memory(self._purpose)
