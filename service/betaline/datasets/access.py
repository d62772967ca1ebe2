"""What reading and writing rows depends on: the settings, the store, and where work on row groups runs."""

from dataclasses import dataclass, fields

from betaline.datasets.cluster import Cluster
from betaline.datasets.keys import KeyHashes
from betaline.datasets.served.recorder import Recorder
from betaline.engine.models.limits import Limits
from betaline.engine.models.model import Model
from betaline.runtime.threads import Runner, each
from betaline.schemas.documents import ModelDocument
from betaline.settings import Settings
from betaline.store import Store
from betaline.store.registry import Version
from betaline.tables.context import ReadLimits


@dataclass(frozen=True)
class StoredVersion:
    """A version in the registry, with its document and the model that the document describes."""

    version: Version
    document: ModelDocument
    model: Model


class DataAccess:
    """The part of `Services` that this package uses. It loads and caches no models."""

    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        self.settings = settings
        self.cluster = Cluster(settings.dask_scheduler, settings.dask_wait_seconds) if settings.dask_scheduler else None
        self.store = Store(settings, create=create)
        self.fit_limits = Limits(**settings.model_dump(include={limit.name for limit in fields(Limits)}))
        self.read_limits = ReadLimits(**settings.model_dump(include={limit.name for limit in fields(ReadLimits)}))
        self.key_hashes = KeyHashes(settings.max_memory_bytes // 8)
        self.recorder = Recorder(self.store, settings.recording_buffer_bytes)

    @property
    def run(self) -> Runner:
        """Runs work on the row groups of a stored dataset: on the cluster if there is one, or else on local threads."""
        return self.cluster.run if self.cluster else each

    def close(self) -> None:
        if self.cluster:
            self.cluster.close()
        self.store.close()
