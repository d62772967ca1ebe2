"""Kinds of chart that several reports use. Each takes plain arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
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


def binned_means(axes: Axes, x: Array, y: Array) -> None:
    """The mean of `y` in equal-sized groups along `x`, over all rows, not just those drawn."""
    edges = np.quantile(x[:: len(x) // 50_000 + 1], np.linspace(0, 1, int(np.clip(len(x) // 30, 3, 15)) + 1)[1:-1])
    groups = np.searchsorted(np.unique(edges), x)
    counts = np.bincount(groups)
    across, up = (np.bincount(groups, values)[counts > 0] / counts[counts > 0] for values in (x, y))
    axes.plot(across, up, color=ORANGE, linewidth=1.5)


def log_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")  # the default labels are maths, which is turned off
    axes.minorticks_off()
