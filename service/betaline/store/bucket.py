"""Files in an S3-compatible bucket. Credentials, region and endpoint come from the usual AWS_* variables."""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from obstore.exceptions import BaseError
from obstore.store import S3Store

from betaline.errors import UnavailableError
from betaline.store.files import Files, as_unavailable


@contextmanager
def _as_store_errors() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "No such object") from None
    except BaseError as error:
        reason = str(error).partition("\n")[0][:300]
        raise UnavailableError("store_unavailable", f"The bucket cannot be used: {reason}") from error


class Bucket(Files):
    def __init__(self, location: str) -> None:
        self.location = location
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
        with _as_store_errors():
            self._store = S3Store.from_url(
                location,
                client_options={"allow_http": endpoint.startswith("http://"), "connect_timeout": timedelta(seconds=3)},
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
            )

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        with as_unavailable(), TemporaryDirectory(prefix="betaline-") as folder:
            yield (path := Path(folder) / "file")
            with _as_store_errors():
                self._store.put(key, path, max_concurrency=4)

    def open(self, key: str) -> IO[bytes]:
        with _as_store_errors():
            return io.BufferedReader(_Object(self._store, key, self._store.head(key)["size"]))

    def delete(self, *keys: str | None) -> None:
        with suppress(UnavailableError):
            for key in filter(None, keys):
                with suppress(OSError), _as_store_errors():
                    self._store.delete(key)

    def listing(self, folder: str) -> Iterator[tuple[str, float]]:
        with _as_store_errors():
            for page in self._store.list(folder):
                yield from ((entry["path"], entry["last_modified"].timestamp()) for entry in page)

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), self.open(key):
            return True
        return False


class _Object(io.RawIOBase):
    """Fetches only the ranges that are read."""

    def __init__(self, store: S3Store, key: str, size: int) -> None:
        self._store = store
        self._key = key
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
        with _as_store_errors():
            content = memoryview(self._store.get_range(self._key, start=start, end=end))
        self._position = end
        return content
