"""Tell a PostgreSQL server that hangs from one that is busy.

No setting of libpq or of the server ends a call to a frozen process or a silent pooler, as the kernel goes on
acknowledging packets. A plain timeout would, but would also cut a wait for a lock, or a migration. So when a call has
heard nothing for a moment, a second connection asks the server which of its backends are at work.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.rows import TupleRow

Result = TypeVar("Result")

_SUSPICIOUS_SECONDS = 0.5  # of silence, after which the server is probed; also the pause between probes
_BUSY_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE state NOT LIKE 'idle%'"


class NoAnswerError(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__("the database does not answer")


class WatchedConnection(psycopg.Connection[TupleRow]):
    """While a call hears nothing, `on_silence` is told for how many seconds, and may raise NoAnswerError."""

    on_silence: Callable[[float], None]

    def wait(self, gen: PQGen[Result], interval: float = 0.1, *arguments: Any, **options: Any) -> Result:
        """Every statement, commit and rollback waits here."""
        try:
            return super().wait(self._watched(gen, interval), interval, *arguments, **options)
        except NoAnswerError:
            self.close()
            raise

    def _watched(self, call: PQGen[Result], interval: float) -> PQGen[Result]:
        # Intervals are counted, not timed: a pause of this process is no fault of the database.
        silence = 0.0
        try:
            awaited = next(call)
            while True:
                ready = yield awaited
                silence = 0.0 if ready else silence + interval
                if silence:
                    self.on_silence(silence)
                awaited = call.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result


class Watchdog:
    """Once the server hangs, every call fails at once, and one thread keeps probing until it answers again."""

    def __init__(self, parameters: dict[str, Any], timeout: float) -> None:
        self._parameters = parameters
        self.timeout = timeout
        self._hangs = False
        self._busy: frozenset[int] | None = frozenset()  # None if the server refused to say
        self.probes = 0  # that have ended
        self._probing = threading.Lock()
        self._is_closed = False

    def connect(self, *, autocommit: bool = False) -> WatchedConnection:
        self.require_answering()
        started = time.monotonic()
        try:
            connection = WatchedConnection.connect(autocommit=autocommit, **self._parameters)
        except psycopg.OperationalError:
            if self._has_timed_out(started):
                self._hangs = True
                self.investigate()
            raise
        connection.on_silence = Patience(self)
        return connection

    def require_answering(self) -> None:
        if self._hangs:
            self.investigate()
            raise NoAnswerError

    def may_be_busy(self, backend: int) -> bool:
        busy = self._busy
        return busy is None or backend in busy

    def investigate(self) -> None:
        if self._probing.acquire(blocking=False):
            threading.Thread(target=self._probe_and_rest, name="betaline-watchdog", daemon=True).start()

    def _probe_and_rest(self) -> None:
        try:
            self._probe()
            time.sleep(_SUSPICIOUS_SECONDS)
            while self._hangs and not self._is_closed:
                self._probe()
                time.sleep(_SUSPICIOUS_SECONDS)
        finally:
            self._probing.release()

    def _probe(self) -> None:
        started = time.monotonic()
        try:
            with closing(WatchedConnection.connect(autocommit=True, **self._parameters)) as connection:
                connection.on_silence = self._give_up_at_timeout
                self._busy = frozenset(pid for (pid,) in connection.execute(_BUSY_BACKENDS))
            self._hangs = False
        except psycopg.Error:  # a prompt refusal, such as "too many clients", is an answer
            self._busy = None
            self._hangs = self._has_timed_out(started)
        self.probes += 1

    def _give_up_at_timeout(self, silence: float) -> None:
        if silence > self.timeout:
            raise NoAnswerError

    def _has_timed_out(self, started: float) -> bool:
        """Told by the clock, since of several hosts the error is that of the last."""
        return time.monotonic() - started >= self.timeout

    def close(self) -> None:
        self._is_closed = True


class Patience:
    """How long a call may hear nothing: a few seconds, or up to `longest` while `backend` is seen to be at work."""

    def __init__(self, watchdog: Watchdog, backend: int | None = None, longest: float = 0) -> None:
        self._watchdog = watchdog
        self._backend = backend
        self._longest = longest
        self._explained = 0.0
        self._earlier_probes = watchdog.probes

    def __call__(self, silence: float) -> None:
        watchdog = self._watchdog
        if silence < _SUSPICIOUS_SECONDS:
            self._explained = 0
            self._earlier_probes = watchdog.probes
            return
        watchdog.investigate()
        watchdog.require_answering()
        if self._backend is not None and silence < self._longest:
            awaits_probe = watchdog.probes == self._earlier_probes
            if awaits_probe or watchdog.may_be_busy(self._backend):
                self._explained = silence
        if silence - self._explained > watchdog.timeout + 2 * _SUSPICIOUS_SECONDS:  # time enough for a probe
            raise NoAnswerError
