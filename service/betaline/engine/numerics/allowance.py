"""Work says what it is about to take, so that whoever runs it can make it wait, or refuse it."""

from contextvars import ContextVar
from typing import Protocol


class Allowance(Protocol):
    def reserve(self, purpose: str, size: int) -> None: ...

    def release(self, purpose: str) -> None: ...

    def expect(self, seconds: float) -> None: ...


current_allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


def reserve_memory(purpose: str, size: int) -> None:
    """Before it is allocated. Sizes for different purposes add up, and of those for one purpose the largest counts.

    The threads of a sweep have no allowance, so the thread that starts the sweep reserves for them.
    """
    if allowance := current_allowance.get():
        allowance.reserve(purpose, size)


def release_memory(purpose: str) -> None:
    """For memory that is freed long before the work ends."""
    if allowance := current_allowance.get():
        allowance.release(purpose)


def expect_seconds(seconds: float) -> None:
    """For work that takes much longer than its memory suggests."""
    if allowance := current_allowance.get():
        allowance.expect(seconds)
