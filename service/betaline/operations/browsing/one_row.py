"""Score one row that a person typed. It is a trial, so it never joins the record of what a model has served."""

from collections.abc import Mapping
from typing import Any

from betaline.datasets.rows import Sent, open_rows
from betaline.engine.data.frame import Input, level_name
from betaline.engine.models.logarithms import LogarithmicTarget
from betaline.engine.models.model import Model
from betaline.operations.browsing.forms import has_threshold
from betaline.operations.predictions.predict import plan_for
from betaline.operations.services import Services, StoredModel
from betaline.reports.addresses import Addresses
from betaline.reports.forms import Control, Form, controls_of
from betaline.schemas.predictions import PredictRequest

_SUGGESTED_LEVELS = 200


def input_fields(model: Model) -> dict[str, Input]:
    """By their places, since a column may be named like an option, or hold what a browser would rewrite."""
    return {f"input-{at}": column for at, column in enumerate(model.encoding.inputs, 1)}


def score_form(to: Addresses, stored: StoredModel) -> Form:
    model = stored.model
    inputs = [_control(name, column, model) for name, column in input_fields(model).items()]
    options = ["include", "interval", "confidence", "decimal"]
    options += ["threshold", "points", "adverse"] if has_threshold(model) else []
    options += ["back_transform"] if LogarithmicTarget.of(model) else []
    text = "Type a value for each input to see what the model predicts."
    if model.encoding.lags:
        text = "This model reads earlier rows, so it cannot score one by itself. Send a table to the API instead."
    more = controls_of(PredictRequest, {name: name for name in options}, {})
    ref = stored.version.ref
    return Form(f"Score a row with {ref}", text, to.score(ref), "Score", inputs, more)


def _control(name: str, column: Input, model: Model) -> Control:
    levels = [level_name(level) for level in (column.levels or ())[:_SUGGESTED_LEVELS]]
    hint = "" if column.low is None or levels else f"From {column.low:.10g} to {column.high:.10g} in training."
    is_optional = column.name in model.optional_inputs
    hint += " It may be left empty." if is_optional else ""
    return Control(name, column.name, hint.strip(), suggestions=levels, is_required=not is_optional)


def typed_row(model: Model, typed: Mapping[str, str]) -> dict[str, str | None]:
    return {column.name: typed.get(name, "").strip() or None for name, column in input_fields(model).items()}


def score_row(services: Services, stored: StoredModel, request: PredictRequest) -> dict[str, Any]:
    """The row's `figures`, as in a table of predictions, and the `document` that the API would answer with."""
    plan = plan_for(services, stored, request)
    with open_rows(services, Sent(request, plan.model.recipe.na_values)) as sent:
        scored = plan.score_table(sent.table)
        scored.earlier = [*stored.notices, *sent.notices]
    return {"figures": scored.table().records()[0], "document": scored.document(stored.version.ref)}
