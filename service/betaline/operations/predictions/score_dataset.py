"""Score a stored dataset into a new one. Each row group becomes a part, written by whoever scores it."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from betaline.datasets.frames import require_inputs
from betaline.datasets.parts import write_part
from betaline.datasets.served.view import ServedRows, losses
from betaline.datasets.sources import open_served, read_options
from betaline.datasets.stored import OpenDataset, RowGroup, StoredTable, open_dataset
from betaline.engine.data.dataset import in_partition
from betaline.engine.models.invalid_rows import InvalidRows
from betaline.engine.models.model import Model
from betaline.engine.models.scoring import Scorer
from betaline.errors import Notice, RowCountNotice, invalid
from betaline.operations.answers import check_result_size
from betaline.operations.datasets.catalog import describe_dataset
from betaline.operations.jobs import Ticket
from betaline.operations.predictions.plans import RequestPlan, cells_per_row, prediction_options
from betaline.operations.services import Services, StoredModel
from betaline.runtime.progress import stage
from betaline.schemas.predictions import ScoreRequest
from betaline.store.catalog import Part
from betaline.store.locations import files_at
from betaline.store.served import SERVED
from betaline.tables.batches import arrow_table
from betaline.tables.context import Context, ReadOptions
from betaline.tables.table import Table


class _Written(NamedTuple):
    summary: dict[str, Any]
    invalid: InvalidRows
    notices: list[Notice]


def check_scoring(services: Services, stored: StoredModel, request: ScoreRequest) -> OpenDataset:
    """Open the dataset, and refuse a bad request before it becomes a job."""
    prediction_options(request).check(stored.model)
    if request.output == request.data:
        raise invalid("invalid_request", "`output` would replace the dataset that is scored.", field="output")
    options = read_options(services, request, stored.model.recipe.na_values)
    dataset: OpenDataset
    if request.data.startswith(SERVED):
        dataset = open_served(services, request.data, "data", options)
    else:
        dataset = open_dataset(services.store, services.store.catalog.get(request.data), "data", options)
    table = dataset.stored.whole(dataset.groups)
    require_inputs(table, stored.model.encoding.input_named)
    table.require([] if request.id is None else [request.id], "id")
    at_once = table.rows if stored.model.encoding.history else max(group.rows for group in dataset.groups)
    check_result_size(at_once * cells_per_row(stored.model, request), services.settings, as_json=False)
    return dataset


def score_dataset(
    services: Services, stored: StoredModel, request: ScoreRequest, dataset: OpenDataset, ticket: Ticket
) -> None:
    store = services.store
    model = stored.model
    location = services.store.files.location
    whole = dataset.stored.whole(dataset.groups)
    keys = [store.new_key("datasets") for _ in dataset.groups[: 1 if model.encoding.history else None]]
    stage(0.99, pace=1)
    with store.staging(*keys):
        if model.encoding.history:  # each row needs those before it
            written = [_write_scores(location, model, request, keys[0], whole, 0)]
        else:
            asked = [*(column.name for column in model.encoding.inputs), model.recipe.roles.weights, request.id]
            dataset.reserve_for_sweeps(len(asked) + cells_per_row(model, request))
            work = partial(_score_group, location, model, request, dataset.stored, whole.found(asked))
            written = list(services.run(work, list(zip(dataset.groups, keys, strict=True))))
        origin = {"model": stored.version.ref}
        parts = [Part(request.output, at + 1, each.summary | origin, keys[at]) for at, each in enumerate(written)]
        notices = sum((each.invalid for each in written), InvalidRows()).notices()
        notices += _first_of_each(each.notices for each in written)
        if isinstance(dataset, ServedRows):
            notices += losses(dataset.record.name, services.recorder.rows_lost(dataset.record.recording))
        document = describe_dataset(parts) | {"reading": {}, "warnings": notices}
        if model.class_count == 2:
            document["positive_class"] = model.positive_class
        outcome = {"document": document}
        replaced = store.catalog.put(request.output, parts, lambda connection: ticket.succeed(connection, outcome))
    store.retire(request.output, replaced)


def _score_group(
    location: str,
    model: Model,
    request: ScoreRequest,
    stored: StoredTable,
    names: list[str],
    task: tuple[RowGroup, str],
) -> _Written:
    def score(group: RowGroup) -> _Written:
        return _write_scores(location, model, request, task[1], stored.row_group(group, names), group.first_row - 1)

    return in_partition(score, task[0])


def _write_scores(
    location: str, model: Model, request: ScoreRequest, key: str, table: Table, rows_before: int
) -> _Written:
    scored = RequestPlan(Scorer(model), request, table.context.options.limits).score_table(table, rows_before)
    data = scored.table().arrow()
    result = arrow_table(data, data.column_names, Context("output", ReadOptions()))
    summary = write_part(files_at(location), key, result, ReadOptions())
    return _Written(summary, scored.prediction.invalid, [*table.context.notices, *scored.prediction.notices])


def _first_of_each(by_group: Iterable[list[Notice]]) -> list[Notice]:
    """For each code, the warnings of the first row group that has it. There may be one for each of several columns."""
    first: dict[str, list[Notice]] = {}
    group_counts: Counter[str] = Counter()
    for notices in by_group:
        for code in dict.fromkeys(notice.code for notice in notices):
            first.setdefault(code, [notice for notice in notices if notice.code == code])
            group_counts[code] += 1
    return [_among_groups(notice, group_counts[code]) for code, notices in first.items() for notice in notices]


def _among_groups(notice: Notice, groups: int) -> Notice:
    if groups == 1 or not isinstance(notice, RowCountNotice):
        return notice
    return Notice(notice.code, f"{notice.message} That is in one row group; {groups - 1} more have this warning.")
