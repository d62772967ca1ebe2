"""Files in an S3-compatible bucket. Credentials, region and endpoint come from the usual AWS_* variables."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any, TypeVar

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store
from pydantic import Field
from pydantic_settings import BaseSettings

from betaline.errors import UnavailableError
from betaline.settings import MIB, Settings
from betaline.store.breaker import CircuitBreaker
from betaline.store.files import Files, as_unavailable

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig

Result = TypeVar("Result")

# S3's limits on an upload in parts.
_SMALLEST_PART_BYTES = 5 * MIB
_MOST_PARTS = 10_000

_SMALL_FILE_BYTES = MIB // 4
_PART_TIME = timedelta(minutes=5)
_READ_TIME = timedelta(hours=1)


class _BucketSettings(BaseSettings):
    """Apart from the server's settings, because a Dask worker opens the bucket too."""

    model_config = Settings.model_config

    bucket_timeout_seconds: float = Field(4, ge=1, le=3600)


def _is_plain_http() -> bool:
    """The library finds the endpoint by itself, but panics at one that is not a URL."""
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"):
        if (endpoint := os.environ.get(name)) is not None:
            if not endpoint.lower().startswith(("http://", "https://")):
                raise UnavailableError("store_unavailable", f"{name} must start with http:// or https://, or be unset.")
            return endpoint.lower().startswith("http://")
    return False


def _reason(error: BaseError) -> str:
    return str(error).partition("\n")[0][:300]


@contextmanager
def _as_store_errors() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "No such object") from None
    except BaseError as error:
        raise UnavailableError("store_unavailable", f"The bucket cannot be used: {_reason(error)}") from error


def _retries_for(duration: timedelta) -> "RetryConfig":
    return {"max_retries": 20, "retry_timeout": duration, "backoff": {"max_backoff": timedelta(seconds=1)}}


class Bucket(Files):
    """The breaker deals with an endpoint that is down. The clients' own timeouts are for one connection that stalls."""

    def __init__(self, location: str) -> None:
        self.location = location
        seconds = _BucketSettings().bucket_timeout_seconds
        patience = timedelta(seconds=seconds)

        def client(options: "ClientConfig", retries: "RetryConfig") -> S3Store:
            options["allow_http"] = _is_plain_http()
            with _as_store_errors():
                return S3Store.from_url(location, client_options=options, retry_config=retries)

        self._client = client({"read_timeout": 2 * patience, "timeout": _READ_TIME}, _retries_for(3 * patience))
        # A read timeout runs while the request is still being sent, so large uploads can have none.
        self._uploader = client({"timeout": _PART_TIME}, _retries_for(_PART_TIME))
        self._prober = client({"timeout": patience, "pool_max_idle_per_host": "0"}, {"max_retries": 0})
        self._breaker = CircuitBreaker(self._probe, seconds)

    def _probe(self) -> str | None:
        try:
            with suppress(FileNotFoundError, PermissionDeniedError, UnauthenticatedError):  # these are answers
                self._prober.head("probe")
        except BaseError as error:
            return _reason(error)
        return None

    def _call(self, request: Callable[..., Result], *arguments: object, **options: object) -> Result:
        with _as_store_errors():
            return self._breaker.call(partial(request, *arguments, **options))

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        with as_unavailable(), TemporaryDirectory(prefix="betaline-") as folder:
            yield (path := Path(folder) / "file")
            size = path.stat().st_size
            client = self._client if size <= _SMALL_FILE_BYTES else self._uploader
            part_bytes = max(_SMALLEST_PART_BYTES, -(-size // _MOST_PARTS))
            self._call(client.put, key, path, chunk_size=part_bytes, max_concurrency=4)

    def open(self, key: str) -> IO[bytes]:
        def read_range(start: int, end: int) -> memoryview:
            return memoryview(self._call(self._client.get_range, key, start=start, end=end))

        return io.BufferedReader(_Object(read_range, self._call(self._client.head, key)["size"]))

    def delete(self, *keys: str | None) -> None:
        with suppress(UnavailableError):
            for key in filter(None, keys):
                with suppress(OSError):
                    self._call(self._client.delete, key)

    def listing(self, folder: str) -> Iterator[tuple[str, float]]:
        pages = self._client.list(folder, chunk_size=1000)
        while page := self._call(next, pages, None):
            yield from ((entry["path"], entry["last_modified"].timestamp()) for entry in page)

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), self.open(key):
            return True
        return False


class _Object(io.RawIOBase):
    """Fetches only the ranges that are read."""

    def __init__(self, read_range: Callable[[int, int], memoryview], size: int) -> None:
        self._read_range = read_range
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return bytes(self._fetch(self._size))

    def readinto(self, buffer: Any) -> int:
        content = self._fetch(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _fetch(self, count: int) -> memoryview:
        start = self._position
        end = min(self._position + count, self._size)
        if start >= end:
            return memoryview(b"")
        content = self._read_range(start, end)
        self._position = end
        return content
