"""The store's files. Their keys are random, so no caller's name ever reaches a path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal
from uuid import uuid4

from betaline.errors import UnavailableError

Folder = Literal["artifacts", "training", "datasets"]

_SUFFIXES: dict[Folder, str] = {"artifacts": ".joblib", "training": ".parquet", "datasets": ".parquet"}


@contextmanager
def as_unavailable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError("store_unavailable", f"The store cannot be written: {error.strerror}.") from error


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root
        with as_unavailable():
            for folder in _SUFFIXES:
                (root / folder).mkdir(parents=True, exist_ok=True)

    @staticmethod
    def new_key(folder: Folder) -> str:
        return f"{folder}/{uuid4().hex}{_SUFFIXES[folder]}"

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        """Give a path to write to, then sync it. Nothing refers to the file until the registry does."""
        path = self.root / key
        try:
            with as_unavailable():
                yield path
                _sync(path)
                if os.name == "posix":
                    _sync(path.parent)
        except BaseException:
            self.delete(key)
            raise

    def open(self, key: str) -> IO[bytes]:
        return (self.root / key).open("rb")

    def delete(self, *keys: str | None) -> None:
        for key in filter(None, keys):
            with suppress(OSError):  # the registry has let go of it, so what is left is only wasted space
                (self.root / key).unlink()

    def check(self) -> None:
        if not all(os.access(self.root / folder, os.R_OK | os.X_OK) for folder in _SUFFIXES):
            raise UnavailableError("store_unavailable", "The store's folders are missing or cannot be read.")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
