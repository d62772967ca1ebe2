"""Plots of what a model says: its coefficients, its curve or boundary, and how well it classifies."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np

from betaline.engine.data.frame import Frame, Input
from betaline.engine.diagnostics.evaluation import Evaluation
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.fitting.options import CONFIDENCE
from betaline.engine.formula.syntax import source_of
from betaline.engine.models import intervals
from betaline.engine.models.model import Model
from betaline.engine.models.scoring import Scores, score
from betaline.engine.models.withheld import stated_coefficients, why_no_confidence
from betaline.engine.numerics.arrays import Floats
from betaline.engine.predictors import Predictor
from betaline.reports import charts, model_notes
from betaline.reports.canvas import BLUE, GREY, HEIGHT, ORANGE, PALETTE, WIDTH, Chart, Plot
from betaline.reports.formats import figure, level
from betaline.reports.names import labels

_MOST_COEFFICIENTS = 30
_MOST_CLASSES = 20
_LETTERS_IN_A_ROW = 42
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
    table = stated_coefficients(model)
    first = int(model.encoding.intercept)
    deviations = model.estimate.deviations
    scales = np.ones(model.encoding.width) if deviations is None else deviations / model.estimate.target_deviation
    middle, low, high = (
        (values * scales)[:, first:].ravel() for values in (table.estimate, table.ci_low, table.ci_high)
    )
    classes = model.row_classes if model.outputs > 1 else None
    terms = model.encoding.names[first:]
    defined = np.flatnonzero(np.isfinite(middle))
    shown = np.sort(defined[np.argsort(-np.abs(middle[defined]))[:_MOST_COEFFICIENTS]])
    if not model.predictor.has_coefficients or not len(shown):
        return None

    def draw(axes: Plot) -> None:
        names = [terms[at] for at in shown % len(terms)]
        if classes:  # each half keeps its own distinguishing part
            room = charts.room_for_row_names(axes) // 2 - 1
            of_classes = labels([classes[at] for at in shown // len(terms)], room)
            of_terms = labels(names, 2 * room - max(map(len, of_classes)))
            names = [f"{row}: {term}" for row, term in zip(of_classes, of_terms, strict=True)]
        charts.intervals(axes, names, middle[shown], low[shown], high[shown], reference=0)
        unit = _units_of_scores(model.predictor)
        meaning = "estimate" if deviations is None else f"standardized: {unit} per deviation of the term"
        axes.set_xlabel(fill(meaning, axes.letters_across * 3 // 5))

    caption = f"With {level(confidence)} intervals." if np.isfinite(low).any() else "This fit has no intervals."
    cut = charts.cut_note(len(shown), len(defined), "largest")
    return Chart("Coefficients", caption, draw, charts.intervals_size(len(shown) + 1), cut)


def penalty_plot(model: Model) -> Chart | None:
    curve = model.estimate.curve
    if curve is None or not (curve.penalties > 0).all():
        return None

    def draw(axes: Plot) -> None:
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

    has_band = model.estimate.factor is not None and why_no_confidence(model) is None

    def draw(axes: Plot) -> None:
        grid = np.linspace(x.min(), x.max(), 2 * _GRID)
        scores = _score_grid(model, {name: grid})
        shares = scores.probabilities
        classes = model.classes
        middle = scores.means if shares is None or classes is None else shares[classes.positive]
        low = high = middle
        if has_band:
            errors = intervals.link_errors(scores, model.recipe.options[CONFIDENCE])
            low, high = intervals.confidence_interval(scores, sample.glm, errors, model.recipe.options[CONFIDENCE])
        charts.scatter(axes, x, y)
        charts.band(axes, grid, middle, low, high, ORANGE)
        charts.name_axes(axes, name, f"P({classes.labels[classes.positive or 0]})" if classes else target)

    predicted = sample.glm.distribution.quantity if exposure else model_notes.predicted(model)
    caption = f"The fitted {'probability' if model.classes else predicted}"
    caption += ", with its confidence band." if has_band else "."
    return Chart("The fit", caption + (f" It and each point are per unit of {exposure}." if exposure else ""), draw)


def boundary_plot(sample: Sample, threshold: float) -> Chart | None:
    model = sample.model
    inputs = _numeric_inputs(sample, 2)
    classes = model.classes
    if classes is None or not inputs or model.recipe.roles.offsets or len(classes.labels) > len(PALETTE):
        return None
    x, y = (sample.source.used(sample.frame.numbers[column.name]) for column in inputs)
    if not (np.ptp(x) > 0 and np.ptp(y) > 0):  # a row with a missing value has no place either
        return None
    has_threshold = classes.positive is not None and model.predictor.has_probabilities

    def draw(axes: Plot) -> None:
        across, up = np.meshgrid(np.linspace(x.min(), x.max(), _GRID), np.linspace(y.min(), y.max(), _GRID))
        scores = _score_grid(model, {inputs[0].name: across.ravel(), inputs[1].name: up.ravel()})
        shares = scores.probabilities
        if shares is None:
            shares = np.eye(len(classes.labels))[scores.classes(0.5).codes].T
        shade = shares.max(axis=0) if classes.positive is None else shares[classes.positive]
        greys = "Greys_r" if classes.positive is None else "Greys"
        filled = axes.contourf(across, up, shade.reshape(across.shape), np.linspace(0, 1, 11), cmap=greys, alpha=0.4)
        names = labels(classes.labels, 24)
        shaded = "likeliest class" if classes.positive is None else names[classes.positive]
        axes.figure.colorbar(filled, label=f"P({shaded})")
        actual = np.array(classes.order)[sample.y.round().astype(int)]
        for at, name in enumerate(names):
            lead = shade - threshold if has_threshold else shares[at] - np.delete(shares, at, axis=0).max(axis=0)
            axes.contour(across, up, lead.reshape(across.shape), [0], colors="black", linewidths=1.2)
            charts.scatter(axes, x[actual == at], y[actual == at], PALETTE[at], name, 1200 // len(classes.labels))
        charts.legend_below(axes)
        axes.grid(visible=False)
        charts.name_axes(axes, inputs[0].name, inputs[1].name)

    cut_at = f" at the threshold {threshold}" if has_threshold else ""
    caption = f"The line divides the predicted classes{cut_at}, over contours of probability."
    return Chart("Decision boundary", caption, draw)


def roc_plot(model: Model, evaluation: Evaluation) -> Chart | None:
    names = labels(model.classes.labels if model.classes else (), 28)

    def draw(axes: Plot) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
        for (at, curve), color in zip(evaluation.curves.items(), PALETTE, strict=False):
            alarms, hits = (rates[curve.outline(400)] for rates in curve.rates)
            axes.plot(alarms, hits, color=color, label=f"{names[at]}: AUC {figure(curve.auc)}")
        charts.legend_below(axes)
        charts.name_axes(axes, "false positive rate", "true positive rate")

    cut = charts.cut_note(len(PALETTE), len(evaluation.curves), "first classes")
    return Chart("ROC", "Nearer the top left is better.", draw, cut=cut) if evaluation.curves else None


def calibration_plot(evaluation: Evaluation) -> Chart | None:
    groups = evaluation.calibration
    if groups is None:
        return None

    def draw(axes: Plot) -> None:
        margins = 2 * np.sqrt(np.maximum(groups.predicted * (1 - groups.predicted), 0) / groups.effective_n)
        axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
        axes.errorbar(groups.predicted, groups.observed, margins, color=BLUE, marker="o", markersize=4, linewidth=1)
        charts.name_axes(axes, "predicted probability", "observed rate")

    of = "By tenths" if len(evaluation.curves) == 1 else "Of the likeliest class, by tenths"
    return Chart("Calibration", f"{of}, with two standard errors. They should straddle the diagonal.", draw)


def confusion_plot(model: Model, evaluation: Evaluation) -> Chart | None:
    counts = evaluation.counts
    classes = model.classes
    if counts is None or classes is None:
        return None
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    shares = np.nan_to_num(counts / counts.sum(axis=1, keepdims=True))[np.ix_(shown, shown)]
    texts = [[f"{count:,.0f}" if count > 99 else f"{count:.3g}" for count in row] for row in counts[shown][:, shown]]
    has_room = len(shown) * max(len(text) + 1 for row in texts for text in row) <= _LETTERS_IN_A_ROW
    names = labels([classes.labels[at] for at in shown], 16)

    def draw(axes: Plot) -> None:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        for (row, column), share in np.ndenumerate(shares if has_room else shares[:0]):
            color = "white" if share > 0.6 else "black"
            axes.text(column, row, texts[row][column], ha="center", va="center", color=color)
        charts.name_columns(axes, names, 24, share=0.6)
        charts.name_rows(axes, names)
        axes.grid(visible=False)
        charts.name_axes(axes, "predicted", "actual")

    cut = charts.cut_note(len(shown), len(counts), "commonest classes")
    cut += "" if has_room else " There is no room for the counts, which an evaluation gives."
    size = (WIDTH, max(HEIGHT, 1.8 + 0.18 * len(shown)))
    return Chart("Confusion matrix", "Shaded by each actual class's share.", draw, size, cut.strip())
