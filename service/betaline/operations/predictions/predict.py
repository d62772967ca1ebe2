"""Score rows with a stored model."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betaline.datasets.frames import scoring_frame
from betaline.datasets.rows import Rows, Sent, open_rows
from betaline.datasets.sources import SentSources
from betaline.engine.data.frame import Categorical
from betaline.engine.formula.syntax import columns_of
from betaline.engine.models.invalid_rows import InvalidRows
from betaline.engine.models.model import Model
from betaline.engine.models.points import PointScale
from betaline.engine.models.predict import USUAL_THRESHOLD, Prediction, PredictionOptions
from betaline.engine.models.predict import predict as predict_rows
from betaline.engine.models.reasons import MOST_REASONS
from betaline.engine.numerics.arrays import Bools
from betaline.errors import Notice
from betaline.operations.answers import Answer, Outline, check_result_size
from betaline.operations.models.averages import able_to_give
from betaline.operations.predictions.outputs import Contributions, Grid, Output, RankedReasons, Vector
from betaline.operations.services import Services, StoredModel
from betaline.schemas.predictions import PredictRequest
from betaline.tables.table import Table
from betaline.tables.writing import ResultTable

_PLAIN_INTEGER = re.compile(r"-?[1-9][0-9]{0,14}|0")


def is_quick(stored: StoredModel, request: PredictRequest) -> bool:
    """Whether a small body is sure to mean little work: it names no dataset, unpacks nothing and asks for no more."""
    plain = not (request.interval or request.include or request.counts or stored.model.encoding.history)
    plain = plain and request.back_transform != "mean"  # which may have to read the kept rows
    first = request.data[0] if isinstance(request.data, list) and request.data else request.data
    return plain and isinstance(first, dict) and stored.model.coefficients.size <= 2000


def names_levels(model: Model, request: PredictRequest) -> bool:
    """Whether the answer would spell out training levels or words, or text that the formula quotes."""
    if "contributions" not in (request.include or ()):
        return False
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


def predict(services: Services, stored: StoredModel, request: PredictRequest, *, as_json: bool = True) -> Answer:
    model = able_to_give(services, stored, prediction_options(request)).model
    with open_rows(services, Sent(request, model.recipe.na_values)) as sent:
        table = sent.table
        check_result_size(table.rows * cells_per_row(model, request), services.settings, as_json=as_json)
        scored = score_table(model, table, request)
    return scored.answer(stored.version.ref, sent, stored.notices)


@dataclass(frozen=True)
class Scored:
    outputs: list[Output]
    valid: Bools
    conventions: dict[str, Any]
    invalid: InvalidRows
    notices: list[Notice]

    def answer(self, ref: str, sent: SentSources | Rows, model_notices: Sequence[Notice] = ()) -> Answer:
        notices = [*model_notices, *sent.notices, *self.invalid.notices(), *self.notices]
        reading = {"reading": sent.readings} if sent.readings else {}
        closing = {**self.conventions, **reading, "warnings": notices}

        def document() -> dict[str, Any]:
            return {"model": ref, **{output.key: output.json(self.valid) for output in self.outputs}, **closing}

        def outline() -> Outline:
            layout = {output.key: output.layout() for output in self._with_distinct_columns()}
            return Outline({"model": ref, **closing}, layout, null_with="prediction")

        event = self.conventions.get("positive_class")
        return Answer(document, self.table, notices, ref, positive_class=event, outline=outline)

    def table(self) -> ResultTable:
        outputs = self._with_distinct_columns()
        return ResultTable({name: values for output in outputs for name, values in output.columns().items()})

    def _with_distinct_columns(self) -> list[Output]:
        """An identifier that is named like one of the figures becomes `id`."""
        first, *rest = self.outputs
        if isinstance(first, Vector) and any(first.column in output.columns() for output in rest):
            first = replace(first, column="id")
        return [first, *rest]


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


def score_table(model: Model, table: Table, request: PredictRequest, rows_before: int = 0) -> Scored:
    weights = model.recipe.roles.weights
    weighted = (
        prediction_options(request).needs_weights(model) and weights is not None and table.find(weights) is not None
    )
    lenient = request.on_invalid == "null" and not model.encoding.history
    frame = replace(scoring_frame(table, model, weighted=weighted, lenient=lenient), rows_before=rows_before)
    outputs: list[Output] = [] if request.id is None else [_identifiers(table, request.id, model)]
    options = prediction_options(request)
    prediction = predict_rows(model, frame, options)
    outputs += _outputs(model, prediction, options)
    return Scored(outputs, prediction.valid, conventions(model, options), prediction.invalid, prediction.notices)


def cells_per_row(model: Model, request: PredictRequest) -> int:
    contributions = model.outputs * model.encoding.width if "contributions" in (request.include or ()) else 0
    reasons = 2 * MOST_REASONS if "reasons" in (request.include or ()) else 0
    return 1 + model.class_count + len(request.counts or ()) + contributions + reasons + (request.points is not None)


def _identifiers(table: Table, name: str, model: Model) -> Vector:
    table.require([name], "id")
    # The model's codes for missing are about its inputs: an identifier that equals one comes back as it was sent.
    options = table.context.options
    others = Counter(options.na_values) - Counter(model.recipe.na_values)
    table.context.options = replace(options, na_values=tuple(others))
    coded = table.column(name).texts()
    table.context.options = options
    if not table.context.typed and all(_PLAIN_INTEGER.fullmatch(str(label)) for label in coded.labels):
        coded = Categorical(coded.codes, [int(label) for label in coded.labels])
    return Vector("id", name, coded)


def _outputs(model: Model, prediction: Prediction, options: PredictionOptions) -> Iterator[Output]:
    labels = model.classes.labels if model.classes else ()
    by_class = model.row_classes if model.outputs > 1 else None
    yield Vector("predictions", "prediction", prediction.values)
    if prediction.probabilities is not None:
        yield Grid("probabilities", "probability", labels, prediction.probabilities)
    if "link" in options.include:
        yield (
            Grid("link", "link", by_class, prediction.link) if by_class else Vector("link", "link", prediction.link[0])
        )
    if (odds := prediction.odds) is not None:
        yield Grid("odds", "odds", labels, odds) if odds.ndim > 1 else Vector("odds", "odds", odds)
    if prediction.mode is not None:
        yield Vector("mode", "mode", prediction.mode)
    if prediction.contributions is not None:
        terms = [name for name, _ in model.encoding.summands] + ["(offset)"] * model.recipe.has_offset
        yield Contributions(terms, by_class, prediction.contributions)
    if options.counts is not None and prediction.count_probabilities is not None:
        yield Grid("count_probabilities", "count_probability", options.counts, prediction.count_probabilities)
    if prediction.lower is not None and prediction.upper is not None:
        yield Vector("lower", "lower", prediction.lower)
        yield Vector("upper", "upper", prediction.upper)
    if "extrapolation" in options.include:
        codes = np.where(prediction.valid, prediction.extrapolated, -1)
        yield Vector("extrapolation", "extrapolation", Categorical(codes, [False, True]))
    if prediction.points is not None:
        yield Vector("points", "points", prediction.points)
    if prediction.reasons is not None:
        yield RankedReasons(prediction.reasons)


def conventions(model: Model, options: PredictionOptions) -> dict[str, Any]:
    echoed: dict[str, Any] = {}
    if model.classes is not None:
        echoed["classes"] = model.classes.labels
        if model.class_count == 2:
            echoed["positive_class"] = model.positive_class
        if model.class_count == 2 and model.predictor.has_probabilities:
            echoed["threshold"] = USUAL_THRESHOLD if options.threshold is None else options.threshold
        if (adverse := options.adverse_label(model)) is not None:
            echoed["adverse"] = adverse
    elif options.back_transform:
        echoed["back_transform"] = options.back_transform
        if options.back_transform == "mean":
            echoed["smearing"] = model.estimate.smearing
    elif model.prediction_scale is not None:
        echoed["prediction_scale"] = model.prediction_scale
    if options.interval:
        echoed |= {"interval": options.interval, "confidence": options.confidence}
    if options.counts is not None:
        echoed["counts"] = options.counts
    return echoed
