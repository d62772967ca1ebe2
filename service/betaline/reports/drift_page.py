"""Drift as a page: the index of each variable, and its two distributions side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from betaline.engine.diagnostics.drift import PREDICTION, Drift, Shift
from betaline.reports import charts
from betaline.reports.canvas import BLUE, GREY, Chart, Plot
from betaline.reports.formats import figure, share_cell
from betaline.reports.page import (
    PageTable,
    Section,
    conventions_section,
    render_page,
    warnings_section,
)
from betaline.reports.words import rows_in_words

_PLOTTED_INPUTS = 24
_PLOTTED_BANDS = 14
_LISTED_INPUTS = 300
_HEADINGS = {
    "name": "Variable",
    "missing_share": "Missing now",
    "unseen_share": "Not seen before",
    "baseline_missing_share": "Missing in the baseline",
}


def drift_page(drift: Drift, document: Mapping[str, Any], rows_name: str, baseline_name: str) -> str:
    """`document` is what the route answers in JSON."""
    inputs = list(drift.shifts)
    predictions = [inputs.pop()] if inputs[-1].name == PREDICTION else []
    inputs.sort(key=lambda shift: -shift.psi)
    rows = sorted(document["drift"].records(), key=lambda row: -row["psi"])
    shown = [row | {key: share_cell(row[key]) for key in row if key.endswith("_share")} for row in rows]
    table = PageTable.first(_LISTED_INPUTS, rows_in_words(shown, **_HEADINGS), "The largest index comes first.")
    facts = {
        "Status": document["status"],
        "Rows": document["rows"]["used"],
        "Rows filtered": document["rows"].get("filtered") or None,
        "Baseline": baseline_name,
        "Baseline rows": document["baseline_rows"],
    }
    cut = charts.cut_note(_PLOTTED_INPUTS, len(inputs), "first inputs")
    sections = [
        Section("Summary", _verdict(inputs, predictions), facts=facts, tables=[table]),
        *warnings_section(document["warnings"]),
        Section(
            "Distributions",
            f"{'The prediction, and then the' if predictions else 'The'} inputs that moved most. {cut}",
            charts=[_side_by_side(shift) for shift in [*predictions, *inputs[:_PLOTTED_INPUTS]]],
        ),
        conventions_section(document["conventions"]),
    ]
    return render_page("Drift", document["model"], sections, rows_name)


def _verdict(inputs: list[Shift], predictions: list[Shift]) -> str:
    states = {"stable": "is stable", "shifting": "is shifting", "shifted": "has shifted"}
    verdict = "".join(f"The prediction {states[each.status]}. " for each in predictions)
    moved = sum(shift.status != "stable" for shift in inputs)
    return f"{verdict}Inputs that are shifting or have shifted: {moved} of {len(inputs)}."


def _side_by_side(shift: Shift) -> Chart:
    filled = shift.filled
    shown = np.sort(filled[np.argsort(-shift.contributions[filled], kind="stable")[:_PLOTTED_BANDS]])

    def draw(axes: Plot) -> None:
        places = np.arange(len(shown))
        axes.barh(places - 0.2, shift.baseline_shares[shown], 0.4, color=GREY, label="baseline")
        axes.barh(places + 0.2, shift.shares[shown], 0.4, color=BLUE, label="now")
        charts.name_rows(axes, shift.names_of(shown))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="y", visible=False)
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set_xlabel("share of the rows")
        charts.legend_below(axes)

    cut = charts.cut_note(len(shown), len(filled), "bands that moved most")
    return Chart(shift.name, f"PSI {figure(shift.psi)}: {shift.status}.", draw, cut=cut)
