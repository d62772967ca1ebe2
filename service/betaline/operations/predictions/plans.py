"""A request's prediction, planned once for its model and its options: how rows are read, scored and answered."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from betaline.caching import cached_property
from betaline.datasets.frames import scoring_frame, working_columns
from betaline.datasets.records import PlainRows, RecordReader
from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.formula.syntax import columns_of
from betaline.engine.models.model import Model
from betaline.engine.models.points import PointScale
from betaline.engine.models.predict import PredictionOptions, PredictionPlan
from betaline.engine.models.reasons import MOST_REASONS
from betaline.engine.models.scoring import Scorer
from betaline.operations.predictions.outputs import Vector
from betaline.operations.predictions.scored import Scored, conventions, outputs_of
from betaline.runtime.allowance import reserve_memory
from betaline.schemas.predictions import PredictRequest
from betaline.tables.context import ReadLimits
from betaline.tables.table import Table

_PLAIN_INTEGER = re.compile(r"-?[1-9][0-9]{0,14}|0")
_MOST_PLANS = 32
_LONGEST_KEY = 2000
# Work is counted in multiplications of an array's cells, of which this many take about a millisecond.
_QUICK_WORK = 200_000
_FIGURE_WORK = 20  # of a figure in the answer
_SEARCH_WORK = 40_000  # of a row whose quantiles have to be searched for, or that may be a step of a forecast


class RequestPlan:
    """It holds none of the request's rows, and threads may share it. Making one refuses what the model cannot give."""

    def __init__(self, scorer: Scorer, request: PredictRequest, limits: ReadLimits) -> None:
        self.model = scorer.model
        self.request = request.model_copy(update={"data": None})
        self.options = prediction_options(request)
        self.cells_per_row = cells_per_row(self.model, request)
        self.short_rows = scorer.short.most_rows
        self._limits = limits
        self._engine = PredictionPlan(scorer, self.options)
        self._conventions = conventions(self.model, self.options)
        self._weights = self.model.recipe.roles.weights if self.options.needs_weights(self.model) else None
        self._working_bytes = 8 * working_columns(self.model, with_target=False)

    @cached_property
    def reader(self) -> RecordReader:
        needs = self.model.needs
        if self._weights is not None:
            needs.add(self._weights, "number")
        options = self.request.read_options(self._limits)
        options = replace(options, na_values=(*options.na_values, *self.model.recipe.na_values))
        return RecordReader(self._engine.scorer, needs, options, self.request.id)

    @cached_property
    def quick_rows(self) -> int:
        """How many rows it scores in about a millisecond, which is too little to be worth a thread."""
        model, interval = self.model, self.options.interval
        work = model.coefficients.size + sum(each.size for each in model.predictor.stored().parameters.values()) // 10
        work += _FIGURE_WORK * self.cells_per_row + (model.encoding.width**2 // 50 if interval else 0)
        glm = model.predictor.glm
        searches = interval == "prediction" and glm is not None and not glm.distribution.has_additive_errors
        return _QUICK_WORK // (work + _SEARCH_WORK * bool(searches or model.encoding.lags))

    @cached_property
    def names_levels(self) -> bool:
        """Whether the answer would spell out training levels or words, or text that the formula quotes."""
        return "contributions" in self.options.include and _terms_name_levels(self.model)

    def request_for(self, data: Any) -> PredictRequest:
        return self.request.model_copy(update={"data": data})

    def score_plain(self, rows: PlainRows) -> Scored:
        """For what the `reader` has read."""
        reserve_memory("scores", self._working_bytes * rows.frame.rows)
        scored = self._score(rows.frame, rows.identifiers)
        scored.earlier = rows.notices
        return scored

    def score_table(self, table: Table, rows_before: int = 0) -> Scored:
        """The warnings about how it was read stay with the table."""
        model, name = self.model, self.request.id
        weighted = self._weights is not None and table.find(self._weights) is not None
        lenient = self.options.on_invalid == "null" and not model.encoding.history
        frame = replace(scoring_frame(table, model, weighted=weighted, lenient=lenient), rows_before=rows_before)
        return self._score(frame, None if name is None else _identifiers(table, name, model))

    def _score(self, frame: Frame, identifiers: Categorical | None) -> Scored:
        prediction = self._engine.run(frame)
        outputs = [*outputs_of(self.model, prediction, self.options)]
        if identifiers is not None and self.request.id is not None:
            outputs.insert(0, Vector("id", self.request.id, identifiers))
        return Scored(prediction, outputs, self._conventions)


def remembered(plans: dict[Hashable, Any], key: Hashable, make: Callable[[], RequestPlan]) -> RequestPlan:
    """The plan under `key` among one model's few `plans`. The key must tell all different options apart."""
    plan: RequestPlan | None = plans.get(key)
    if plan is None:
        plan = make()
        if len(plans) >= _MOST_PLANS:
            plans.clear()
        if len(str(key)) <= _LONGEST_KEY:
            plans[key] = plan
    return plan


def prediction_options(request: PredictRequest) -> PredictionOptions:
    return PredictionOptions(
        threshold=request.threshold,
        interval=request.interval,
        confidence=request.confidence,
        include=request.include or (),
        counts=request.counts,
        on_invalid=request.on_invalid,
        points=None if request.points is None else PointScale(**dict(request.points)),
        back_transform=request.back_transform,
        adverse=request.adverse,
    )


def cells_per_row(model: Model, request: PredictRequest) -> int:
    contributions = model.outputs * model.encoding.width if "contributions" in (request.include or ()) else 0
    reasons = 2 * MOST_REASONS if "reasons" in (request.include or ()) else 0
    return 1 + model.class_count + len(request.counts or ()) + contributions + reasons + (request.points is not None)


def _identifiers(table: Table, name: str, model: Model) -> Categorical:
    table.require([name], "id")
    # The model's codes for missing are about its inputs: an identifier that equals one comes back as it was sent.
    options = table.context.options
    others = Counter(options.na_values) - Counter(model.recipe.na_values)
    table.context.options = replace(options, na_values=tuple(others))
    coded = table.column(name).texts()
    table.context.options = options
    if not table.context.typed and all(_PLAIN_INTEGER.fullmatch(str(label)) for label in coded.labels):
        coded = Categorical(coded.codes, [int(label) for label in coded.labels])
    return coded


def _terms_name_levels(model: Model) -> bool:
    if any(quote in name for name, _ in model.encoding.summands for quote in "\"'"):
        return True
    labelled = {
        column.name
        for column in model.encoding.inputs
        if column.type == "text" or any(type(level) is not bool for level in column.levels or ())
    }
    return any(
        list(part.names) != [part.transform.label] and labelled & {column.name for column in columns_of(part.variable)}
        for term in model.encoding.terms
        if not term.counts_as_one
        for part in term.parts
    )
