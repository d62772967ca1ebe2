"""Receive how served rows turned out. Outcomes are in the store before they are acknowledged."""

import time
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from betaline.datasets.frames import read_frame
from betaline.datasets.provenance import label_needs, labelled_rows, target_columns
from betaline.datasets.served.batches import weights_column
from betaline.datasets.served.cells import MOMENT, coded_cells, types_of
from betaline.datasets.served.files import AT, KEY, SENT, FileReader, write_file
from betaline.datasets.served.ids import NO_ID, id_cells, keys_of
from betaline.datasets.served.joining import found_in
from betaline.datasets.served.view import losses
from betaline.datasets.sources import Sources, current_record
from betaline.engine.data.frame import ColumnNeeds, Frame, level_name, level_positions
from betaline.engine.formula.variables import bind_to_frame, is_plain, lags_in
from betaline.engine.models.model import Model
from betaline.engine.models.targets import encode_target
from betaline.errors import ConflictError, NotFoundError, Notice, invalid, quoted
from betaline.operations.services import Services
from betaline.runtime.allowance import reserve_memory
from betaline.schemas.served import OutcomesRequest
from betaline.store import audit
from betaline.store.served import Record
from betaline.tables.context import Bools, Cells, Ints
from betaline.tables.table import Table

_ROW_BYTES = 80


def add_outcomes(services: Services, name: str, request: OutcomesRequest) -> dict[str, Any]:
    record = services.store.records.get(name)
    if record.recording is None:
        detail = f"{quoted(name)} is not recorded. Turn that on first, with PUT /v1/models/{name}/recording."
        raise ConflictError("not_recorded", detail)
    latest = services.load(name).model
    with Sources(services, request, latest.recipe.na_values) as sources:
        table = sources.table("data")
        reserve_memory("outcomes sent", _ROW_BYTES * table.rows)
        model = _model_of(services, record, latest, table)
        id_column = request.id or next(filter(table.find, filter(None, [record.recording.id_column])), "id")
        table.require([id_column], "id")
        if table.find(id_column) in table.found(target_columns(model)):
            raise invalid("invalid_request", "`id` names the target, and not the column of ids.", field="id")
        frame = target_frame(table, model)
        keys = _checked_keys(table, id_column)
        is_known = rows_with_target(model, frame)
        cells = _checked_targets(model, frame, is_known) | _checked_weights(model, table)
    moment = pa.repeat(pa.scalar(time.time_ns() // 1000, MOMENT), len(keys))
    outcomes = pa.table({AT: moment, KEY: keys, **cells}).filter(is_known)
    record, reader = current_record(services, name, ["rows"])
    matched = _count_served(record, reader, np.sort(keys[is_known]))
    counts = {"matched": matched, "unmatched": outcomes.num_rows - matched, "skipped": len(keys) - outcomes.num_rows}
    _store(services, name, outcomes, counts)
    lost = services.recorder.rows_lost(record.recording)
    warnings = [*sources.notices, *_doubts(record, counts), *losses(name, lost)]
    return {"name": name, **counts, "rows_lost": lost, "reading": sources.readings, "warnings": warnings}


def target_frame(table: Table, model: Model) -> Frame:
    """The columns of the model's target, with its classes as the known labels."""
    needs = label_needs(model, None)
    needs.known[target_columns(model)[0]] = level_positions(model.classes.labels if model.classes else ())
    return read_frame(table, needs)


def rows_with_target(model: Model, frame: Frame) -> Bools:
    """A target may have a value though a column lacks one, as `ifelse(claims > 0, claims * mean_cost, 0)` has."""
    target = model.recipe.specification.target
    if is_plain(target) or lags_in([target]):
        return labelled_rows(target_columns(model), None, frame)
    rows = np.ones(frame.rows, dtype=bool)
    for missing in bind_to_frame([target], frame, model.encoding.learnt)[0].missing_rows(frame):
        rows &= ~missing.rows
    return rows


def _model_of(services: Services, record: Record, latest: Model, table: Table) -> Model:
    """The newest version that has served and whose target the table has, or else the latest."""
    served = {int(number): facts for file in record.rows for number, facts in file.summary["versions"].items()}
    for number in sorted(served, reverse=True):
        if all(map(table.find, served[number]["targets"])):
            with suppress(NotFoundError):
                return services.load(f"{record.name}@{number}").model
    return latest


def _checked_keys(table: Table, name: str) -> Ints:
    context = table.context
    keys = keys_of(id_cells(table.column(name)))
    if len(missing := np.flatnonzero(keys == NO_ID)):
        raise context.cell_error("missing_id", name, missing, lambda _: "an outcome needs an id")
    ordered = np.sort(keys)
    if (ordered[1:] == ordered[:-1]).any():
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        first = firsts[places]
        repeats = np.flatnonzero(first != np.arange(len(keys)))
        advice = "Send one outcome for each id."
        raise context.cell_error(
            "duplicate_id", name, repeats, lambda row: f"this id is repeated from row {first[row] + 1}", advice
        )
    return keys


def _checked_targets(model: Model, frame: Frame, is_known: Bools) -> dict[str, Cells]:
    """Refuses a value that the model could not have been fitted to. A class is stored as the model spells it."""
    classes = model.classes
    encode_target(model.recipe, model.encoding, frame, is_known, classes)
    cells = {name: pa.array(values, from_pandas=True) for name, values in frame.numbers.items()}
    for name, column in frame.categories.items():
        if classes is not None and not classes.shares and is_plain(model.recipe.specification.target):
            spellings = {level_name(label).casefold(): label for label in classes.labels}
            spellings |= {level_name(label): label for label in classes.labels}
            names = map(level_name, column.labels)
            column = column.relabel([spellings.get(each, spellings.get(each.casefold())) for each in names])
        cells.setdefault(name, coded_cells(column))
    return {SENT + name: values for name, values in cells.items()}


def _checked_weights(model: Model, table: Table) -> dict[str, Cells]:
    if (name := weights_column(model)) is None or not table.find(name):
        return {}
    weights = read_frame(table, ColumnNeeds({name: {"number"}})).numbers[name]
    if len(negative := np.flatnonzero(weights < 0)):
        raise table.context.cell_error("invalid_value", name, negative, lambda _: "a weight cannot be negative")
    return {SENT + name: pa.array(weights, from_pandas=True)}


def _count_served(record: Record, reader: FileReader, keys: Ints) -> int:
    """How many of the sorted keys some row has."""
    is_served = np.zeros(len(keys), dtype=bool)
    for group in reader.groups(record.rows, {KEY: "int64"}):
        is_found, places = found_in(keys, np.sort(group[KEY].to_numpy()))
        is_served[places[is_found]] = True
    return int(np.count_nonzero(is_served))


def _store(services: Services, name: str, outcomes: pa.Table, counts: dict[str, int]) -> None:
    store = services.store
    if (file := write_file(store, name, "outcomes", [outcomes], types_of(outcomes), versions={})) is None:
        return
    with store.staging(file.data_key):
        while True:
            if (recording := store.records.get(name).recording) is None:
                raise ConflictError("not_recorded", f"The record of {quoted(name)} has just been deleted.")
            if store.records.add(recording, [file], also=lambda on: audit.record(on, "outcomes.add", name, **counts)):
                return


def _doubts(record: Record, counts: dict[str, int]) -> list[Notice]:
    notices = []
    if counts["skipped"]:
        notices.append(Notice("outcomes_missing", f"{counts['skipped']} row(s) have no outcome, and were skipped."))
    if counts["unmatched"] and (without_id := sum(file.summary["without_id"] for file in record.rows)):
        message = (
            f"{without_id} served row(s) have no id, and so can match no outcome. Name the column in `id` when you "
            "predict, or in the setting."
        )
        notices.append(Notice("served_without_id", message))
    return notices
