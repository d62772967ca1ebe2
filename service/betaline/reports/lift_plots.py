"""Actual against expected: by tenths, along the Lorenz curve, and by a column."""

from collections.abc import Mapping

import numpy as np

from betaline.engine.diagnostics.lift import Groups, Lift, Totals
from betaline.reports import charts
from betaline.reports.canvas import BLUE, FULL_WIDTH, GREY, ORANGE, PALETTE, Chart, Plot

_PLOTTED_GROUPS = 30


def lift_plot(lift: Lift | None, title: str = "Lift") -> Chart | None:
    if lift is None or not np.isfinite(lift.tenths.expected).all():
        return None

    def draw(axes: Plot) -> None:
        tenths = lift.tenths
        places = np.arange(1, len(tenths.n) + 1)
        _actual_and_expected(axes, places, tenths, joined=True)
        axes.set_xticks(places)
        charts.name_axes(axes, "group, from the highest prediction down", "mean of the target")

    return Chart(title, "By tenths. The bars should fall steeply, and the points follow them.", draw)


def lorenz_plot(lifts: Mapping[str, Lift | None]) -> Chart | None:
    """A curve for each name."""
    curves = {name: lift.curve for name, lift in lifts.items() if lift and lift.curve is not None}

    def draw(axes: Plot) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
        for (name, curve), color in zip(curves.items(), PALETTE, strict=False):
            axes.plot(*curve, color=color, label=name)
        if len(curves) > 1:
            charts.legend_below(axes)
        charts.name_axes(axes, "share of the weight, highest prediction first", "share of the actual total")

    caption = "The ordered Lorenz curve. The further above the diagonal, the better the ranking."
    return Chart("Cumulative gains", caption, draw) if curves else None


def groups_plot(groups: Groups | None) -> Chart | None:
    if groups is None:
        return None
    totals = groups.totals
    shown = np.sort(np.argsort(-totals.weight, kind="stable")[:_PLOTTED_GROUPS])
    all_names = groups.names
    names = ["(missing)" if all_names[at] is None else all_names[at] for at in shown]

    def draw(axes: Plot) -> None:
        places = np.arange(len(shown))
        largest = Totals(totals.n[shown], totals.weight[shown], totals.actual[shown], totals.expected[shown])
        _actual_and_expected(axes, places, largest, joined=False)
        charts.name_columns(axes, names, 18)
        charts.name_axes(axes, groups.column, "mean of the target")

    cut = charts.cut_note(len(shown), len(all_names), "largest groups")
    title = f"Actual against expected, by {groups.column}"
    return Chart(title, "A point should top each bar.", draw, (FULL_WIDTH, 3.8), cut)


def _actual_and_expected(axes: Plot, places: charts.Array, totals: Totals, *, joined: bool) -> None:
    axes.bar(places, totals.actual / totals.weight, color=BLUE, alpha=0.75, label="actual")
    axes.plot(places, totals.expected / totals.weight, "o-" if joined else "o", color=ORANGE, label="expected")
    axes.grid(axis="x", visible=False)
    charts.legend_below(axes)
