"""What operations work with: settings, the store, and models kept in memory."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from betaline.caching import cached_property
from betaline.datasets.access import DataAccess, StoredVersion
from betaline.engine.models.model import Model
from betaline.engine.models.scoring import Scorer
from betaline.errors import ConflictError, InvalidInputError, NotFoundError, Notice
from betaline.operations.documents import model_from
from betaline.schemas.documents import ModelDocument
from betaline.settings import Settings
from betaline.store.artifacts import DamagedArtifactError, load_artifact
from betaline.store.registry import Version

_OBJECTS_PER_BYTE = 4  # a model in memory is a few times its file
_MOST_REFS = 10_000


@dataclass(frozen=True)
class StoredModel(StoredVersion):
    notices: tuple[Notice, ...] = ()
    # The model with averages that its file lacks, once a request has had them taken from the kept rows.
    with_averages: list[Model] = field(default_factory=list)
    # The plans of its latest predictions, by their options.
    plans: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model)


class Services(DataAccess):
    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        super().__init__(settings, create=create)
        self._lock = threading.Lock()
        self._loaded: OrderedDict[str, tuple[ModelDocument, Model, int]] = OrderedDict()
        self._loaded_bytes = 0
        self._refs: dict[str, tuple[int, StoredModel]] = {}
        self._versions: dict[str, Version] = {}  # of the loaded models, by NAME@NUMBER

    def known(self, ref: str, changes: int | None) -> StoredModel | None:
        """The model, if the registry's change count is what it was when `ref` was last loaded."""
        seen, stored = self._refs.get(ref, (None, None))
        return stored if seen == changes else None

    def cached_version(self, ref: str) -> StoredModel | None:
        """The model, if `ref` gives its number and it is in memory. Another worker may have deleted it."""
        version = self._versions.get(ref)
        if version and (loaded := self._loaded.get(version.artifact_key)):
            return StoredModel(version, *loaded[:2])
        return None

    def load(self, ref: str, changes: int | None = None) -> StoredModel:
        """`changes` must have been read before this call, so that a change in between is noticed next time."""
        try:
            stored = self.open(self.store.registry.resolve(ref))
        except NotFoundError:
            if deleted := self._versions.get(ref):
                self.forget({deleted.artifact_key})
            raise
        with self._lock:
            if stored.version.ref in self._versions:  # which stands in during an outage, and needs the latest setting
                self._versions[stored.version.ref] = stored.version
            if changes is not None and stored.version.artifact_key in self._loaded:
                if len(self._refs) >= _MOST_REFS:
                    self._refs.clear()
                self._refs[ref] = changes, stored
        return stored

    def open(self, version: Version) -> StoredModel:
        key = version.artifact_key
        with self._lock:
            if key in self._loaded:
                self._loaded.move_to_end(key)
                return StoredModel(version, *self._loaded[key][:2])
        document, model, size = self.read(version)
        with self._lock:
            if key not in self._loaded:
                self._loaded[key] = document, model, size
                self._loaded_bytes += size
                self._versions[version.ref] = version
            while self._loaded_bytes > self.settings.model_cache_bytes:
                self._loaded_bytes -= self._loaded.popitem(last=False)[1][2]
                self._refs.clear()
            if len(self._versions) > 2 * len(self._loaded):
                self._drop_unloaded_refs()
        return StoredModel(version, document, model)

    def forget_deleted(self) -> None:
        """Drop from memory the models that any worker has deleted."""
        with self._lock:
            held = set(self._loaded)
        if deleted := held and held - self.store.registry.artifact_keys():
            self.forget(deleted)

    def forget(self, artifact_keys: set[str]) -> None:
        with self._lock:
            self._loaded_bytes -= sum(self._loaded.pop(key)[2] for key in artifact_keys & self._loaded.keys())
            self._drop_unloaded_refs()

    def _drop_unloaded_refs(self) -> None:
        loaded = self._loaded
        self._refs = {ref: seen for ref, seen in self._refs.items() if seen[1].version.artifact_key in loaded}
        self._versions = {ref: version for ref, version in self._versions.items() if version.artifact_key in loaded}

    def read(self, version: Version) -> tuple[ModelDocument, Model, int]:
        """Read a version's file without caching it. Returns its document, its model and its rough size in memory."""
        try:
            with self.store.files.open(version.artifact_key) as file:
                content = file.read()
            document = ModelDocument.model_validate(load_artifact(content, version.artifact_sha256))
            return document, model_from(document), 20_000 + _OBJECTS_PER_BYTE * len(content)
        except OSError as error:
            self.store.registry.resolve(version.ref)  # it may just have been deleted
            reason = f"it cannot be read ({error.strerror})"
        except DamagedArtifactError as error:
            reason = str(error)
        except (ValidationError, InvalidInputError):
            reason = "it is not in a format that this release reads"
        detail = (
            f"The file of {version.ref} is damaged: {reason}. Restore {version.artifact_key} from a backup, or delete "
            "this version. Other versions are not affected."
        )
        raise ConflictError("artifact_damaged", detail)
