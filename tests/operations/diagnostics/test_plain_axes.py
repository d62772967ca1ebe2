"""A plain chart's own axes, against those that matplotlib draws."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from betaline.reports.charts import log_axis
from betaline.reports.plain_axes import draw_plainly

CHARTS = {
    "numbers": lambda axes: axes.plot([-3, 1600], [0.001, 0.02]),
    "logarithms": lambda axes: (axes.plot([0.01, 50], [1, 2]), log_axis(axes)),
    "rows": lambda axes: (axes.set_yticks([0, 1], ["a rather long name", "b"]), axes.set_ylim(1.5, -0.5)),
}


def plot(draw):
    axes = Figure(figsize=(4.6, 3.2)).subplots()
    axes.set(xlabel="two\nlines", ylabel="up")
    draw(axes)
    return axes


@pytest.mark.parametrize("kind", CHARTS)
def test_each_label_stands_where_matplotlib_would_put_it(kind):
    ours, theirs = plot(CHARTS[kind]), plot(CHARTS[kind])
    assert draw_plainly(ours)
    theirs.set_position(ours.get_position())
    theirs.figure.draw_without_rendering()
    expected = []
    for axis in (theirs.xaxis, theirs.yaxis):
        low, high = sorted(axis.get_view_interval())
        expected += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high] + [axis.label]
    assert [text.get_text() for text in ours.texts] == [text.get_text() for text in expected]
    for text, reference in zip(ours.texts, expected, strict=True):
        assert np.allclose(text.get_window_extent(), reference.get_window_extent(), atol=4)


@pytest.mark.parametrize(
    "draw",
    [lambda axes: axes.plot([1e9, 2e9]), lambda axes: axes.set_xticks([0], ["turned"], rotation=45)],
    ids=["a shared power of ten", "turned labels"],
)
def test_other_charts_are_left_to_matplotlib(draw):
    axes = plot(draw)
    assert not draw_plainly(axes)
    assert axes.xaxis.get_visible()
    assert not axes.texts
