"""Long work reports its progress, and can be stopped, between the steps of its sweeps."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic, sleep, thread_time
from typing import TypeVar

from betaline.errors import BetalineError, over_limit

Result = TypeVar("Result")

_TURN_SECONDS = 0.001
_PAUSE_SECONDS = 0.00001  # which the system rounds up


@dataclass
class Supervisor:
    """Any thread may read `progress`, or set `stop` to the error that the work is to end with."""

    seconds: float | None = None
    stop: BetalineError | None = None
    progress: float = 0.0
    started: float = 0.0
    goal: float = 0.0
    pace: float = 0.0
    turn_began: float = 0.0  # in its thread's processor time

    def begin(self) -> None:
        self.started = monotonic()
        self.turn_began = thread_time()
        _current.set(self)

    def give_way(self) -> None:
        """A loop of small numpy calls frees the interpreter's lock too briefly for another thread to wake and take it.

        Each time also restarts the wait after which Python would hand it over, so that thread can starve for seconds.
        """
        if thread_time() > self.turn_began + _TURN_SECONDS:
            sleep(_PAUSE_SECONDS)
            self.turn_began = thread_time()


_current: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


def checkpoint() -> None:
    if (supervisor := _current.get()) is None:
        return
    if supervisor.stop is not None:
        raise supervisor.stop
    if supervisor.seconds is not None and monotonic() > supervisor.started + supervisor.seconds:
        raise over_limit(
            "time_limit", "The work was stopped for taking too many seconds", supervisor.seconds, "max_fit_seconds"
        )
    supervisor.give_way()


def stage(until: float, pace: float = 0.15) -> None:
    """How many sweeps a stage needs is rarely known, so each covers the share `pace` of the way that is left."""
    checkpoint()
    if (supervisor := _current.get()) is not None:
        supervisor.progress = max(supervisor.progress, supervisor.goal)
        supervisor.goal = until
        supervisor.pace = pace


def tracked(results: Iterable[Result], count: int) -> Iterator[Result]:
    """One sweep's results."""
    checkpoint()
    supervisor = _current.get() or Supervisor()
    step = max(supervisor.goal - supervisor.progress, 0) * supervisor.pace / max(count, 1)
    for result in results:
        checkpoint()
        supervisor.progress += step
        yield result
