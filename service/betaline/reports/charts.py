"""Kinds of chart that several reports use. Each takes plain arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from betaline.reports.canvas import BLUE, GREY, ORANGE, label, thin

Array: TypeAlias = np.ndarray[Any, Any]

_MOST_POINTS = 1500
_VECTOR_POINTS = 250


def name_axes(axes: Axes, x: object, y: object) -> None:
    axes.set_xlabel(label(x, 50))
    axes.set_ylabel(label(y, 42))


def scatter(
    axes: Axes, x: Array, y: Array, color: str = BLUE, name: str | None = None, limit: int = _MOST_POINTS
) -> None:
    """Many points are sampled, keeping the extremes, and drawn as one bitmap so that the page stays small."""
    shown = thin(len(x), limit, x, y)
    many = len(shown) > _VECTOR_POINTS
    style: dict[str, Any] = {"markersize": 2.6 if many else 4, "alpha": 0.45 if many else 0.75, "markeredgewidth": 0}
    axes.plot(x[shown], y[shown], "o", color=color, rasterized=many, label=name, **style)


def band(
    axes: Axes, x: Array, middle: Array, low: Array, high: Array, color: str = BLUE, name: str | None = None
) -> None:
    shown = thin(len(x), 600, middle)
    axes.fill_between(x[shown], low[shown], high[shown], color=color, alpha=0.18, linewidth=0)
    axes.plot(x[shown], middle[shown], color=color, linewidth=1.2, marker="." if len(x) < 30 else None, label=name)
    if x.dtype.kind == "M":
        date_axis(axes)


def date_axis(axes: Axes) -> None:
    locator = AutoDateLocator(maxticks=8)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def intervals(axes: Axes, names: Sequence[object], middle: Array, low: Array, high: Array, reference: float) -> None:
    places = np.arange(len(names))
    axes.axvline(reference, color=GREY, linewidth=1)
    axes.hlines(places, low, high, color=BLUE, linewidth=1.6)
    axes.plot(middle, places, "o", color=BLUE, markersize=4.5)
    axes.set_yticks(places, [label(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)


def intervals_size(count: int) -> tuple[float, float]:
    return 9.4, 0.9 + 0.22 * count


def line_through(axes: Axes, x: Array, intercept: float, slope: float) -> None:
    ends = np.array([x.min(), x.max()]) if len(x) else x
    axes.plot(ends, intercept + slope * ends, color=ORANGE, linewidth=1.5)


def bins_along(x: Array, count: int) -> Array:
    """Each row's group, of about `count` equal-sized ones numbered from 0. Tied rows stay together."""
    edges = np.quantile(x[:: len(x) // 50_000 + 1], np.linspace(0, 1, count + 1)[1:-1])
    groups = np.searchsorted(np.unique(edges), x)
    return np.asarray(np.cumsum(np.bincount(groups) > 0)[groups] - 1)


def binned_means(axes: Axes, x: Array, y: Array) -> None:
    """The mean of `y` in equal-sized groups along `x`, over all rows, not just those drawn."""
    groups = bins_along(x, int(np.clip(len(x) // 30, 3, 15)))
    across, up = (np.bincount(groups, values) / np.bincount(groups) for values in (x, y))
    axes.plot(across, up, color=ORANGE, linewidth=1.5)


def boxes(axes: Axes, groups: Sequence[Array]) -> None:
    """At 0, 1, 2 and so on. Many outliers are sampled, keeping the extremes."""
    summaries = boxplot_stats(list(groups))
    for summary in summaries:
        outliers = summary["fliers"]
        summary["fliers"] = outliers[thin(len(outliers), 40, outliers)]
    points = {"markersize": 3.5, "markerfacecolor": BLUE, "markeredgewidth": 0, "alpha": 0.75}
    axes.bxp(summaries, range(len(groups)), medianprops={"color": ORANGE}, flierprops=points)


def number_points(axes: Axes, x: Array, y: Array, names: Sequence[object]) -> None:
    """Ring and label these points of a finished scatter. A label in another's way moves towards the middle."""
    axes.margins(0.08, 0.1)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    axes.plot(x, y, "o", markersize=6, markerfacecolor="none", markeredgecolor=ORANGE)
    width, height = 0.022 * max((len(str(name)) for name in names), default=0) + 0.01, 0.055  # shares of the axes
    taken: list[tuple[float, float]] = []
    for point, name in zip(zip(x.tolist(), y.tolist(), strict=True), names, strict=True):
        across, up = (point[0] - left) / (right - left), (point[1] - bottom) / (top - bottom) + height
        step = height if up < 0.5 else -height
        while any(abs(across - other) < width and abs(up - level) < 0.99 * height for other, level in taken):
            up += step
        taken.append((across, up))
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0}
        style: dict[str, Any] = {"fontsize": 8, "ha": "center", "va": "center", "arrowprops": line}
        axes.annotate(str(name), point, (across, up), textcoords="axes fraction", **style)


def legend_below(axes: Axes, columns: int) -> None:
    """Outside the axes, where it can cover nothing."""
    style = {"fontsize": 8, "markerscale": 1.6, "handlelength": 1.2, "columnspacing": 1.2}
    axes.figure.legend(loc="outside lower center", ncols=columns, **style)


def log_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")  # the default labels are maths, which is turned off
    axes.minorticks_off()
