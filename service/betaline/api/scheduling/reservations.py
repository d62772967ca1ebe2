"""What one request or job holds of the memory budget."""

import traceback
from collections.abc import Callable, Hashable
from typing import TypeVar

from starlette.types import Scope

from betaline.runtime.allowance import WORKSPACE, current_allowance
from betaline.runtime.budget import Holder, MemoryBudget
from betaline.runtime.progress import Supervisor, checkpoint
from betaline.settings import MIB

Result = TypeVar("Result")

SMALL_BYTES = 2 * MIB  # work within this is not counted, and so never waits
RESERVATION = "reservation"  # its key in a request's scope


class Reservation:
    """The `Allowance` of work that keeps its thread, and waits for memory as long as it must."""

    def __init__(self, budget: MemoryBudget, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        self._budget = budget
        self._holder = Holder()
        self._sizes: dict[Hashable, int] = {}
        self._held = 0
        self.most = 0
        self.size = 0

    def run(self, work: Callable[[], Result]) -> Result:
        """On the work's thread, in a context of its own. The memory of its result stays reserved until `close`."""
        self.supervisor.begin()
        current_allowance.set(self)
        try:
            return work()
        except Exception as error:
            let_go_of_frames(error)
            raise

    def reserve(self, purpose: Hashable, size: int) -> None:
        checkpoint()
        more = size - self._sizes.get(purpose, 0)
        if more <= 0:
            return
        self._sizes[purpose] = size
        self.size += more
        if self.size > SMALL_BYTES:
            self._budget.check(self.size, self._sizes.get(WORKSPACE, 0))
            self._grow(self.size)

    def release(self, purpose: Hashable) -> None:
        self.size -= self._sizes.pop(purpose, 0)
        if self.size < self._held:
            self._hold(self.size)

    def expect(self, seconds: float) -> None:
        pass

    def close(self) -> None:
        if self._held:
            self._hold(0)

    def _grow(self, size: int) -> None:
        self._hold(size)

    def _hold(self, size: int) -> None:
        self._budget.hold(self._holder, size)
        self._held = size
        self.most = max(self.most, size)


def let_go_of_frames(error: BaseException | None) -> None:
    """A traceback keeps the work's arrays alive, often in a cycle that only a full collection would find."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def keep_until_answered(scope: Scope, reservation: Reservation) -> None:
    end_reservation(scope)
    scope[RESERVATION] = reservation


def end_reservation(scope: Scope) -> None:
    if reservation := scope.pop(RESERVATION, None):
        reservation.close()
        scope["reserved_bytes"] = reservation.most
