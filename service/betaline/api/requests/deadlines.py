"""When a connection has been too slow. It is looked at now and then, so that a request pays nothing for it."""

from dataclasses import dataclass
from enum import Enum, auto
from math import inf

from betaline.errors import MalformedBodyError
from betaline.settings import Settings

STALLED = "stalled"  # in the scope of a request whose body was cut short, the error to answer it with


class Awaited(Enum):
    """What the server wants of the caller."""

    REQUEST = auto()
    HEADERS = auto()
    BODY = auto()
    READING = auto()  # of the answer
    NOTHING = auto()


@dataclass
class _Wait:
    """The time since the caller last did its part."""

    awaited: Awaited
    request: object
    bytes_before: int
    seconds: float = 0.0


class Deadline:
    """Time is counted in looks, so that a pause of the server's own is not held against the caller."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.interval = min(1, settings.header_seconds / 4, settings.upload_idle_seconds / 4)
        self._least_bytes = max(1, round(settings.min_bytes_per_second * settings.upload_idle_seconds))
        self._wait = _Wait(Awaited.NOTHING, None, 0)

    def has_passed(self, awaited: Awaited, request: object, bytes_moved: int) -> bool:
        """Asked every `interval` seconds. `bytes_moved` grows as a body arrives, or as an answer is read."""
        wait = self._wait
        keeps_pace = awaited in (Awaited.BODY, Awaited.READING) and bytes_moved - wait.bytes_before >= self._least_bytes
        if keeps_pace or awaited is not wait.awaited or request is not wait.request:
            self._wait = _Wait(awaited, request, bytes_moved)
            return False
        wait.seconds += self.interval
        return wait.seconds >= self._seconds_for(awaited)

    def _seconds_for(self, awaited: Awaited) -> float:
        match awaited:
            case Awaited.REQUEST:
                return self._settings.keep_alive_seconds
            case Awaited.HEADERS:
                return self._settings.header_seconds
            case Awaited.BODY | Awaited.READING:
                return self._settings.upload_idle_seconds
            case Awaited.NOTHING:
                return inf

    def stalled_upload(self) -> MalformedBodyError:
        detail = (
            f"Under {self._least_bytes} bytes of the body came in {self._settings.upload_idle_seconds:g} seconds "
            "(BETALINE_UPLOAD_IDLE_SECONDS, BETALINE_MIN_BYTES_PER_SECOND)."
        )
        return MalformedBodyError("upload_stalled", detail)
