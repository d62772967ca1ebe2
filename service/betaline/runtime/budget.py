"""A worker's memory, shared out among its requests and jobs.

The budget has three parts: one for whichever work holds most, one for all other work, and one for bodies. So the work
that holds most can always grow to its limit without waiting, and works that grow can never all wait for each other.
"""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from time import monotonic

from betaline.errors import UnavailableError, over_limit
from betaline.runtime.allocator import give_back_memory, set_aside_new_modules
from betaline.runtime.progress import checkpoint
from betaline.settings import BODIES_SHARE, LARGEST_WORK_SHARE, MIB, OTHER_WORK_SHARE, Settings

_WORTH_GIVING_BACK = 16 * MIB
_GIVEN_BACK_AT_ONCE_FROM = 1 / 8  # of the budget
_IDLE_SECONDS = 1
_SHARE_FOR_FILES = 3 / 4
_ALWAYS_ALLOWED = 64 * MIB  # in a smaller sum, buffers of a fixed size would outweigh the rows


@dataclass(eq=False)
class Holder:
    """One piece of work. From `patient_until` on, it waits only for the holders that `end_soon`."""

    patient_until: float = inf
    ends_soon: bool = False


class MemoryBudget:
    def __init__(self, settings: Settings) -> None:
        self.size = size = settings.memory_budget_bytes
        self._for_one_request = max(settings.max_memory_bytes, _ALWAYS_ALLOWED)
        self.largest_work = int(size * LARGEST_WORK_SHARE)
        self.for_bodies = int(size * BODIES_SHARE)
        self._for_other_work = int(size * OTHER_WORK_SHARE)
        self._changed = threading.Condition()
        self._held: dict[Holder, int] = {}
        self._in_bodies = 0
        self._freed = 0
        self._freed_at = 0.0

    def check(self, size: int, workspace: int) -> None:
        """Refuse what can never fit. `workspace` is the part of `size` that is for the pieces of a stream."""
        what = f"The request would take about {size} bytes of memory or more"
        advice = "Send fewer rows at a time or a more compact format, such as Parquet, or store them as a dataset."
        if size - workspace > self._for_one_request:
            raise over_limit("out_of_memory", what, self._for_one_request, "max_memory_bytes", advice)
        if size > self.largest_work:
            advice = f"That is one request's part of the budget. {advice}"
            raise over_limit("out_of_memory", what, self.largest_work, "memory_budget_bytes", advice)

    def hold(self, holder: Holder, size: int) -> None:
        """In place of what it held. Only a holder that grows can have to wait, or be refused."""
        with self._changed:
            while not self._fits(size, (other for other in self._held if other is not holder)):
                checkpoint()
                lasting = (other for other in self._held if other is not holder and not other.ends_soon)
                if monotonic() > holder.patient_until and not self._fits(size, lasting):
                    raise self.busy()
                self._changed.wait(0.1)
            self._note_freed(self._held.pop(holder, 0) - size)
            if size:
                self._held[holder] = size
        if size:  # the allocators would not reuse on this thread what was freed on another
            self._give_back(self.size * _GIVEN_BACK_AT_ONCE_FROM)

    def take_for_body(self, size: int, *, has_other_place: bool) -> bool:
        """An upload takes its room before it arrives, so some is kept for what cannot go to disk."""
        with self._changed:
            has_room = self._in_bodies + size <= self.for_bodies * (_SHARE_FOR_FILES if has_other_place else 1)
            self._in_bodies += size * has_room
            return has_room

    def return_from_body(self, size: int) -> None:
        with self._changed:
            self._in_bodies -= size
            self._note_freed(size)

    def busy(self) -> UnavailableError:
        detail = (
            f"The server is busy: other work holds too much of its {self.size} bytes of memory "
            "(BETALINE_MEMORY_BUDGET_BYTES). Try again shortly."
        )
        return UnavailableError("overloaded", detail)

    def tidy_when_idle(self) -> None:
        """Memory is not given back after each request, since the next one is quicker with what the process has."""
        if monotonic() > self._freed_at + _IDLE_SECONDS:
            self._give_back(_WORTH_GIVING_BACK)
        if not self._held:
            set_aside_new_modules()

    def _give_back(self, least: float) -> None:
        with self._changed:
            if self._freed < least:
                return
            self._freed = 0
        give_back_memory()

    def _fits(self, size: int, others: Iterable[Holder]) -> bool:
        sizes = [size, *(self._held[other] for other in others)]
        return sum(sizes) - max(sizes) <= self._for_other_work

    def _note_freed(self, size: int) -> None:
        if size > 0:
            self._changed.notify_all()
        if size >= MIB:
            self._freed += size
            self._freed_at = monotonic()


class BodyRoom:
    """What one request or answer holds of the part for bodies. Nothing waits for this: the disk takes the rest."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._size = 0

    def take(self, size: int, *, has_other_place: bool = True) -> bool:
        has_room = self._budget.take_for_body(size, has_other_place=has_other_place)
        self._size += size * has_room
        return has_room

    def require(self, size: int) -> None:
        """Take room for a body that cannot go to disk instead."""
        if self._size + size > (limit := self._budget.for_bodies):
            what = f"The request's fields would take {self._size + size} bytes of memory or more"
            advice = "That is the part of the budget for bodies. Send tables as CSV, Arrow or Parquet files."
            raise over_limit("out_of_memory", what, limit, "memory_budget_bytes", advice)
        if not self.take(size, has_other_place=False):
            raise self._budget.busy()

    def close(self) -> None:
        self._budget.return_from_body(self._size)
        self._size = 0
