"""Where in a stored dataset a model's training rows stand. Appends and corrections move no row, so that stays true."""

import base64
import zlib
from collections import defaultdict, deque
from dataclasses import replace
from functools import partial

import numpy as np

from betaline.datasets.stored import OpenDataset
from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.syntax import columns_of
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Bools
from betaline.runtime.allowance import reserve_memory
from betaline.schemas.documents import PartDocument, ProvenanceDocument
from betaline.store.catalog import dataset_sha256, numbered_parts


def target_columns(model: Model) -> list[str]:
    return [column.name for column in columns_of(model.recipe.specification.target)]


def labelled_rows(targets: list[str], where: RowFilter | None, frame: Frame) -> Bools:
    """The rows that pass a filter and have a target. A row whose outcome comes later has taught the model nothing."""
    rows = np.ones(frame.rows, dtype=bool) if where is None else where.holds(frame)
    for name in targets:
        rows &= ~frame.missing(name)
    return rows


def label_needs(model: Model, where: RowFilter | None) -> ColumnNeeds:
    """The columns that `labelled_rows` reads, with the types that the model knows them by."""
    needs = ColumnNeeds()
    model.recipe.add_target(needs, labelled=model.classes is not None)
    tested = where.columns if where else []
    needs.types = {name: types for name, types in needs.types.items() if name in target_columns(model)}
    needs.types |= {name: types for name, types in model.needs.types.items() if name in tested}
    if where is not None:
        where.add_needs(needs)
    return needs


def provenance_of(model: Model, rows: Dataset, dataset: OpenDataset) -> ProvenanceDocument:
    """Record which of the dataset's `rows` a model used. Call it just after the fit."""
    assert model.rows is not None
    parts = [PartDocument(origin=origin, rows=count) for origin, count in dataset.lineage]
    if not (model.rows.dropped or model.rows.filtered):
        return ProvenanceDocument(parts=parts)
    where = model.recipe.where
    fitted = rows.map(label_needs(model, where), partial(labelled_rows, target_columns(model), where))
    bitmap = zlib.compress(np.packbits(np.concatenate(list(fitted))).tobytes(), 1)
    return ProvenanceDocument(parts=parts, bitmap=base64.b64encode(bitmap).decode())


def sha256_as_uploaded(dataset: OpenDataset) -> str:
    """What a model with no provenance has as its source's hash, if the dataset has only grown or been corrected since.

    Such a model is from before layouts had `orders`.
    """
    firsts = [segments[0] for segments in numbered_parts(dataset.parts).values()]
    layouts = [{key: value for key, value in part.summary["layout"].items() if key != "orders"} for part in firsts]
    return dataset_sha256(
        [
            replace(part, summary={"sha256": part.origin, "layout": layout})
            for part, layout in zip(firsts, layouts, strict=True)
        ]
    )


def rows_still_held(provenance: ProvenanceDocument, dataset: OpenDataset) -> tuple[Bools | None, bool]:
    """The training rows among the dataset's rows as they are now, and whether it still has every part of the fit."""
    starts: dict[str, deque[tuple[int, int]]] = defaultdict(deque)
    total = 0
    for origin, rows in dataset.lineage:
        starts[origin].append((total, rows))
        total += rows
    if not any(part.origin in starts for part in provenance.parts) or (fitted := _fitted_rows(provenance)) is None:
        return None, False
    held = np.zeros(total, dtype=bool)
    found = then = 0
    for part in provenance.parts:
        if starts[part.origin]:
            now, count = starts[part.origin].popleft()
            count = min(count, part.rows)
            held[now : now + count] = fitted[then : then + count]
            found += 1
        then += part.rows
    return held, found == len(provenance.parts)


def _fitted_rows(provenance: ProvenanceDocument) -> Bools | None:
    """None where the bitmap does not cover the parts, as that of an imported document may not."""
    count = sum(part.rows for part in provenance.parts)
    if provenance.bitmap is None:
        return np.broadcast_to(True, count)
    size = (count + 7) // 8
    reserve_memory("training rows", count + size)
    try:
        packed = zlib.decompressobj().decompress(base64.b64decode(provenance.bitmap), size)
    except (ValueError, zlib.error):
        return None
    return np.unpackbits(np.frombuffer(packed, np.uint8)).view(bool) if len(packed) == size else None
