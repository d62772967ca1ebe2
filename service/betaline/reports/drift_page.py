"""Drift as a page: the index of each variable, and its two distributions side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from betaline.engine.diagnostics.drift import Drift, Shift
from betaline.reports import charts
from betaline.reports.canvas import BLUE, GREY, Chart, label
from betaline.reports.page import Section, render_page, warnings_section

_PLOTTED_INPUTS = 24
_PLOTTED_BANDS = 14
_LISTED_INPUTS = 300


def drift_page(drift: Drift, document: Mapping[str, Any]) -> str:
    """`document` is what the route answers in JSON."""
    *inputs, prediction = drift.shifts
    inputs.sort(key=lambda shift: -shift.psi)
    rows = sorted(document["drift"].records(), key=lambda row: -row["psi"])
    facts = {
        "status": document["status"],
        "rows": document["rows"]["used"],
        "rows filtered": document["rows"].get("filtered") or None,
        "baseline": f"{document['baseline']} rows",
        "baseline rows": document["baseline_rows"],
    }
    cut = f" Of {len(inputs)} inputs, the first {_PLOTTED_INPUTS} are drawn." if len(inputs) > _PLOTTED_INPUTS else ""
    sections = [
        Section("Summary", _verdict(inputs, prediction), facts=facts, rows=rows[:_LISTED_INPUTS]),
        *warnings_section(document["warnings"]),
        Section(
            "Distributions",
            f"The prediction, and then the inputs that moved most.{cut}",
            charts=[_side_by_side(shift) for shift in [prediction, *inputs[:_PLOTTED_INPUTS]]],
        ),
        Section("Conventions", rows=[{"figure": name, "how": how} for name, how in document["conventions"].items()]),
    ]
    return render_page("Drift", document["model"], sections)


def _verdict(inputs: list[Shift], prediction: Shift) -> str:
    state = {"stable": "is stable", "shifting": "is shifting", "shifted": "has shifted"}[prediction.status]
    moved = sum(shift.status != "stable" for shift in inputs)
    return f"The prediction {state}. Inputs that are shifting or have shifted: {moved} of {len(inputs)}."


def _side_by_side(shift: Shift) -> Chart:
    filled = shift.filled
    shown = np.sort(filled[np.argsort(-shift.contributions[filled], kind="stable")[:_PLOTTED_BANDS]])

    def draw(axes: Axes) -> None:
        places = np.arange(len(shown))
        axes.barh(places - 0.2, shift.baseline_shares[shown], 0.4, color=GREY, label="baseline")
        axes.barh(places + 0.2, shift.shares[shown], 0.4, color=BLUE, label="now")
        axes.set_yticks(places, [label(name, 26) for name in shift.names_of(shown)])
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set_xlabel("share of the rows")
        charts.legend_below(axes, 2)

    cut = f" These are the {len(shown)} of {len(filled)} bands that moved most." if len(shown) < len(filled) else ""
    return Chart(label(shift.name, 100), f"PSI {shift.psi:.3f}: {shift.status}.{cut}", draw)
