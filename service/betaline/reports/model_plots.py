"""Plots of what a model says: its coefficients, its curve or boundary, and how well it classifies."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from betaline.engine.data.frame import Frame, Input
from betaline.engine.diagnostics.evaluation import Evaluation
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.fitting.options import CONFIDENCE
from betaline.engine.formula.syntax import source_of
from betaline.engine.models import intervals
from betaline.engine.models.coefficients import coefficient_table
from betaline.engine.models.model import Model
from betaline.engine.models.scoring import Scores, score
from betaline.engine.numerics.arrays import Floats
from betaline.engine.predictors import Predictor
from betaline.reports import charts, model_notes
from betaline.reports.canvas import BLUE, GREY, ORANGE, PALETTE, Chart, label

_MOST_COEFFICIENTS = 30
_GRID = 120


def _units_of_scores(predictor: Predictor) -> str:
    glm = predictor.glm
    if glm is None:
        return "log odds" if predictor.has_probabilities else "score"
    if glm.distribution.has_additive_errors:
        return "deviations of the target"
    return glm.link.scale(glm.distribution.quantity)


def coefficients_plot(model: Model) -> Chart | None:
    confidence = model.recipe.options[CONFIDENCE]
    table = coefficient_table(model.estimate, confidence)
    first = int(model.encoding.intercept)
    deviations = model.estimate.deviations
    scales = np.ones(model.encoding.width) if deviations is None else deviations / model.estimate.target_deviation
    middle, low, high = (
        (values * scales)[:, first:].ravel() for values in (table.estimate, table.ci_low, table.ci_high)
    )
    classes = model.row_classes if model.outputs > 1 else None
    names = [f"{row}: {name}" if classes else name for row in classes or [""] for name in model.encoding.names[first:]]
    defined = np.flatnonzero(np.isfinite(middle))
    shown = np.sort(defined[np.argsort(-np.abs(middle[defined]))[:_MOST_COEFFICIENTS]])
    if not model.predictor.has_coefficients or not len(shown):
        return None

    def draw(axes: Axes) -> None:
        charts.intervals(
            axes, [names[at] for at in shown.tolist()], middle[shown], low[shown], high[shown], reference=0
        )
        unit = _units_of_scores(model.predictor)
        axes.set_xlabel("estimate" if deviations is None else f"standardized: {unit} per deviation of the term")

    caption = f"With {confidence:.0%} intervals." if np.isfinite(low).any() else "This fit has no intervals."
    largest = f" The {len(shown)} largest are shown." if len(shown) < len(defined) else ""
    return Chart("Coefficients", caption + largest, draw, charts.intervals_size(len(shown)))


def penalty_plot(model: Model) -> Chart | None:
    curve = model.estimate.curve
    if curve is None or not (curve.penalties > 0).all():
        return None

    def draw(axes: Axes) -> None:
        middle = curve.deviances
        charts.band(axes, curve.penalties, middle, middle - curve.std_errors, middle + curve.std_errors)
        axes.axvline(model.estimate.penalty, color=ORANGE)
        charts.log_axis(axes)
        charts.name_axes(axes, "penalty", "held-out mean deviance")

    return Chart("Choice of penalty", "By cross-validation, with one standard error. The line marks the choice.", draw)


def _numeric_inputs(sample: Sample, count: int) -> list[Input]:
    """The predictors, if they are exactly this many plain numbers."""
    model = sample.model
    inputs = [column for column in model.encoding.inputs if column.name not in model.recipe.roles.offsets]
    plain = all(column.type == "number" and column.levels is None for column in inputs)
    if not plain or len(inputs) != count or model.encoding.history or model.encoding.offsets:
        return []
    return [] if any(np.isnan(sample.source.used(sample.frame.numbers[each.name])).all() for each in inputs) else inputs


def _score_grid(model: Model, columns: Mapping[str, Floats]) -> Scores:
    """At an exposure of 1 and no offset."""
    rows = len(next(iter(columns.values())))
    roles = model.recipe.roles
    neutral = {name: np.full(rows, float(name == roles.exposure)) for name in roles.offsets}
    return score(model, Frame(rows, {**neutral, **columns}), refuse_invalid=False)


def fit_plot(sample: Sample) -> Chart | None:
    model = sample.model
    inputs = _numeric_inputs(sample, 1)
    if not inputs or not sample.has_one_mean or model.recipe.roles.offset:
        return None
    name = inputs[0].name
    exposure = model.recipe.roles.exposure
    x = sample.source.used(sample.frame.numbers[name])
    y = sample.y / sample.source.used(sample.frame.numbers[exposure]) if exposure else sample.y
    has_value = ~np.isnan(x)
    x = x[has_value]
    y = y[has_value]
    target = source_of(model.encoding.specification.target) + (f" per {exposure}" if exposure else "")

    def draw(axes: Axes) -> None:
        grid = np.linspace(x.min(), x.max(), 2 * _GRID)
        scores = _score_grid(model, {name: grid})
        shares = scores.probabilities
        classes = model.classes
        middle = scores.means if shares is None or classes is None else shares[classes.positive]
        low = high = middle
        if model.estimate.factor is not None:
            errors = intervals.link_errors(scores, model.estimate.factor)
            low, high = intervals.confidence_interval(scores, sample.glm, errors, model.recipe.options[CONFIDENCE])
        charts.scatter(axes, x, y)
        charts.band(axes, grid, middle, low, high, ORANGE)
        charts.name_axes(axes, name, f"P({classes.labels[classes.positive or 0]})" if classes else target)

    predicted = sample.glm.distribution.quantity if exposure else model_notes.predicted(model)
    caption = f"The fitted {'probability' if model.classes else predicted}"
    caption += "." if model.estimate.factor is None else ", with its confidence band."
    return Chart("The fit", caption + (f" It and each point are per unit of {exposure}." if exposure else ""), draw)


def boundary_plot(sample: Sample) -> Chart | None:
    model = sample.model
    inputs = _numeric_inputs(sample, 2)
    classes = model.classes
    if classes is None or not inputs or model.recipe.roles.offsets or len(classes.labels) > len(PALETTE):
        return None
    x, y = (sample.source.used(sample.frame.numbers[column.name]) for column in inputs)
    if not (np.ptp(x) > 0 and np.ptp(y) > 0):  # a row with a missing value has no place either
        return None

    def draw(axes: Axes) -> None:
        across, up = np.meshgrid(np.linspace(x.min(), x.max(), _GRID), np.linspace(y.min(), y.max(), _GRID))
        scores = _score_grid(model, {inputs[0].name: across.ravel(), inputs[1].name: up.ravel()})
        shares = scores.probabilities
        if shares is None:
            shares = np.eye(len(classes.labels))[scores.classes(0.5).codes].T
        shade = shares.max(axis=0) if classes.positive is None else shares[classes.positive]
        greys = "Greys_r" if classes.positive is None else "Greys"
        filled = axes.contourf(across, up, shade.reshape(across.shape), np.linspace(0, 1, 11), cmap=greys, alpha=0.4)
        meaning = "P(likeliest class)" if classes.positive is None else f"P({label(classes.labels[classes.positive])})"
        axes.figure.colorbar(filled, label=meaning)
        actual = np.array(classes.order)[sample.y.round().astype(int)]
        for at, name in enumerate(classes.labels):
            lead = shares[at] - np.delete(shares, at, axis=0).max(axis=0)
            axes.contour(across, up, lead.reshape(across.shape), [0], colors="black", linewidths=1.2)
            charts.scatter(
                axes, x[actual == at], y[actual == at], PALETTE[at], label(name, 16), 1200 // len(classes.labels)
            )
        charts.legend_below(axes, 3)
        axes.grid(visible=False)
        charts.name_axes(axes, inputs[0].name, inputs[1].name)

    return Chart("Decision boundary", "The line divides the predicted classes, over contours of probability.", draw)


def roc_plot(model: Model, evaluation: Evaluation) -> Chart | None:
    labels = model.classes.labels if model.classes else ()

    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
        for (at, curve), color in zip(evaluation.curves.items(), PALETTE, strict=False):
            alarms, hits = (rates[curve.outline(400)] for rates in curve.rates)
            axes.plot(alarms, hits, color=color, label=f"{label(labels[at], 16)}: AUC {curve.auc:.3f}")
        charts.legend_below(axes, 2 if max(len(str(name)) for name in labels) > 6 else 3)
        charts.name_axes(axes, "false positive rate", "true positive rate")

    return Chart("ROC", "Nearer the top left is better.", draw) if evaluation.curves else None


def calibration_plot(evaluation: Evaluation) -> Chart | None:
    groups = evaluation.calibration
    if groups is None:
        return None

    def draw(axes: Axes) -> None:
        margins = 2 * np.sqrt(np.maximum(groups.predicted * (1 - groups.predicted), 0) / groups.effective_n)
        axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
        axes.errorbar(groups.predicted, groups.observed, margins, color=BLUE, marker="o", markersize=4, linewidth=1)
        charts.name_axes(axes, "predicted probability", "observed rate")

    of = "By tenths" if len(evaluation.curves) == 1 else "Of the likeliest class, by tenths"
    return Chart("Calibration", f"{of}, with two standard errors. They should straddle the diagonal.", draw)


def confusion_plot(model: Model, evaluation: Evaluation) -> Chart | None:
    counts = evaluation.counts
    classes = model.classes
    if counts is None or classes is None or len(counts) > 30:
        return None

    def draw(axes: Axes) -> None:
        shares = np.nan_to_num(counts / counts.sum(axis=1, keepdims=True))
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        for (row, column), count in np.ndenumerate(counts if len(counts) <= 12 else counts[:0]):
            color = "white" if shares[row, column] > 0.6 else "black"
            text = f"{count:,.0f}" if count > 99 else f"{count:.3g}"
            axes.text(column, row, text, ha="center", va="center", color=color, fontsize=8)
        names = [label(name, 12) for name in classes.labels]
        axes.set_xticks(range(len(names)), names, rotation=60 * (sum(map(len, names)) > 40))
        axes.set_yticks(range(len(names)), names)
        axes.grid(visible=False)
        charts.name_axes(axes, "predicted", "actual")

    return Chart("Confusion matrix", "Shaded by each actual class's share.", draw)
