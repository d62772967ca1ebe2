"""Long work reports its progress, and can be stopped, between the steps of its sweeps."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

from betaline.errors import BetalineError, over_limit

Result = TypeVar("Result")


@dataclass
class Watch:
    """Any thread may read `progress`, or set `stop` to the error that the work is to end with."""

    seconds: float | None = None
    stop: BetalineError | None = None
    progress: float = 0.0
    started: float = 0.0
    goal: float = 0.0
    pace: float = 0.0

    def begin(self) -> None:
        self.started = monotonic()
        _current.set(self)


_current: ContextVar[Watch | None] = ContextVar("watch", default=None)


def checkpoint() -> None:
    if (watch := _current.get()) is None:
        return
    if watch.stop is not None:
        raise watch.stop
    if watch.seconds is not None and monotonic() > watch.started + watch.seconds:
        raise over_limit(
            "time_limit", "The work was stopped for taking too many seconds", watch.seconds, "max_fit_seconds"
        )


def stage(until: float, pace: float = 0.15) -> None:
    """How many sweeps a stage needs is rarely known, so each covers the share `pace` of the way that is left."""
    checkpoint()
    if (watch := _current.get()) is not None:
        watch.progress, watch.goal, watch.pace = max(watch.progress, watch.goal), until, pace


def tracked(results: Iterable[Result], count: int) -> Iterator[Result]:
    """One sweep's results."""
    checkpoint()
    watch = _current.get() or Watch()
    step = max(watch.goal - watch.progress, 0) * watch.pace / max(count, 1)
    for result in results:
        checkpoint()
        watch.progress += step
        yield result
