"""Score the rows that a caller sends with a stored model."""

from typing import Any

from betaline.datasets.rows import Sent, open_rows
from betaline.engine.models.scoring import Scorer
from betaline.operations.answers import check_result_size
from betaline.operations.models.averages import able_to_give
from betaline.operations.predictions.batches import Share
from betaline.operations.predictions.plans import RequestPlan, prediction_options, remembered
from betaline.operations.predictions.recording import record_rows
from betaline.operations.predictions.scored import Scored
from betaline.operations.services import Services, StoredModel
from betaline.schemas.predictions import PredictRequest
from betaline.tables.table import Table

_MOST_COEFFICIENTS = 5000
_ALL = slice(None)


def plan_for(services: Services, stored: StoredModel, request: PredictRequest) -> RequestPlan:
    """It refuses what the model cannot give. For a model that lacks its training averages, it may read kept rows."""

    def make() -> RequestPlan:
        model = able_to_give(services, stored, prediction_options(request)).model
        scorer = stored.scorer if model is stored.model else Scorer(model)
        return RequestPlan(scorer, request, services.read_limits)

    options = {name: getattr(request, name) for name in sorted(request.model_fields_set - {"data"})}
    return remembered(stored.plans, repr(options), make)


def quick_plan(services: Services, stored: StoredModel, request: PredictRequest) -> RequestPlan | None:
    """None if planning may take long: for a large model, or one that has yet to read its kept rows."""
    needs_kept_rows = prediction_options(request).lacking(stored.model) and not stored.with_averages
    is_slow = needs_kept_rows or stored.model.coefficients.size > _MOST_COEFFICIENTS
    return None if is_slow else plan_for(services, stored, request)


def listed_rows(data: Any) -> int | None:
    """At least as many rows as records or lists have. None for anything else, which may mean any amount of work."""
    if type(data) is list:
        return len(data) if data and type(data[0]) is dict else None
    if type(data) is not dict or dict in (kinds := set(map(type, data.values()))):
        return None
    return max(len(cells) for cells in data.values() if type(cells) is list) if list in kinds else 1


def predict(services: Services, stored: StoredModel, plan: RequestPlan, data: Any, *, as_json: bool = True) -> Scored:
    """`data` is a request's field of that name: parsed JSON, a file, packed columns or a dataset's name."""
    if (rows := plan.reader.read(data)) is not None:
        check_result_size(rows.frame.rows * plan.cells_per_row, services.settings, as_json=as_json)
        return _served(services, stored, plan, plan.score_plain(rows), data, None)
    with open_rows(services, Sent(plan.request_for(data), plan.model.recipe.na_values)) as sent:
        check_result_size(sent.table.rows * plan.cells_per_row, services.settings, as_json=as_json)
        scored = plan.score_table(sent.table)
        scored.earlier, scored.readings = sent.notices, sent.readings
        return _served(services, stored, plan, scored, data, sent.table)


def answer_share(services: Services, stored: StoredModel, plan: RequestPlan, share: Share, data: Any) -> dict[str, Any]:
    """The JSON answer to records that were scored together with those of other requests."""
    check_result_size(len(data) * plan.cells_per_row, services.settings, as_json=True)
    _served(services, stored, plan, share.scored, data, None, share.rows)
    return share.document


def _served(
    services: Services,
    stored: StoredModel,
    plan: RequestPlan,
    scored: Scored,
    data: Any,
    table: Table | None,
    rows: slice = _ALL,
) -> Scored:
    """Every answered prediction passes here once, however its rows were sent. It may be on the event loop.

    `table` is None where `data` was plain JSON. One that came as a file can be read only during this call.
    `rows` are the request's own among those that were scored.
    """
    recording = stored.version.recording
    if recording is not None and recording.enabled:
        record_rows(services.recorder, stored.version, plan, scored.prediction, rows, data, table)
    if stored.notices:
        scored.earlier = [*stored.notices, *scored.earlier]
    return scored
