"""Find a model's training rows in a table. The surest evidence is tried first.

1. The table is the dataset of the fit, in which the rows keep their places.
2. It starts or ends with all that the fit read, as a file that has grown does.
3. It holds copies of the kept rows, which are too distinctive to recur by chance.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from betaline.datasets.digests import FrameDigest
from betaline.datasets.kept import Kept
from betaline.datasets.provenance import (
    label_needs,
    labelled_rows,
    rows_still_held,
    sha256_as_uploaded,
    target_columns,
)
from betaline.datasets.rows import Rows, kept_frames, open_rows
from betaline.datasets.served.view import ServedRows
from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import ColumnNeeds, Frame
from betaline.engine.diagnostics.row_matching import RowHashes, copies_of
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Bools
from betaline.errors import ConflictError, InvalidInputError
from betaline.operations.documents import model_from
from betaline.operations.services import StoredModel
from betaline.runtime.allowance import reserve_memory
from betaline.runtime.threads import each
from betaline.schemas.documents import ModelDocument
from betaline.tables.table import Table

_MATCHING_BYTES = 64  # for each row on either side: its hashes, and what sorting them takes
_GLANCE = 1000


def labelled_in(sent: Rows, model: Model, where: RowFilter | None) -> Bools:
    """A mask of the rows that pass the filter and have the model's target."""
    needs = label_needs(model, where)
    rows = sent.columns(needs, stream=sent.is_streamed)
    return np.concatenate(list(rows.map(needs, partial(labelled_rows, target_columns(model), where))))


def find_training_rows(stored: StoredModel, sent: Rows) -> Bools | None:
    """A mask of the training rows, of shape (rows,), or None if nothing shows that there are any."""
    if stored.document.multiply is not None:
        # Only the largest part's, since leaving out a severity's rows would leave out only policies with a claim.
        book = ModelDocument.model_construct(**dict(max(stored.document.multiply, key=lambda part: part.rows_used)))
        stored = replace(stored, document=book, model=model_from(book))
    document = stored.document
    held = None
    served = document.provenance and document.provenance.served
    if served and isinstance(sent.dataset, ServedRows) and served.record == _record_id(sent.dataset):
        return sent.dataset.join.training_rows(served.batches, _passing(sent, sent.dataset, stored.model))
    is_its_source = sent.origin and document.source and sent.origin.dataset == document.source.dataset
    if is_its_source and sent.dataset and document.provenance and not served:
        held, is_complete = rows_still_held(document.provenance, sent.dataset)
        if is_complete:
            return held
    notices = list(sent.table.context.notices)
    try:
        found = _by_content(stored, sent)
    except InvalidInputError:  # the evaluation itself reports any fault that bears on it
        found = None
    finally:
        sent.table.context.notices[:] = notices
    return held if found is None else found if held is None else found | held


def _record_id(rows: ServedRows) -> str | None:
    return rows.record.recording.id if rows.record.recording else None


def _passing(sent: Rows, served: ServedRows, model: Model) -> Bools:
    """A mask of the served rows that pass the model's filter. It may test an outcome that a later score now has."""
    where = model.recipe.where
    if where is None or not all(map(sent.table.find, [*where.columns, *target_columns(model)])):
        return np.ones(sent.table.rows, dtype=bool)
    if not set(where.columns).isdisjoint(target_columns(model)):
        served = served.with_outcomes_on_every_score()
        sent = replace(sent, table=served.stored.whole(served.groups), dataset=served)
    needs = label_needs(model, where)
    return np.concatenate(list(sent.columns(needs, stream=sent.is_streamed).map(needs, where.holds)))


def _by_content(stored: StoredModel, sent: Rows) -> Bools | None:
    model = stored.model
    if model.rows is None:
        return None
    where = model.recipe.where
    if _starts_with_its_source(stored, sent):
        return np.asarray(labelled_in(sent, model, where) & (np.arange(sent.table.rows) < _rows_read(model)))
    needs = _fitted_columns(model, sent.table)
    if not set(target_columns(model)) <= needs.types.keys():
        return None
    rows = sent.columns(needs, stream=sent.is_streamed)
    if rows.in_memory and _differ_at_a_glance(stored, sent, rows.read(needs, rows.partitions[0])):
        return None
    has_every_column = needs.types.keys() == model.recipe.needs.types.keys()
    if has_every_column and (block := _block_of_the_fit(stored, rows, needs)) is not None:
        return block & labelled_in(sent, model, where)
    with suppress(ConflictError):  # no rows were kept
        return _copies_of_kept_rows(stored, sent, rows, needs)
    return None


def _starts_with_its_source(stored: StoredModel, sent: Rows) -> bool:
    source = stored.document.source
    if source is None or sent.origin is None or sent.dataset is None:
        return False
    if source.sha256 == sent.origin.sha256:
        return True
    return stored.document.provenance is None and source.sha256 == sha256_as_uploaded(sent.dataset)


def _rows_read(model: Model) -> int:
    assert model.rows is not None
    return model.rows.used + model.rows.dropped + (model.rows.filtered or 0)


def _fitted_columns(model: Model, table: Table) -> ColumnNeeds:
    """Those that the table has, with the types that the fit found."""
    needs = model.recipe.needs
    known = model.needs.types
    types = {
        name: own - {None} | known[name] if name in known else own
        for name, own in needs.types.items()
        if table.find(name)
    }
    return replace(needs, types=types)


def _block_of_the_fit(stored: StoredModel, rows: Dataset, needs: ColumnNeeds) -> Bools | None:
    """The first or the last rows, if their hash is that of all the rows that the fit read."""
    length = _rows_read(stored.model)
    total = sum(partition.rows for partition in rows.partitions)
    if stored.document.data_sha256 is None or length > total:
        return None
    for start in dict.fromkeys((0, total - length)):
        digest = FrameDigest()
        spans = [(part, start + 1 - part.first_row) for part in rows.partitions]
        spans = [(part, first) for part, first in spans if -length < first < part.rows]
        # A hash needs the rows in order on one machine.
        frames = each(rows.reading(needs, lambda frame: frame), [part for part, _ in spans])
        for frame, (_, first) in zip(frames, spans, strict=True):
            digest.add(frame, slice(max(first, 0), first + length))
        if digest.sha256() == stored.document.data_sha256:
            block = np.zeros(total, dtype=bool)
            block[start : start + length] = True
            return block
    return None


def _copies_of_kept_rows(stored: StoredModel, sent: Rows, rows: Dataset, needs: ColumnNeeds) -> Bools | None:
    model = stored.model
    where = model.recipe.where
    targets = target_columns(model)
    kept = kept_frames(sent.access, Kept(stored), with_target=True)
    reserve_memory("matching", _MATCHING_BYTES * sum(part.rows for part in (*kept.partitions, *rows.partitions)))
    inputs = [name for name in needs.types if name not in targets]
    training = RowHashes.joined(hashes for _, hashes in kept.map(needs, partial(_candidates, inputs, targets, None)))
    tested = where if where is not None and set(where.columns) <= needs.types.keys() else None
    candidates, hashes = zip(*rows.map(needs, partial(_candidates, inputs, targets, tested)), strict=True)
    if (copies := copies_of(training, RowHashes.joined(hashes))) is None:
        return None
    found = np.concatenate(candidates)
    found[np.flatnonzero(found)] = copies
    return found


def _differ_at_a_glance(stored: StoredModel, sent: Rows, frame: Frame) -> bool:
    """New rows mostly share no value of their most varied column with the kept ones, which spares reading the rest."""
    complete = [name for name in frame.numbers if not frame.has_missing(name)]
    if not complete:
        return False
    telling = max(complete, key=lambda name: len(np.unique(frame.numbers[name][:_GLANCE])))
    with suppress(ConflictError), open_rows(sent.access, Kept(stored)) as kept:
        values, trained = np.sort(frame.numbers[telling]), np.sort(kept.table.column(telling).numbers())
        return not (values[np.searchsorted(values[:-1], trained)] == trained).any()
    return False


def _candidates(
    inputs: list[str], targets: list[str], where: RowFilter | None, frame: Frame
) -> tuple[Bools, RowHashes]:
    rows = labelled_rows(targets, where, frame)
    if frame.eligible is not None:
        rows &= frame.eligible
    return rows, RowHashes.of(frame, inputs, targets, rows)
