"""Rows that a model keeps by sharing the files of the dataset that it was fitted on.

A small manifest says how the fit read those files. The registry names them for as long as the version exists, whatever
becomes of the dataset. Once the dataset lets go of a file, `erasure` puts a copy of the used cells in its place.
"""

import hashlib
from dataclasses import asdict, dataclass, replace

import orjson

from betaline.datasets.frames import frame_table, read_frame
from betaline.datasets.stored import OpenDataset, open_dataset
from betaline.engine.models.model import Model
from betaline.store import Store
from betaline.store.catalog import Part
from betaline.store.registry import Version
from betaline.tables.batches import arrow_column
from betaline.tables.cells.columns import Column
from betaline.tables.context import Context, ReadOptions
from betaline.tables.table import Table

_READING_FACTS = ("layout", "groups", "sha256")  # of a part's summary


@dataclass(frozen=True)
class _Manifest:
    parts: list[Part]
    na_values: tuple[str, ...]
    date_format: str | None
    timezone: str | None


def write_manifest(store: Store, key: str, dataset: OpenDataset) -> dict[str, str]:
    """Returns the SHA-256 of each file that the rows need, by key. The manifest is one of them."""
    options = dataset.stored.options
    parts = [replace(part, summary={fact: part.summary[fact] for fact in _READING_FACTS}) for part in dataset.parts]
    content = orjson.dumps(asdict(_Manifest(parts, options.na_values, options.date_format, options.timezone)))
    with store.files.writing(key) as path:
        path.write_bytes(content)
    return {key: hashlib.sha256(content).hexdigest()} | {part.data_key: part.summary["sha256"] for part in parts}


def shared_dataset(store: Store, version: Version, context: Context) -> OpenDataset:
    """The dataset as it stood at the fit. Raises OSError if the manifest is missing or damaged."""
    assert version.data_key is not None
    with store.files.open(version.data_key) as file:
        content = file.read()
    if hashlib.sha256(content).hexdigest() != version.shared_files[version.data_key]:
        raise OSError("the manifest's checksum is wrong")
    fields = orjson.loads(content)
    options = ReadOptions(
        na_values=tuple(fields["na_values"]),
        date_format=fields["date_format"],
        timezone=fields["timezone"],
        limits=context.options.limits,
    )
    return open_dataset(store, [Part(**part) for part in fields["parts"]], context.name, options)


def columns_as_fitted(dataset: OpenDataset, model: Model, context: Context) -> Table:
    """Only the columns that the fit used, each as a copy of its frame would hold it."""
    whole = dataset.stored.whole(dataset.groups)
    needs, found = model.recipe.needs, model.needs
    # The rows that showed what a column holds may have been erased, so the model says.
    for name, types in needs.types.items():
        if None in types and name in found.types:
            needs.types[name] = types - {None} | found.types[name]
    needs.known |= found.known

    def build(name: str) -> Column:
        frame = read_frame(whole, replace(needs, types={name: needs.types[name]}))
        return arrow_column(name, frame_table(frame).arrow().column(0), context)

    return Table(list(needs.types), whole.rows, build, context, whole.expect)
