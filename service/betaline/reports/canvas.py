"""Draw a chart to SVG or PNG. Whatever a caller's text holds, it is drawn as text."""

import io
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from betaline.terminal import printable

BLUE = "#1f5fa8"
ORANGE = "#d9730d"
GREY = "#8a9099"
RED = "#b3261e"
PALETTE = (BLUE, ORANGE, "#2e8b57", "#8e44ad", RED, "#0e9aa7", "#8c6d31", "#d65db1", "#555b66", "#9aa800")

matplotlib.rcParams.update(
    {
        "text.parse_math": False,
        "svg.fonttype": "none",  # the browser draws the letters, so every script shows
        "svg.hashsalt": "betaline",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e8eaed",
        "legend.framealpha": 0.85,
        "legend.edgecolor": "none",
    }
)

_drawing = threading.Lock()  # matplotlib's font cache is shared and not thread-safe


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (4.6, 3.2)

    @property
    def wide(self) -> bool:
        return self.size[0] > 6

    def render(self, image_format: Literal["svg", "png"], *, titled: bool = False) -> bytes:
        file = io.BytesIO()
        with _drawing, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            figure = Figure(figsize=self.size, layout="constrained")
            axes = figure.subplots()
            self.draw(axes)
            if titled:
                axes.set_title(label(self.title, 60))
            metadata = dict.fromkeys(("Date", "Creator", "Format", "Type")) if image_format == "svg" else None
            figure.savefig(file, format=image_format, dpi=150, metadata=metadata)
        return file.getvalue()


def label(value: object, limit: int = 36) -> str:
    text = printable(value)
    text = text if len(text) <= limit else f"{text[: limit - 1]}…"
    return f" {text}" if text.startswith("_") else text  # a legend hides labels that start so


def thin(count: int, limit: int, *by: np.ndarray) -> np.ndarray:
    """Positions of at most about `limit` points: a seeded sample, and both extremes of each array in `by`."""
    if count <= limit:
        return np.arange(count)
    ends = max(limit // 40, 1)
    extremes = [np.argpartition(np.nan_to_num(sign * values), ends)[:ends] for values in by for sign in (1, -1)]
    sample = np.random.default_rng(0).choice(count, max(limit - ends * len(extremes), 1), replace=False)
    return np.unique(np.concatenate([sample, *extremes]))
