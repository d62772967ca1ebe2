"""Draw a chart to SVG or PNG. Whatever a caller's text holds, it is drawn as text."""

import io
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any, Literal, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from betaline.reports.names import label
from betaline.reports.plain_axes import draw_plainly

BLUE = "#1f5fa8"
ORANGE = "#d9730d"
GREY = "#8a9099"
RED = "#b3261e"
PALETTE = (BLUE, ORANGE, "#2e8b57", "#8e44ad", RED, "#0e9aa7", "#8c6d31", "#d65db1", "#555b66", "#9aa800")

WIDTH = 4.6
FULL_WIDTH = 9.4
HEIGHT = 3.2
_WIDEST_ON_PHONES = 6
_LETTERS_AN_INCH = 12.5

matplotlib.rcParams.update(
    {
        "text.parse_math": False,
        "svg.fonttype": "none",  # the browser draws the letters, so every script shows
        "svg.hashsalt": "betaline",
        "font.size": 9.5,  # over 10 px where a chart of the usual width fills a phone's screen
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


class Plot(Axes):
    """Axes that keep count of what is sampled on them, so that no chart can do so without saying it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._offered: Counter[str] = Counter()
        self._drawn: Counter[str] = Counter()

    @property
    def is_wide(self) -> bool:
        return self.figure.bbox.width > _WIDEST_ON_PHONES * self.figure.dpi

    @property
    def letters_across(self) -> int:
        """About how many letters fit in a line."""
        return int(self.figure.bbox.width / self.figure.dpi * _LETTERS_AN_INCH)

    def sample(self, noun: str, limit: int, *by: np.ndarray) -> np.ndarray:
        """Positions of at most about `limit` items: a seeded sample, and both extremes of each array in `by`."""
        count = len(by[0])
        shown = np.arange(count) if count <= limit else _sample(count, limit, by)
        self._offered[noun] += count
        self._drawn[noun] += len(shown)
        return shown

    @property
    def sampling(self) -> str:
        return " ".join(
            f"A sample of {self._drawn[noun]:,} of the {count:,} {noun} is drawn, with the extremes."
            for noun, count in self._offered.items()
            if self._drawn[noun] < count
        )


def _sample(count: int, limit: int, by: Sequence[np.ndarray]) -> np.ndarray:
    ends = max(limit // 40, 1)
    extremes = [np.argpartition(np.nan_to_num(sign * values), ends)[:ends] for values in by for sign in (1, -1)]
    sample = np.random.default_rng(0).choice(count, max(limit - ends * len(extremes), 1), replace=False)
    return np.unique(np.concatenate([sample, *extremes]))


@dataclass(frozen=True)
class Drawing:
    """`omitted` says, in sentences, what was cut or sampled."""

    content: bytes
    omitted: str


@dataclass(frozen=True)
class Chart:
    """`cut` is a sentence on what it leaves out. `size` is in inches."""

    title: str
    caption: str
    draw: Callable[[Plot], None]
    size: tuple[float, float] = (WIDTH, HEIGHT)
    cut: str = ""

    @property
    def wide(self) -> bool:
        return self.size[0] > _WIDEST_ON_PHONES

    @property
    def narrowed(self) -> "Chart":
        """A narrower chart for a phone, where scaling a wide chart down would halve its letters."""
        return replace(self, size=(WIDTH, self.size[1]))

    def render(self, image_format: Literal["svg", "png"], *, titled: bool = False) -> Drawing:
        """A `titled` chart stands alone, so it says itself what it leaves out."""
        file = io.BytesIO()
        with _drawing, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            figure = Figure(figsize=self.size, layout="constrained")
            axes = cast(Plot, figure.add_subplot(axes_class=Plot))
            self.draw(axes)
            omitted = f"{self.cut} {axes.sampling}".strip()
            if titled:
                figure.suptitle(label(self.title, axes.letters_across * 4 // 5))
                axes.set_title(fill(omitted, axes.letters_across * 3 // 4), fontsize="small")
            # Left to itself, savefig would draw everything twice, the first time only to lay it out.
            if not draw_plainly(axes):
                ConstrainedLayoutEngine().execute(figure)
            figure.set_layout_engine(None)
            metadata = dict.fromkeys(("Date", "Creator", "Format", "Type")) if image_format == "svg" else None
            figure.savefig(file, format=image_format, dpi=150, metadata=metadata)
        return Drawing(file.getvalue(), omitted)
