"""Kinds of chart that several reports use. Each takes plain arrays."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.cbook import boxplot_stats
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from betaline.reports.canvas import BLUE, FULL_WIDTH, GREY, ORANGE, Plot
from betaline.reports.names import label, labels

Array: TypeAlias = np.ndarray[Any, Any]

_MOST_POINTS = 1500
_VECTOR_POINTS = 250


def name_axes(axes: Plot, x: object, y: object) -> None:
    axes.set_xlabel(label(x, 50))
    axes.set_ylabel(label(y, 36))


def scatter(
    axes: Plot, x: Array, y: Array, color: str = BLUE, name: str | None = None, limit: int = _MOST_POINTS
) -> None:
    """Many points are sampled, keeping the extremes, and drawn as one bitmap so that the page stays small."""
    shown = axes.sample("points", limit, x, y)
    many = len(shown) > _VECTOR_POINTS
    style: dict[str, Any] = {"markersize": 2.6 if many else 4, "alpha": 0.45 if many else 0.75, "markeredgewidth": 0}
    axes.plot(x[shown], y[shown], "o", color=color, rasterized=many, label=name, **style)


def band(
    axes: Plot, x: Array, middle: Array, low: Array, high: Array, color: str = BLUE, name: str | None = None
) -> None:
    shown = axes.sample("points of the lines", _MOST_POINTS, middle)
    axes.fill_between(x[shown], low[shown], high[shown], color=color, alpha=0.18, linewidth=0)
    axes.plot(x[shown], middle[shown], color=color, linewidth=1.2, marker="." if len(x) < 30 else None, label=name)
    if x.dtype.kind == "M":
        date_axis(axes)


def date_axis(axes: Plot) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def intervals(axes: Plot, names: Sequence[object], middle: Array, low: Array, high: Array, reference: float) -> None:
    places = np.arange(len(names))
    axes.axvline(reference, color=GREY, linewidth=1)
    axes.hlines(places, low, high, color=BLUE, linewidth=1.6)
    axes.plot(middle, places, "o", color=BLUE, markersize=4.5)
    name_rows(axes, names)


def name_rows(axes: Plot, names: Sequence[object]) -> None:
    """Label the rows at 0, 1, 2 and so on, from the top down."""
    axes.set_yticks(range(len(names)), labels(names, room_for_row_names(axes)))
    axes.set_ylim(len(names) - 0.5, -0.5)


def room_for_row_names(axes: Plot) -> int:
    return axes.letters_across * 2 // 5 + 2


def name_columns(axes: Plot, names: Sequence[object], limit: int, share: float = 0.8) -> None:
    """At 0, 1, 2 and so on, along this `share` of the chart's width. They are turned where they would touch."""
    texts = labels(names, limit)
    room = share * axes.letters_across / len(texts)
    if max(map(len, texts)) < room:
        axes.set_xticks(range(len(texts)), texts)
    elif room > 3:
        axes.set_xticks(range(len(texts)), texts, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(len(texts)), texts, rotation=90)


def cut_note(shown: int, total: int, which: str) -> str:
    """Nothing where all are shown. `which` completes "the 30 …", as in "largest coefficients"."""
    return f"Only the {shown:,} {which} are shown, of {total:,}." if shown < total else ""


def intervals_size(count: int) -> tuple[float, float]:
    return FULL_WIDTH, 0.9 + 0.22 * count


def line_through(axes: Plot, x: Array, intercept: float, slope: float) -> None:
    ends = np.array([x.min(), x.max()]) if len(x) else x
    axes.plot(ends, intercept + slope * ends, color=ORANGE, linewidth=1.5)


def bins_along(x: Array, count: int) -> Array:
    """Each row's group, of about `count` equal-sized ones numbered from 0. Tied rows stay together."""
    edges = np.quantile(x[:: len(x) // 50_000 + 1], np.linspace(0, 1, count + 1)[1:-1])
    groups = np.searchsorted(np.unique(edges), x)
    return np.asarray(np.cumsum(np.bincount(groups) > 0)[groups] - 1)


def binned_means(axes: Plot, x: Array, y: Array) -> None:
    """The mean of `y` in equal-sized groups along `x`, over all rows, not just those drawn."""
    groups = bins_along(x, int(np.clip(len(x) // 30, 3, 15)))
    across, up = (np.bincount(groups, values) / np.bincount(groups) for values in (x, y))
    axes.plot(across, up, color=ORANGE, linewidth=1.5)


def boxes(axes: Plot, groups: Sequence[Array]) -> None:
    """Draw box plots at 0, 1, 2 and so on. If outliers are many, a sample with the extremes is shown."""
    summaries = boxplot_stats(list(groups))
    for summary in summaries:
        outliers = summary["fliers"]
        summary["fliers"] = outliers[axes.sample("outliers", 40, outliers)]
    points = {"markersize": 3.5, "markerfacecolor": BLUE, "markeredgewidth": 0, "alpha": 0.75}
    axes.bxp(summaries, range(len(groups)), medianprops={"color": ORANGE}, flierprops=points)


def number_points(axes: Plot, x: Array, y: Array, names: Sequence[object]) -> None:
    """Ring and label these points of a finished scatter. A label in another's way moves towards the middle."""
    axes.margins(0.08, 0.1)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    axes.plot(x, y, "o", markersize=6, markerfacecolor="none", markeredgecolor=ORANGE)
    width, height = 0.026 * max((len(str(name)) for name in names), default=0) + 0.01, 0.065  # shares of the axes
    taken: list[tuple[float, float]] = []
    for point, name in zip(zip(x.tolist(), y.tolist(), strict=True), names, strict=True):
        across, up = (point[0] - left) / (right - left), (point[1] - bottom) / (top - bottom) + height
        step = height if up < 0.5 else -height
        while any(abs(across - other) < width and abs(up - level) < 0.99 * height for other, level in taken):
            up += step
        taken.append((across, up))
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0}
        style: dict[str, Any] = {"ha": "center", "va": "center", "arrowprops": line}
        axes.annotate(str(name), point, (across, up), textcoords="axes fraction", **style)


def legend_below(axes: Plot) -> None:
    """Outside the axes, where it can cover nothing, in as many columns as fit. Many rows make the chart taller."""
    names = axes.get_legend_handles_labels()[1]
    columns = max(axes.letters_across // (max(map(len, names), default=0) + 4), 1)
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_figheight(figure.get_figheight() + 0.2 * max(math.ceil(len(names) / columns) - 2, 0))
    style = {"markerscale": 1.6, "handlelength": 1.2, "handletextpad": 0.5, "columnspacing": 1.0}
    figure.legend(loc="outside lower center", ncols=columns, **style)


def log_axis(axes: Plot) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")  # the default labels are maths, which is turned off
    axes.minorticks_off()
