"""A stored dataset as row groups, which any machine that sees the store can read."""

from dataclasses import dataclass
from functools import partial
from typing import IO

from betaline.datasets.layout import DatasetLayout
from betaline.datasets.stored import RowGroup, StoredTable
from betaline.errors import DatasetFileError, quoted
from betaline.runtime.allowance import WORKSPACE, reserve_memory
from betaline.runtime.threads import thread_count
from betaline.store import Store
from betaline.store.catalog import Part, numbered_parts
from betaline.store.locations import files_at
from betaline.tables.context import ReadOptions

_WORKING_COLUMNS = 20


@dataclass(frozen=True)
class OpenDataset:
    """`identity` differs if the content does, or how it is read."""

    stored: StoredTable
    groups: list[RowGroup]
    identity: str
    parts: list[Part]

    @property
    def column_digests(self) -> dict[str, str]:
        """Those from the upload, if they are of all the rows, and no stored number is to be read as missing."""
        if len(self.parts) > 1 or self.stored.context().options.na_values:
            return {}
        return dict(self.parts[0].summary.get("digests", {}))

    @property
    def lineage(self) -> list[tuple[str, int]]:
        """Each part's origin, and its rows now. While the origin stays, appends and corrections move none of them."""
        parts = numbered_parts(self.parts).values()
        return [(segments[0].origin, sum(sum(each.summary["groups"]) for each in segments)) for segments in parts]

    def reserve_for_sweeps(self, columns: int) -> None:
        """Each thread works on a row group, in a few forms."""
        rows = max(group.rows for group in self.groups)
        reserve_memory(WORKSPACE, min(thread_count(), len(self.groups)) * 8 * rows * (3 * columns + _WORKING_COLUMNS))


def joined_layout(parts: list[Part]) -> DatasetLayout:
    return DatasetLayout.joined([DatasetLayout(**part.summary["layout"]) for part in parts])


def open_dataset(store: Store, parts: list[Part], field: str, options: ReadOptions) -> OpenDataset:
    layout = joined_layout(parts)
    groups = []
    first_row = 1
    for part in parts:
        absent = frozenset(layout.types.keys() - part.summary["layout"]["types"].keys())
        for number, rows in enumerate(part.summary["groups"]):
            groups.append(RowGroup(part.data_key, number, first_row, rows, part.summary["sha256"], absent))
            first_row += rows
    opener = partial(_open_file, store.files.location, parts[0].name)
    identity = [part.summary["sha256"] for part in parts] + sorted({*layout.na_values, *options.na_values})
    return OpenDataset(StoredTable(field, options, layout, opener), groups, repr(identity), parts)


def _open_file(location: str, name: str, key: str) -> IO[bytes]:
    try:
        return files_at(location).open_for_arrow(key)
    except OSError as error:
        detail = f"A file of dataset {quoted(name)} is missing: the store is damaged, or out of a Dask worker's sight."
        raise DatasetFileError.of(key, detail) from error
