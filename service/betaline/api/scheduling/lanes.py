"""Predictions, and other work whose size shows only as it runs. It waits only behind work of its own size."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import TypeVar

from betaline.api.scheduling.reservations import SMALL_BYTES, Reservation
from betaline.errors import UnavailableError
from betaline.runtime.budget import Holder, MemoryBudget
from betaline.runtime.progress import Supervisor, checkpoint
from betaline.settings import MIB, OTHER_WORK_SHARE, Settings

Result = TypeVar("Result")

_SMALL_AT_ONCE = 16
_PATIENCE_SECONDS = 1  # for memory that long work holds


@dataclass(eq=False)
class Lane:
    """For work within `most_bytes` and `most_seconds`. The first `width` of its queue run, and the rest wait."""

    most_bytes: float
    most_seconds: float
    width: int
    most_waiting: float
    _queue: deque[threading.Event] = field(default_factory=deque)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def join(self) -> threading.Event:
        """The event is set when its turn has come. The caller has to `leave` with it."""
        turn = threading.Event()
        with self._lock:
            if len(self._queue) >= self.width + self.most_waiting:
                detail = (
                    f"The server is busy: {self.most_waiting} predictions of this size may wait "
                    "(BETALINE_QUEUED_PREDICTIONS). Try again shortly."
                )
                raise UnavailableError("overloaded", detail)
            self._queue.append(turn)
            if len(self._queue) <= self.width:
                turn.set()
        return turn

    def leave(self, turn: threading.Event) -> None:
        with self._lock:
            self._queue.remove(turn)
            if len(self._queue) >= self.width:
                self._queue[self.width - 1].set()


class Lanes:
    """Work waits on its own thread, so there is a thread for each place in each lane."""

    def __init__(self, settings: Settings, budget: MemoryBudget) -> None:
        self._budget = budget
        width = max(settings.thread_count, 2)
        waiting = settings.queued_predictions
        # Work that moves up keeps its memory while it waits, which must leave room for those that it waits for.
        medium_bytes = min(64 * MIB, budget.size * OTHER_WORK_SHARE / 16)
        self._lanes = [
            Lane(SMALL_BYTES, 0.025, _SMALL_AT_ONCE, inf),
            Lane(medium_bytes, 0.25, width, waiting),
            Lane(inf, inf, width, waiting),
        ]
        self._threads = ThreadPoolExecutor(_SMALL_AT_ONCE + 2 * (width + waiting), "betaline-lanes")

    def reservation(self) -> "LaneReservation":
        return LaneReservation(self._budget, self._lanes)

    def submit(self, work: Callable[[], Result], reservation: Reservation) -> Future[Result]:
        return self._threads.submit(copy_context().run, reservation.run, work)

    def close(self) -> None:
        self._threads.shutdown()


class LaneReservation(Reservation):
    """It starts in the lane for small work, and moves up as it says what it needs."""

    def __init__(self, budget: MemoryBudget, lanes: list[Lane]) -> None:
        super().__init__(budget, Supervisor())
        self._holder = Holder(patient_until=monotonic() + _PATIENCE_SECONDS)
        self._lanes = lanes
        self._place: tuple[Lane, threading.Event] | None = None
        self._seconds = 0.0

    def run(self, work: Callable[[], Result]) -> Result:
        def in_turn() -> Result:
            self._move_up()
            return work()

        try:
            return super().run(in_turn)
        finally:
            self._leave()

    def expect(self, seconds: float) -> None:
        self._seconds += seconds
        self._move_up()

    def _grow(self, size: int) -> None:
        self._move_up()
        super()._grow(size)

    def _move_up(self) -> None:
        size = max(self.size, self.most)
        lane = next(lane for lane in self._lanes if size <= lane.most_bytes and self._seconds <= lane.most_seconds)
        if self._place is not None and self._place[0] is lane:
            return
        self._leave()
        turn = lane.join()
        self._place = lane, turn
        self._holder.ends_soon = False
        while not turn.wait(0.25):
            checkpoint()
        self._holder.ends_soon = True
        checkpoint()

    def _leave(self) -> None:
        if self._place is not None:
            lane, turn = self._place
            lane.leave(turn)
            self._place = None
