"""Files that the registry has let go of, but that work under way may still read.

Each has an empty marker. Its age says when the file can go, and its name whose rows the file holds.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from betaline.errors import UnavailableError
from betaline.store.files import Files

ERASED = "erased"  # the owner of a file whose rows have been copied out for the models that used them

_FOLDER = "retired"


def owner_tag(dataset: str) -> str:
    """No caller's name ever reaches a path."""
    return hashlib.sha256(dataset.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Marker:
    """`owner` is a dataset's tag, or ERASED. It is empty where the marker does not say."""

    key: str
    file: str
    owner: str
    made: float


@dataclass(frozen=True)
class RetiredFiles:
    """A marker names its registry, as the key of a file that was restored from a backup does not."""

    _files: Files
    _registry_id: str

    @property
    def _prefix(self) -> str:
        return f"{_FOLDER}/{self._registry_id}_"

    def add(self, keys: Iterable[str], owner: str) -> None:
        for key in keys:
            marker = f"{self._prefix}{owner}_{key.replace('/', '_')}"
            with suppress(UnavailableError), self._files.writing(marker) as path:
                path.touch()

    def markers(self) -> list[Marker]:
        found = []
        for key, made in self._files.listing(_FOLDER):
            if key.startswith(self._prefix):
                *said, name = key.removeprefix(self._prefix).split("_", 2)
                owner, folder = said or ("", "datasets")
                found.append(Marker(key, f"{folder}/{name}", owner, made))
        return found
