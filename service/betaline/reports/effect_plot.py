"""The plot of a model's average response along one input."""

from collections import Counter

import numpy as np

from betaline.engine.data.frame import level_name
from betaline.engine.diagnostics.effects import EffectCurve, effect_curve, effect_inputs, response_count
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.fitting.options import CONFIDENCE
from betaline.engine.formula.encoding import CodedTerm
from betaline.engine.formula.syntax import columns_of
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Ints
from betaline.reports import charts
from betaline.reports.canvas import GREY, HEIGHT, PALETTE, WIDTH, Chart, Plot
from betaline.reports.conventions import response_name
from betaline.reports.formats import level
from betaline.reports.names import labels

_MOST_LEVELS = 30
_MOST_GROUPS = 8
_RUG_MARKS = 100


def effect_plot(sample: Sample, name: str) -> Chart | None:
    model = sample.model
    if name not in effect_inputs(model) or not 0 < response_count(model) <= len(PALETTE):
        return None
    confidence = model.recipe.options[CONFIDENCE]
    if grouped := _grouped_plot(sample, name, confidence):
        return grouped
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
    """The numbers that have several design columns, alone or in an interaction, so that coefficients say little."""
    widths: Counter[str] = Counter()
    for term in model.encoding.terms:
        if len(names := _inputs_of(term)) == 1:
            widths[names.pop()] += term.width
        for part in term.parts:
            if len(names := {column.name for column in columns_of(part.variable)}) == 1 < len(part.names):
                widths[names.pop()] += len(part.names)
    return [column.name for column in model.encoding.inputs if column.levels is None and widths[column.name] > 1]


def _inputs_of(term: CodedTerm) -> set[str]:
    return {column.name for part in term.parts for column in columns_of(part.variable)}


def _grouped_plot(sample: Sample, name: str, confidence: float) -> Chart | None:
    """A curve for each group that a number interacts with. Their average could be flat although none of them is."""
    model = sample.model
    partners = {other for term in model.encoding.terms if name in (names := _inputs_of(term)) for other in names}
    by = [column.name for column in model.encoding.inputs if column.name in partners and column.levels is not None]
    if not by or name in by or name not in sample.frame.numbers or response_count(model) != 1:
        return None
    groups = _groups(sample, name, by)
    curves = {group: effect_curve(sample, name, confidence, rows) for group, rows in groups[:_MOST_GROUPS]}
    if not curves:
        return None

    def draw(axes: Plot) -> None:
        for curve, color, group in zip(curves.values(), PALETTE, labels(curves, 24), strict=False):
            points = np.arange(len(curve.points)) if isinstance(curve.points, list) else curve.points
            charts.band(axes, points, curve.responses[0], curve.low, curve.high, color, group)
        if isinstance(curve.points, list):
            charts.name_columns(axes, curve.points, 24)
        else:
            _draw_rug(axes, sample.source.used(sample.frame.numbers[name]))
        charts.name_axes(axes, name, f"average {response_name(model)}")
        charts.legend_below(axes)

    caption = f"For each group, the average prediction if all its rows had this {name}"
    has_band = any(np.isfinite(curve.low).any() for curve in curves.values())
    caption += f", with its {level(confidence)} interval." if has_band else "."
    cut = charts.cut_note(len(curves), len(groups), "largest groups")
    return Chart(f"Effect of {name} by {' and '.join(by)}", caption, draw, cut=cut)


def _groups(sample: Sample, name: str, by: list[str]) -> list[tuple[str, Ints]]:
    """Each combination of levels with its rows that have a value of `name`, the largest first."""
    used = sample.observations.positions
    used = used[~np.isnan(sample.frame.numbers[name][used])]
    columns = [sample.frame.categories[each] for each in by]
    keys = np.zeros(len(used), dtype=np.int64)
    for column in columns:
        keys = np.unique(keys * (len(column.labels) + 1) + column.codes[used] + 1, return_inverse=True)[1]
    members = np.split(used[np.argsort(keys, kind="stable")], np.cumsum(np.bincount(keys))[:-1])

    def named(row: int) -> str:
        return ", ".join(
            "missing" if each.codes[row] < 0 else level_name(each.labels[each.codes[row]]) for each in columns
        )

    return [(named(rows[0]), rows) for rows in sorted(members, key=len, reverse=True) if len(rows)]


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
