"""Hash a fit's rows, and keep them, while the fit runs."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from betaline.datasets.manifests import write_manifest
from betaline.datasets.stored import OpenDataset
from betaline.datasets.training import RowsInMemory, StreamedRows
from betaline.store import Store
from betaline.store.registry import MANIFEST_SUFFIX


@dataclass(frozen=True)
class KeptRows:
    """`key` is that of a copy of the rows or, where they lie in `shared_files`, of a manifest. Both are synced."""

    key: str | None = None
    shared_files: dict[str, str] = field(default_factory=dict)


NOT_KEPT = KeptRows()


class Keeper(ExitStack):
    """If its block fails, it waits for its threads and then deletes what they wrote."""

    def __init__(self, store: Store, rows: RowsInMemory | StreamedRows) -> None:
        super().__init__()
        self._store = store
        self._rows = rows

    def hash(self, *, is_kept: bool) -> Callable[[], str | None]:
        """Returns a way to wait for the rows' SHA-256."""
        if isinstance(self._rows, RowsInMemory):
            return self._thread().submit(self._rows.identity).result
        # This is one more sweep, which belongs on the fit's own thread, where it can be stopped.
        return partial(self._rows.sha256, is_kept=is_kept)

    def keep(self, dataset: OpenDataset | None) -> Future[KeptRows]:
        """Share the dataset's files or, without one, write a copy."""
        key = self._store.new_key("training", "parquet" if dataset is None else MANIFEST_SUFFIX)
        self.enter_context(self._store.staging(key))
        return self._thread().submit(self._write, key, dataset)

    def _thread(self) -> ThreadPoolExecutor:
        return self.enter_context(ThreadPoolExecutor(1, "betaline-keeping"))

    def _write(self, key: str, dataset: OpenDataset | None) -> KeptRows:
        if dataset is not None:
            return KeptRows(key, write_manifest(self._store, key, dataset))
        with self._store.files.writing(key) as path:
            self._rows.write(path)
        return KeptRows(key)
