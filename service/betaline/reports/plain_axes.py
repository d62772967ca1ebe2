"""Lay out and mark the axes of a plain chart, which is most of a report's time if it is left to matplotlib.

matplotlib still chooses and words the ticks. But it would make five artists for each one, and measure them all a dozen
times. Here each label is measured once, and an axis has one line for its marks and one for its grid.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, NullLocator
from matplotlib.transforms import offset_copy

# In points.
_EDGE = 4
_MARK = 3.5
_GAP = 3.5
_LINE_HEIGHT = 1.2  # in sizes of the font
_USUAL_STYLE = {"left", "right", "top", "bottom", "labelleft", "labelright", "labeltop", "labelbottom", "gridOn"}


@dataclass(frozen=True)
class _Ticks:
    """`places` are shares of the axis. `shared` is what all the labels leave out, such as 1e6."""

    places: list[float]
    labels: list[str]
    shared: str


def draw_plainly(axes: Axes) -> bool:
    """False, with nothing drawn, if the finished chart needs matplotlib's own layout."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    is_alone = len(figure.axes) == 1 and not (figure.texts or axes.get_title())
    if not (is_alone and axes.get_aspect() == "auto" and _is_usual(axes.xaxis) and _is_usual(axes.yaxis)):
        return False
    width, height = 72 * figure.get_size_inches()
    below = _MARK + _GAP + _height("0")
    legend_top = max((legend.get_window_extent().y1 * 72 / figure.dpi for legend in figure.legends), default=0)
    bottom = legend_top + _EDGE + _room(axes.get_xlabel()) + below
    if bottom > height / 2:
        return False
    top = height - _EDGE - _height("0") / 2

    def place(left: float, right: float) -> None:
        axes.set_position((left / width, bottom / height, (right - left) / width, (top - bottom) / height))
        axes.set_in_layout(True)

    # The number of ticks follows the length of an axis, and the length of the lower one follows the other's labels.
    place(0, width)
    up = _ticks(axes.yaxis)
    beside = _MARK + _GAP + max(map(_width, up.labels), default=0)
    left = _EDGE + _room(axes.get_ylabel()) + beside
    place(left, width - _EDGE)
    across = _ticks(axes.xaxis)
    halves = [(at, _width(label) / 2) for at, label in zip(across.places, across.labels, strict=True)]
    right = min([width - _EDGE, *(left + (width - _EDGE - half - left) / at for at, half in halves if at > 0)])
    place(left, right)
    is_cut = (
        any(left + at * (right - left) < half for at, half in halves)
        or _width(axes.get_xlabel()) > 2 * width - left - right
        or _width(axes.get_ylabel()) > 2 * height - top - bottom
        or any("\n" in label for label in across.labels)
        or any(figure.bbox.count_contains(text.get_window_extent().corners()) < 4 for text in axes.texts)
    )
    if is_cut or up.shared or across.shared:
        return False
    _draw_axis(axes, axes.xaxis, across, below)
    _draw_axis(axes, axes.yaxis, up, beside)
    return True


def _is_usual(axis: Axis) -> bool:
    if axis.get_tick_params().keys() - _USUAL_STYLE or not isinstance(axis.get_minor_locator(), NullLocator):
        return False
    is_turned = isinstance(axis.get_major_locator(), FixedLocator) and axis.majorTicks[0].label1.get_rotation()
    return axis.get_visible() and not is_turned


def _ticks(axis: Axis) -> _Ticks:
    values = np.asarray(axis.get_majorticklocs(), float)
    formatter = axis.get_major_formatter()
    labels = formatter.format_ticks(values.tolist())
    start, end = axis.get_transform().transform(axis.get_view_interval())
    places = (axis.get_transform().transform(values) - start) / (end - start)
    shown = np.flatnonzero((places > -1e-9) & (places < 1 + 1e-9))
    return _Ticks(places[shown].tolist(), [labels[at] for at in shown], formatter.get_offset())


def _draw_axis(axes: Axes, axis: Axis, ticks: _Ticks, depth: float) -> None:
    """In place of matplotlib's. `depth` is the room that its marks and labels take."""
    is_across = axis is axes.xaxis
    figure = axes.get_figure(root=True)

    def turned(along: Any, away: Any) -> tuple[Any, Any]:
        return (along, away) if is_across else (away, along)

    def line(along: Any, away: Any, **style: Any) -> None:
        axes.add_artist(Line2D(*turned(along, away), transform=axes.transAxes, clip_on=False, zorder=0.5, **style))

    def outside(points: float) -> Any:
        return offset_copy(axes.transAxes, figure, *turned(0, -points), units="points")

    count = len(ticks.places)
    if axis.get_tick_params().get("gridOn"):
        line(np.repeat(ticks.places, 3), [0, 1, np.nan] * count, color=rcParams["grid.color"], linewidth=0.8)
    mark = TICKDOWN if is_across else TICKLEFT
    line(ticks.places, [0] * count, linestyle="", marker=mark, markersize=_MARK, markeredgewidth=0.8, color="black")
    beyond_marks = outside(_MARK + _GAP)
    style: dict[str, Any] = {"ha": "center", "va": "top"} if is_across else {"ha": "right", "va": "center_baseline"}
    for place, label in zip(ticks.places, ticks.labels, strict=True):
        axes.text(*turned(place, 0), label, transform=beyond_marks, **style)
    style = {"va": "top"} if is_across else {"va": "bottom", "rotation": 90, "rotation_mode": "anchor"}
    axes.text(*turned(0.5, 0), axis.get_label_text(), transform=outside(depth + _GAP), ha="center", **style)
    axis.set_visible(False)


def _room(name: str) -> float:
    return _GAP + _height(name) if name else 0


def _height(text: str) -> float:
    return float(rcParams["font.size"] * (1 + _LINE_HEIGHT * text.count("\n")))


@lru_cache(1024)
def _width(text: str) -> float:
    font = FontProperties()
    return max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in text.split("\n"))
