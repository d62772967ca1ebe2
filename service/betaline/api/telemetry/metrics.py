"""Prometheus metrics, and the `Server-Timing` header.

Labels are route templates, never a caller's text, so their number is bounded.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from starlette.types import Scope

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_METHODS = {"GET", "POST", "PUT", "DELETE", "HEAD"}
_BUCKETS = (0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._durations = Histogram(
            "betaline_request_duration_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self.jobs = Counter("betaline_jobs", "Jobs that have ended.", ["kind", "state"], registry=self._registry)
        self.served = Counter(
            "betaline_served_rows", "Rows that recorded models served.", ["state"], registry=self._registry
        )
        for state in ("recorded", "delayed", "lost"):  # so that an alert has a series to watch before the first loss
            self.served.labels(state)
        self._series: dict[tuple[str, str, int], Histogram] = {}

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        key = method if method in _METHODS else "other", route, status
        if key not in self._series:
            self._series[key] = self._durations.labels(*key)
        self._series[key].observe(seconds)

    def render(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        every_worker = CollectorRegistry()
        multiprocess.MultiProcessCollector(every_worker)  # type: ignore[no-untyped-call]
        return generate_latest(every_worker)


def note(scope: Scope, part: str, seconds: float) -> None:
    scope.setdefault("timings", {})[part] = seconds


@contextmanager
def timed(scope: Scope, part: str) -> Iterator[None]:
    started = perf_counter()
    yield
    note(scope, part, perf_counter() - started)


def server_timing(parts: Mapping[str, float], whole: float) -> bytes:
    parts = {**parts, "other": max(whole - sum(parts.values()), 0)}
    return ", ".join(f"{name};dur={1000 * seconds:.2f}" for name, seconds in parts.items()).encode()
