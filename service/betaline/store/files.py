"""The store's files. Their keys are random, so no caller's name ever reaches a path."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from betaline.errors import UnavailableError

FOLDERS = ("artifacts", "training", "datasets", "results", "served")


@contextmanager
def as_unavailable(what: str = "The store") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else "an input or output error"
        raise UnavailableError("store_unavailable", f"{what} cannot be written: {reason}.") from error


class Files(ABC):
    """A file never changes, and nothing refers to it until the registry does."""

    location: str

    @abstractmethod
    def writing(self, key: str) -> AbstractContextManager[Path]:
        """Give a path to write to. The file is durable once the block ends, and gone if the block fails."""

    @abstractmethod
    def open(self, key: str) -> IO[bytes]:
        """Raises OSError if there is no such file."""

    def open_for_arrow(self, key: str) -> IO[bytes]:
        """As `open`, for a file that Arrow's own threads will read."""
        return self.open(key)

    @abstractmethod
    def delete(self, *keys: str | None) -> None:
        """Never fails: the registry has let go of these, so what is left is only wasted space."""

    @abstractmethod
    def listing(self, folder: str) -> Iterator[tuple[str, float]]:
        """Each key, with when its file was last written."""

    @abstractmethod
    def exists(self, key: str) -> bool: ...


class Folder(Files):
    def __init__(self, root: Path) -> None:
        self.root, self.location = root, str(root)

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        path = self.root / key
        try:
            with as_unavailable():
                if not path.parent.is_dir():
                    path.parent.mkdir(exist_ok=True)
                    _sync(self.root)
                yield path
                _sync(path)
                _sync(path.parent)
        except BaseException:
            self.delete(key)
            raise

    def open(self, key: str) -> IO[bytes]:
        return (self.root / key).open("rb")

    def open_for_arrow(self, key: str) -> IO[bytes]:
        """Arrow reads a file of its own without the interpreter's lock, and with one copy less."""
        return cast(IO[bytes], pa.OSFile(str(self.root / key)))

    def delete(self, *keys: str | None) -> None:
        for key in filter(None, keys):
            with suppress(OSError):
                (self.root / key).unlink()

    def listing(self, folder: str) -> Iterator[tuple[str, float]]:
        for path in self.root.glob(f"{folder}/*"):
            with suppress(FileNotFoundError):
                yield f"{folder}/{path.name}", path.stat().st_mtime

    def exists(self, key: str) -> bool:
        return os.access(self.root / key, os.R_OK)


def _sync(path: Path) -> None:
    if os.name != "posix" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        _flush(descriptor)
    finally:
        os.close(descriptor)


def _flush(descriptor: int) -> None:
    """On macOS `fsync` leaves the data in the drive's cache. Some of its file systems offer nothing better."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
