"""Score rows with a stored model."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betaline.engine import reliability
from betaline.engine.arrays import Bools, Floats
from betaline.engine.forecasting import feed_back
from betaline.engine.invalid_rows import InvalidRows
from betaline.engine.model import Model
from betaline.engine.scoring import Scores, score
from betaline.engine.screening import out_of_bounds, refuse
from betaline.engine.training import scale_of
from betaline.errors import InvalidInputError, Notice, invalid, quoted
from betaline.operations.answers import Answer, check_result_size
from betaline.operations.frames import scoring_frame
from betaline.operations.outputs import Contributions, Grid, Output, Vector
from betaline.operations.services import Services, StoredModel
from betaline.operations.sources import Sources
from betaline.schemas.predictions import PredictRequest
from betaline.tables.columns import Coded
from betaline.tables.table import Table
from betaline.tables.writing import ResultTable, Values

_PLAIN_INTEGER = re.compile(r"-?[1-9][0-9]{0,14}|0")


def is_quick(stored: StoredModel, request: PredictRequest) -> bool:
    """Whether a small body is sure to mean little work: it names no dataset, unpacks nothing and asks for no more."""
    plain = not (request.interval or request.include or request.counts or stored.model.encoding.history)
    first = request.data[0] if isinstance(request.data, list) and request.data else request.data
    return plain and isinstance(first, dict) and stored.model.weights.size <= 2000


def predict(services: Services, stored: StoredModel, request: PredictRequest, *, as_json: bool = True) -> Answer:
    model = stored.model
    check_options(model, request)
    with Sources(services, request, model.recipe.na_values) as sources:
        table = sources.table("data")
        check_result_size(table.rows * cells_per_row(model, request), services.settings, as_json=as_json)
        scored = score_table(model, table, request)
    notices = [*stored.notices, *sources.notices, *scored.invalid.notices(), *scored.notices]

    def document() -> dict[str, Any]:
        figures = {output.key: output.json(scored.valid) for output in scored.outputs}
        reading = {"reading": sources.readings} if sources.readings else {}
        return {"model": stored.version.ref, **figures, **scored.conventions, **reading, "warnings": notices}

    return Answer(document, scored.table, notices, stored.version.ref)


@dataclass(frozen=True)
class Scored:
    outputs: list[Output]
    valid: Bools
    conventions: dict[str, Any]
    invalid: InvalidRows
    notices: list[Notice]

    def table(self) -> ResultTable:
        first, *rest = self.outputs
        columns: dict[str, Values] = {name: values for output in rest for name, values in output.columns().items()}
        if isinstance(first, Vector) and first.column in columns:  # an identifier named like one of the figures
            first = replace(first, column="id")
        return ResultTable(first.columns() | columns)


@np.errstate(all="ignore")
def score_table(model: Model, table: Table, request: PredictRequest, rows_before: int = 0) -> Scored:
    weights = model.recipe.roles.weights
    weighted = request.interval == "prediction" and weights is not None and table.find(weights) is not None
    lenient = request.on_invalid == "null" and not model.encoding.history
    frame = replace(scoring_frame(table, model, weighted=weighted, lenient=lenient), rows_before=rows_before)
    outputs: list[Output] = [] if request.id is None else [_identifiers(table, request.id, model)]
    frame, forecast, fed_back = feed_back(model, frame)
    scores = score(model, frame, refuse_invalid=request.on_invalid == "error")
    outside, notices = reliability.extrapolated(scores)
    notices = [*fed_back, *notices, *reliability.not_estimable(scores)]
    notices += reliability.separated(model, scores.design, scores.valid)
    notices += _overdispersion(model, request)
    outputs += _predictions(scores, request)
    if request.interval:
        lower, upper = np.where(forecast, np.nan, _interval(scores, request, notices))
        outputs += [Vector("lower", "lower", lower), Vector("upper", "upper", upper)]
    if "extrapolation" in (request.include or ()):
        outputs.append(
            Vector("extrapolation", "extrapolation", Coded(np.where(scores.valid, outside, -1), [False, True]))
        )
    return Scored(outputs, scores.valid, _conventions(model, request, notices), scores.invalid, notices)


def check_options(model: Model, request: PredictRequest) -> None:
    def refusal(field: str, needs: str) -> InvalidInputError:
        return invalid("option_not_applicable", f"`{field}` needs {needs}.", field=field)

    link, include = model.estimate.link, request.include or ()
    has_probabilities = model.classes is not None and link != "vote"
    if request.threshold is not None and not (has_probabilities and model.class_count == 2):
        raise refusal("threshold", "a model that gives probabilities of two classes")
    if request.counts is not None and link != "log":
        raise refusal("counts", "a model of counts")
    if request.interval == "prediction" and model.classes is not None:
        raise refusal("interval", "to be `confidence` for a classifier, whose outcome is a label")
    if request.interval and model.class_count > 2:
        raise refusal("interval", "a model with one output, not several classes")
    if "odds" in include and not has_probabilities:
        raise refusal("include", "a model that gives probabilities, for `odds`")
    if "contributions" in include and model.recipe.family.scores is not None:
        raise refusal("include", "a model that is linear in its terms, for `contributions`")


def cells_per_row(model: Model, request: PredictRequest) -> int:
    contributions = model.outputs * model.encoding.width if "contributions" in (request.include or ()) else 0
    return 1 + model.class_count + len(request.counts or ()) + contributions


def _identifiers(table: Table, name: str, model: Model) -> Vector:
    table.require([name], "id")
    # The model's codes for missing are about its inputs: an identifier that equals one comes back as it was sent.
    options = table.context.options
    others = Counter(options.na_values) - Counter(model.recipe.na_values)
    table.context.options = replace(options, na_values=tuple(others))
    coded = table.column(name).texts()
    table.context.options = options
    if not table.context.typed and all(_PLAIN_INTEGER.fullmatch(str(label)) for label in coded.labels):
        coded = Coded(coded.codes, [int(label) for label in coded.labels])
    return Vector("id", name, coded)


def _predictions(scores: Scores, request: PredictRequest) -> Iterator[Output]:
    model, include = scores.model, request.include or ()
    classes = model.classes
    if classes is None:
        yield Vector("predictions", "prediction", scores.means)
    else:
        threshold = 0.5 if request.threshold is None else request.threshold
        yield Vector("predictions", "prediction", Coded(scores.class_positions(threshold), classes.labels))
        if scores.probabilities is not None:
            yield Grid("probabilities", "probability", classes.labels, scores.probabilities)
    if "link" in include:
        by_class = model.row_classes if model.outputs > 1 else None
        yield Grid("link", "link", by_class, scores.eta) if by_class else Vector("link", "link", scores.eta[0])
    if "odds" in include and classes is not None and scores.probabilities is not None:
        shares = scores.probabilities
        if classes.positive is None:
            yield Grid("odds", "odds", classes.labels, shares / (1 - shares))
        else:
            yield Vector("odds", "odds", shares[classes.positive] / shares[1 - classes.positive])
    if "mode" in include:
        modes = np.floor(scores.means) if model.estimate.link == "log" else scores.means
        yield Vector("mode", "mode", modes if classes is None else Coded(scores.class_positions(), classes.labels))
    if "contributions" in include:
        yield _contributions(scores)
    if request.counts is not None:
        chances = reliability.count_probabilities(scores.means, np.array(request.counts, dtype=float))
        yield Grid("count_probabilities", "count_probability", request.counts, chances.T)


def _contributions(scores: Scores) -> Contributions:
    model = scores.model
    values = model.weights[:, :, None] * scores.design.matrix(slice(None)).to_dense()
    terms = list(model.encoding.names)
    if scores.offset is not None:
        values = np.concatenate([values, np.broadcast_to(scores.offset, (len(values), 1, len(scores.offset)))], axis=1)
        terms.append("(offset)")
    return Contributions(
        terms, model.row_classes if model.outputs > 1 else None, np.where(scores.valid, values, np.nan)
    )


def _interval(scores: Scores, request: PredictRequest, notices: list[Notice]) -> tuple[Floats, Floats]:
    model, frame = scores.model, scores.design.frame
    if model.estimate.factor is None:
        message = (
            "There are no intervals, as this model has no valid covariance. A penalty, separation, bare imported "
            "coefficients and the families without standard errors leave none."
        )
        notices.append(Notice("interval_unavailable", message))
        return np.full(frame.rows, np.nan), np.full(frame.rows, np.nan)
    variance = reliability.predictor_variance(scores, model.estimate.factor)
    if request.interval == "confidence":
        return reliability.confidence_interval(scores, variance, request.confidence)
    weights: Floats | float = 1.0
    name = model.recipe.roles.weights if model.estimate.link == "identity" else None
    if name is not None and name in frame.numbers:
        weights = frame.numbers[name]
        refuse(
            [out_of_bounds(frame, name, ~(weights > 0), "a prediction interval needs a weight above 0")], scores.valid
        )
    elif name is not None:
        message = f"The fit was weighted, and these rows have no column {quoted(name)}, so each has a weight of 1."
        notices.append(Notice("weights_assumed", message))
    return reliability.prediction_interval(scores, variance, request.confidence, weights)


def _overdispersion(model: Model, request: PredictRequest) -> list[Notice]:
    """A robust covariance mends the interval of a mean, but not that of a count."""
    figures = []
    is_robust = request.interval == "confidence" and model.recipe.options.covariance != "classical"
    if request.interval and model.estimate.factor is not None and not is_robust:
        figures.append("intervals")
    if request.counts:
        figures.append("count probabilities")
    return reliability.overdispersed(model, " and ".join(figures)) if figures else []


def _conventions(model: Model, request: PredictRequest, notices: list[Notice]) -> dict[str, Any]:
    conventions: dict[str, Any] = {}
    if model.classes is not None:
        conventions["classes"] = model.classes.labels
        if model.class_count == 2:
            conventions["positive_class"] = model.positive_class
        if model.class_count == 2 and model.estimate.link != "vote":
            conventions["threshold"] = 0.5 if request.threshold is None else request.threshold
    elif (scale := scale_of(model)) is not None:
        conventions["prediction_scale"] = scale
        notices.append(Notice("transformed_target", f"The predictions are of {quoted(scale)}, not transformed back."))
    if request.interval:
        conventions |= {"interval": request.interval, "confidence": request.confidence}
    if request.counts is not None:
        conventions["counts"] = request.counts
    return conventions
