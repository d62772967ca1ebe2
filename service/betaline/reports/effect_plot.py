"""The plot of a model's average response along one input."""

from collections import Counter

import numpy as np

from betaline.engine.diagnostics.effects import EffectCurve, effect_curve, effect_inputs, response_count
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.fitting.options import CONFIDENCE
from betaline.engine.formula.syntax import columns_of
from betaline.engine.models.model import Model
from betaline.reports import charts
from betaline.reports.canvas import GREY, HEIGHT, PALETTE, WIDTH, Chart, Plot
from betaline.reports.conventions import response_name
from betaline.reports.formats import level
from betaline.reports.names import labels

_MOST_LEVELS = 30
_RUG_MARKS = 100


def effect_plot(sample: Sample, name: str) -> Chart | None:
    model = sample.model
    if name not in effect_inputs(model) or not 0 < response_count(model) <= len(PALETTE):
        return None
    confidence = model.recipe.options[CONFIDENCE]
    curve = effect_curve(sample, name, confidence)
    response = response_name(model) if response_count(model) == 1 else "probability"
    caption = f"The average prediction if every row had this {name}"
    caption += f", with its {level(confidence)} interval." if np.isfinite(curve.low).any() else "."

    def draw(axes: Plot) -> None:
        if isinstance(curve.points, list):
            _draw_levels(axes, model, curve)
            charts.name_axes(axes, f"average {response}", name)
        else:
            _draw_curve(axes, model, curve)
            _draw_rug(axes, sample.source.used(sample.frame.numbers[name]))
            charts.name_axes(axes, name, f"average {response}")
        if len(curve.responses) > 1:
            charts.legend_below(axes)

    title = f"Effect of {name}"
    if not isinstance(curve.points, list):
        return Chart(title, f"{caption} The marks are its percentiles.", draw)
    cut = charts.cut_note(_MOST_LEVELS, len(curve.points), "levels with the most extreme predictions")
    return Chart(title, caption, draw, (WIDTH, max(HEIGHT, 0.9 + 0.2 * min(len(curve.points), _MOST_LEVELS))), cut)


def curved_inputs(model: Model) -> list[str]:
    """The numbers that have several design columns of their own, whose coefficients are hard to read."""
    widths: Counter[str] = Counter()
    for term in model.encoding.terms:
        names = {column.name for part in term.parts for column in columns_of(part.variable)}
        if len(names) == 1:
            widths[names.pop()] += term.width
    return [column.name for column in model.encoding.inputs if column.levels is None and widths[column.name] > 1]


def _series_names(model: Model, curve: EffectCurve) -> list[str | None]:
    if model.classes is None or len(curve.responses) == 1:
        return [None]
    return [*labels(model.classes.labels, 24)]


def _draw_curve(axes: Plot, model: Model, curve: EffectCurve) -> None:
    for responses, color, name in zip(curve.responses, PALETTE, _series_names(model, curve), strict=False):
        charts.band(axes, np.asarray(curve.points), responses, curve.low, curve.high, color, name)


def _draw_rug(axes: Plot, values: charts.Array) -> None:
    marks = np.nanquantile(values, np.linspace(0, 1, _RUG_MARKS), method="nearest")
    axes.plot(marks, np.zeros(len(marks)), "|", color=GREY, markersize=10, transform=axes.get_xaxis_transform())


def _draw_levels(axes: Plot, model: Model, curve: EffectCurve) -> None:
    distances = np.abs(curve.responses[0] - np.median(curve.responses[0]))
    shown = np.sort(np.argsort(-distances, kind="stable")[:_MOST_LEVELS])
    places = np.arange(len(shown))
    axes.hlines(places, curve.low[shown], curve.high[shown], color=PALETTE[0], linewidth=1.6)
    for responses, color, name in zip(curve.responses, PALETTE, _series_names(model, curve), strict=False):
        axes.plot(responses[shown], places, "o", color=color, markersize=4.5, label=name)
    charts.name_rows(axes, [curve.points[at] for at in shown.tolist()])
