"""Tell a bucket that is down from one that is slow.

No timeout can: one that is short enough for a silent endpoint would cut a large upload. So while a call takes long, a
small probe is sent beside it, and the call is given up only if no probe is answered either.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from time import monotonic
from typing import TypeVar

from betaline.errors import UnavailableError
from betaline.store.background import in_background

Result = TypeVar("Result")

_TICK_SECONDS = 0.5


class CircuitBreaker:
    """After `seconds` without an answer it opens: calls then fail at once, until a probe is answered again.

    `probe` returns None for an answer, and otherwise what went wrong. It must end by itself.
    """

    def __init__(self, probe: Callable[[], str | None], seconds: float) -> None:
        self._probe = probe
        self._seconds = seconds
        self._lock = threading.Lock()
        self._probing: Future[None] | None = None
        self._probed_at = 0.0
        self._answers = 0
        self._fault: str | None = None
        self._is_open = False

    def call(self, request: Callable[[], Result]) -> Result:
        if self._is_open:
            # Only a fresh probe is waited for, so the first call after the outage succeeds and few are held up in it.
            wait([self._current_probe()], self._probed_at + _TICK_SECONDS - monotonic())
            self._require_closed()
        outcome = in_background(request)
        answers = self._answers
        silence = 0.0  # counted in ticks and not timed, since a pause of this process is no fault of the bucket
        while not wait([outcome], _TICK_SECONDS).done:
            silence = silence + _TICK_SECONDS if answers == self._answers else 0.0
            answers = self._answers
            if silence >= self._seconds:
                self._is_open = True
            self._require_closed()
            if monotonic() >= self._probed_at + _TICK_SECONDS / 2:  # waiting calls share their probes
                self._current_probe()
        result = outcome.result()
        self._note_answer()
        return result

    def _require_closed(self) -> None:
        if self._is_open:
            waited = f"it gave no usable answer in {self._seconds:g} seconds (BETALINE_BUCKET_TIMEOUT_SECONDS)"
            raise UnavailableError("store_unavailable", f"The bucket is down: {waited}. {self._fault or ''}".strip())

    def _current_probe(self) -> Future[None]:
        with self._lock:
            if self._probing is None or self._probing.done():
                self._probed_at = monotonic()
                self._probing = in_background(self._send_probe)
            return self._probing

    def _send_probe(self) -> None:
        self._fault = self._probe()
        if self._fault is None:
            self._note_answer()

    def _note_answer(self) -> None:
        self._answers += 1
        self._fault = None
        self._is_open = False
