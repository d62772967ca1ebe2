"""The `Server-Timing` header, whose parts add up to the server's time for the whole request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter

from starlette.types import Scope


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
