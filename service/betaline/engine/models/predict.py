"""From a model and rows to predictions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from betaline.engine.data.frame import Categorical, Frame, Label
from betaline.engine.data.named_arrays import NamedArrays, frame_of
from betaline.engine.glm.distributions import CountDistribution, Interval
from betaline.engine.models import cautions, intervals
from betaline.engine.models.averages import missing_average
from betaline.engine.models.forecasting import feed_back
from betaline.engine.models.invalid_rows import InvalidRows
from betaline.engine.models.logarithms import LogarithmicTarget
from betaline.engine.models.model import Model
from betaline.engine.models.points import PointScale, adverse_class, scores_are_log_odds
from betaline.engine.models.reasons import ReasonFinder, Reasons, score_coefficients
from betaline.engine.models.row_checks import out_of_bounds, refuse
from betaline.engine.models.scoring import Scorer, Scores
from betaline.engine.models.segment_predictions import GroupFigures
from betaline.engine.models.withheld import why_no_errors
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.options import inapplicable
from betaline.errors import ConflictError, Notice, RowCountNotice, quoted

Extra = Literal["link", "odds", "contributions", "extrapolation", "mode", "reasons"]
USUAL_THRESHOLD = 0.5


@dataclass(frozen=True)
class PredictionOptions:
    """What is asked for beside the predictions themselves, named as the fields of a request."""

    threshold: float | None = None
    interval: Literal["confidence", "prediction"] | None = None
    confidence: float = 0.95
    include: Collection[Extra] = ()
    counts: Sequence[int] | None = None
    on_invalid: Literal["error", "null"] = "error"
    points: PointScale | None = None
    back_transform: Literal["median", "mean"] | None = None
    adverse: Label | None = None

    def adverse_label(self, model: Model) -> Label | None:
        """The bad outcome, where points or reasons are asked of a model of two classes."""
        if model.classes is None or model.class_count != 2 or (self.points is None and "reasons" not in self.include):
            return None
        return model.classes.labels[adverse_class(model.classes, self.adverse)]

    def adverse_sign(self, model: Model) -> int:
        """What to multiply the score by, so that a higher one is worse."""
        return 1 if self.adverse_label(model) in (None, model.positive_class) else -1

    def needs_weights(self, model: Model) -> bool:
        """Whether it asks for a figure of a new row's own distribution, which the row's weight may narrow."""
        glm = model.predictor.glm
        if glm is None or model.classes is not None or not model.has_precision_weights:
            return False
        mode_depends = "mode" in self.include and not glm.distribution.has_additive_errors
        return self.interval == "prediction" or self.counts is not None or mode_depends

    def check(self, model: Model) -> None:
        """Refuses what this model cannot give."""
        predictor = model.predictor
        if self.threshold is not None and not (predictor.has_probabilities and predictor.classes == 2):
            raise inapplicable("threshold", "needs a model that gives probabilities of two classes")
        if self.counts is not None and not (
            predictor.glm and isinstance(predictor.glm.distribution, CountDistribution)
        ):
            raise inapplicable("counts", "needs a model of counts")
        if self.interval == "prediction" and predictor.classes:
            raise inapplicable("interval", "needs to be `confidence` for a classifier, whose outcome is a label")
        if self.interval and predictor.classes > 2:
            raise inapplicable("interval", "needs a model with one output, not several classes")
        if "odds" in self.include and not predictor.has_probabilities:
            raise inapplicable("include", "needs a model that gives probabilities, for `odds`")
        if "contributions" in self.include and not predictor.has_coefficients:
            raise inapplicable("include", "needs a model that is linear in its terms, for `contributions`")
        if "reasons" in self.include and (score_coefficients(model) is None or model.encoding.has_parts):
            raise inapplicable("include", "needs a model with one score that is linear in its terms, for `reasons`")
        if self.points is not None and not scores_are_log_odds(predictor):
            raise inapplicable("points", "needs a logit model of two classes")
        if self.adverse_label(model) is None and self.adverse is not None:
            raise inapplicable("adverse", "needs `points` or `include=reasons`, and a model of two classes")
        if self.back_transform and LogarithmicTarget.of(model) is None:
            raise inapplicable("back_transform", "needs a target that is the logarithm of one column, such as log(y)")
        if self.back_transform and "mode" in self.include:
            raise inapplicable("back_transform", "cannot undo a `mode`, which a change of scale moves")

    def lacking(self, model: Model) -> str | None:
        """The average of the training rows that these options need, if the model has none."""
        return missing_average(model, reasons="reasons" in self.include, mean=self.back_transform == "mean")


@dataclass
class Prediction:
    """Each figure has its rows along the last axis, and is NaN or missing in those that are not `valid`.

    `values` are means, or classes. `probabilities` are (classes, rows) in the order of the labels, and `link` is
    (outputs, rows). `odds` are the event's or, of more than two classes, (classes, rows). `contributions` are (outputs,
    summands, rows), under `Model.contribution_names`, and `count_probabilities` are (counts, rows).
    """

    values: Floats | Categorical
    valid: Bools
    link: Floats
    probabilities: Floats | None
    invalid: InvalidRows
    extrapolated: Bools
    notices: list[Notice]
    lower: Floats | None = None
    upper: Floats | None = None
    odds: Floats | None = None
    mode: Floats | Categorical | None = None
    contributions: Floats | None = None
    count_probabilities: Floats | None = None
    points: Floats | None = None
    reasons: Reasons | None = None


PLAIN = PredictionOptions()


def predict(model: Model, data: NamedArrays | Frame, options: PredictionOptions = PLAIN) -> Prediction:
    """For example, `predict(model, {"x": …, "g": …}, PredictionOptions(interval="prediction"))`."""
    plan = PredictionPlan(Scorer(model), options)
    if not isinstance(data, Frame):
        needs = model.needs
        if (weights := model.recipe.roles.weights) is not None and weights in data:
            needs.add(weights, "number")
        if model.encoding.lags:
            needs.add_ordering(model.recipe.ordering.among(data.__contains__))
        data = frame_of(data, needs)
    return plan.run(data)


class PredictionPlan:
    """All of a prediction that does not depend on its rows. Making one refuses what the model cannot give.

    It is run for one row or for millions, any number of times, and threads may share it.
    """

    @np.errstate(all="ignore")
    def __init__(self, scorer: Scorer, options: PredictionOptions = PLAIN) -> None:
        model = scorer.model
        options.check(model)
        if figure := options.lacking(model):
            raise ConflictError("data_not_kept", f"The model has no {figure}. Refit it to get that.")
        self.scorer = scorer
        self.model = model
        self.options = options
        self._threshold = USUAL_THRESHOLD if options.threshold is None else options.threshold
        self._is_separated = model.is_separated
        self._overdispersion = _overdispersion(model, options)
        self._has_extras = bool(options.include) or options.counts is not None
        self._adverse_sign = options.adverse_sign(model)
        self._reasons = ReasonFinder(model, self._adverse_sign) if "reasons" in options.include else None
        self._no_interval = _why_no_interval(model, options) if options.interval else None
        self._logarithm = LogarithmicTarget.of(model) if options.back_transform else None
        self._of_scale = [] if options.back_transform else cautions.transformed_target(model)
        self._of_groups = None
        if model.segments and (self._has_extras or options.interval or options.points or options.back_transform):
            lenient = replace(options, on_invalid="null")
            self._of_groups = GroupFigures(model, lambda group: PredictionPlan(Scorer(group), lenient))

    @np.errstate(all="ignore")
    def run(self, frame: Frame) -> Prediction:
        model, options = self.model, self.options
        forecast = None
        notices: list[Notice] = []
        if model.encoding.lags:
            frame, forecast, notices = feed_back(self.scorer, frame)
        scores = self.scorer.score(frame, refuse_invalid=options.on_invalid == "error")
        values = scores.means if model.classes is None else scores.classes(self._threshold)
        extrapolated, outside = cautions.extrapolated(scores)
        separated = cautions.separated(model, scores.design, scores.valid) if self._is_separated else ()
        notices += (*scores.notices, *outside, *separated, *self._overdispersion)
        prediction = Prediction(
            values, scores.valid, scores.values, scores.probabilities, scores.invalid, extrapolated, notices
        )
        if self._of_groups:
            if options.needs_weights(model):
                _precisions(scores, "a figure of the target's spread", notices)  # which refuses rows by their numbers
            notices += self._of_scale
            self._of_groups.add_to(prediction, frame, forecast)
            return prediction
        if self._has_extras:
            _add_extras(prediction, scores, options)
        if self._reasons:
            prediction.reasons = self._reasons.find(scores)
        if options.points is not None:
            prediction.points = options.points.points(self._adverse_sign * model.predictor.eta(scores.values))
        if self._no_interval:
            notices.append(Notice("interval_unavailable", self._no_interval))
            prediction.lower, prediction.upper = np.full((2, frame.rows), np.nan)
        elif options.interval:
            ends = _interval(scores, options, notices)
            prediction.lower, prediction.upper = ends if forecast is None else np.where(forecast, np.nan, ends)
        if self._logarithm:
            _undo_logarithm(prediction, scores, options, self._logarithm)
        notices += self._of_scale
        return prediction


def _undo_logarithm(
    prediction: Prediction, scores: Scores, options: PredictionOptions, target: LogarithmicTarget
) -> None:
    """A confidence interval moves with the figure that it is about. A new target's interval needs no smearing."""
    model = scores.model
    smearing: Floats | float = (model.estimate.smearing if options.back_transform == "mean" else None) or 1.0
    if options.back_transform == "mean" and (variances := model.estimate.level_variances) is not None:
        # What is not known of a level's effect raises the mean just as the noise does.
        smearing = smearing * np.exp(target.rate**2 * (model.levels_of(scores.design.frame) @ variances) / 2)
    prediction.values = target.undo(scores.means, smearing)
    if overflows := np.count_nonzero(np.isinf(prediction.values)):
        message = f"{overflows} row(s) got null, as their predictions overflow once the logarithm is undone."
        prediction.notices.append(RowCountNotice("out_of_range", message))
    if prediction.lower is not None and prediction.upper is not None:
        factor = smearing if options.interval == "confidence" else 1.0
        prediction.lower, prediction.upper = target.undo_interval((prediction.lower, prediction.upper), factor)


def _add_extras(prediction: Prediction, scores: Scores, options: PredictionOptions) -> None:
    model = scores.model
    glm = model.predictor.glm
    if "odds" in options.include and model.classes is not None and (shares := scores.probabilities) is not None:
        event = model.classes.positive
        prediction.odds = shares / (1 - shares) if event is None else shares[event] / shares[1 - event]
    if "mode" in options.include:
        if glm is None or model.classes is not None:
            prediction.mode = scores.classes(USUAL_THRESHOLD)
        elif model.recipe.fitted_quantile not in (None, 0.5):
            prediction.mode = np.full_like(scores.means, np.nan)
        elif glm.distribution.has_additive_errors:
            prediction.mode = glm.distribution.mode(scores.means, model.estimate.dispersion)
        else:
            dispersion = model.estimate.dispersion / _precisions(scores, "a mode", prediction.notices)
            prediction.mode = glm.distribution.mode(scores.means, dispersion)
    if "contributions" in options.include:
        prediction.contributions = _contributions(scores)
    if options.counts is not None and glm is not None and isinstance(glm.distribution, CountDistribution):
        counts = np.array(options.counts, dtype=float)[:, None]
        dispersion = model.estimate.dispersion / _precisions(scores, "a count's probability", prediction.notices)
        prediction.count_probabilities = glm.distribution.probability(counts, scores.means, dispersion)
        if np.isnan(prediction.count_probabilities[:, scores.valid]).any():
            message = (
                "The counts have no probabilities, as this model does not know their spread. A quasi-Poisson with a "
                "penalty has no dispersion, and imported coefficients need their `theta`."
            )
            prediction.notices.append(Notice("counts_unavailable", message))


def _contributions(scores: Scores) -> Floats:
    values = scores.model.coefficients[:, :, None] * scores.design.matrix(slice(None)).to_dense()
    summands = scores.model.encoding.summands
    if len(summands) < values.shape[1]:
        values = np.add.reduceat(values, [columns.start for _, columns in summands], axis=1)
    beside = [effect.evaluate(scores.design.frame) for effect in scores.model.encoding.effects]
    if (absorbed := scores.model.estimate.absorbed) is not None:
        beside += list(absorbed.by_effect(scores.design))
    beside += [] if scores.offset is None else [scores.offset]
    if beside:
        values = np.concatenate([values, np.broadcast_to(beside, (len(values), *np.shape(beside)))], axis=1)
    return np.where(scores.valid, values, np.nan)


def _why_no_interval(model: Model, options: PredictionOptions) -> str | None:
    if model.predictor.glm is None or model.estimate.factor is None:
        return (
            "There are no intervals, as this model has no valid covariance. A penalty, separation, bare imported "
            "coefficients and the families without standard errors leave none."
        )
    if reason := why_no_errors(model):
        return reason
    if options.interval == "prediction" and model.recipe.fitted_quantile is not None:
        return (
            "A model of one quantile does not know how far targets spread, so it has only `confidence` intervals. "
            "For a range of 95%, fit the quantiles 0.025 and 0.975."
        )
    return None


def _interval(scores: Scores, options: PredictionOptions, notices: list[Notice]) -> Interval:
    model = scores.model
    glm = model.predictor.glm
    assert glm is not None
    errors = intervals.link_errors(scores, options.confidence)
    if model.estimate.lone_directions is not None and (count := int((np.isnan(errors) & scores.valid).sum())):
        message = f"{count} row(s) have no interval, as they rest on a training row that decided its own fit."
        notices.append(RowCountNotice("interval_unavailable", message))
    if options.interval == "confidence":
        return intervals.confidence_interval(scores, glm, errors, options.confidence)
    weights = _precisions(scores, "a prediction interval", notices)
    lower, upper = intervals.prediction_interval(scores, glm, errors, options.confidence, weights)
    return np.where(np.isnan(errors), np.nan, lower), np.where(np.isnan(errors), np.nan, upper)


def _precisions(scores: Scores, figure: str, notices: list[Notice]) -> Floats | float:
    """The rows' weights, as far as they narrow the distribution that a `figure` comes from."""
    frame = scores.design.frame
    name = scores.model.recipe.roles.weights
    if name is None or not scores.model.has_precision_weights:
        return 1.0
    if name in frame.numbers:
        weights = frame.numbers[name]
        refuse([out_of_bounds(frame, name, ~(weights > 0), f"{figure} needs a weight above 0")], scores.valid)
        return weights
    message = f"The fit was weighted, and these rows have no column {quoted(name)}, so each has a weight of 1."
    if (notice := Notice("weights_assumed", message)) not in notices:
        notices.append(notice)
    return 1.0


def _overdispersion(model: Model, options: PredictionOptions) -> list[Notice]:
    """A robust covariance mends the interval of a mean, but not that of a count."""
    figures = []
    is_mended = options.interval == "confidence" and model.recipe.covariance.is_robust
    if options.interval and model.estimate.factor is not None and not is_mended:
        figures.append("intervals")
    if options.counts:
        figures.append("count probabilities")
    return cautions.overdispersed(model, " and ".join(figures)) if figures else []
