"""A recorded model's page: volume, drift, and actual against expected over time, by version."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from betaline.engine.diagnostics.drift import SHIFTING_FROM
from betaline.reports import charts
from betaline.reports.canvas import GREY, PALETTE, Chart, Plot
from betaline.reports.formats import counted
from betaline.reports.page import PageTable, Section, render_page, warnings_section
from betaline.reports.words import rows_in_words

_Periods = Sequence[Mapping[str, Any]]

_LISTED_PERIODS = 400
_PERIOD_DAYS = {"day": 1, "week": 7, "month": 30}
_HEADINGS = {"n": "Served", "with_outcome": "With an outcome", "ratio": "Actual ÷ expected", "pending": "Still to come"}
# For each figure: its chart's title, its caption, and the level that a line marks.
_FIGURES: dict[str, tuple[str, str, float | None]] = {
    "psi": ("Drift", "The PSI of the predictions against those for the training rows.", SHIFTING_FROM),
    "ratio": ("Actual against expected", "Above 1, more happened than was predicted.", 1),
    "auc": ("AUC", "The chance that an event was scored above a non-event.", None),
    "rmse": ("RMSE", "The root of the mean squared error.", None),
    "accuracy": ("Accuracy", "The share of the rows whose class was predicted.", None),
}


def performance_page(document: Mapping[str, Any]) -> str:
    """`document` is what the route answers in JSON."""
    periods = document["periods"].records()
    facts = {
        "Served": document["n"],
        "With an outcome": document["with_outcome"],
        "Outcomes still to come": document["pending"],
        "Rows lost": document["rows_lost"] or None,
    }
    summary = f"{counted(document['pending'], 'outcome')} still to come." if periods else "No rows have been recorded."
    sections = [Section("Summary", summary, facts=facts), *warnings_section(document["warnings"])]
    if periods:
        days = _PERIOD_DAYS[document["period"]]
        measured = [name for name in _FIGURES if any(row.get(name) is not None for row in periods)]
        newest = [row | {"period": str(row["period"]), "version": str(row["version"])} for row in reversed(periods)]
        table = PageTable.first(_LISTED_PERIODS, rows_in_words(newest, **_HEADINGS), "The newest comes first.")
        sections += [
            Section(
                "Over time",
                "Rows are placed by when they were served. A recent period may have only its earliest outcomes.",
                charts=[_volume(periods, days), *(_over_time(periods, name, days) for name in measured)],
            ),
            Section(f"By {document['period']} and version", tables=[table]),
        ]
    return render_page("Performance", document["name"], sections)


def _by_version(periods: _Periods, name: str) -> list[tuple[str, str, np.ndarray[Any, Any], np.ndarray[Any, Any]]]:
    """Each version's label, colour, dates and values."""
    series = []
    for at, version in enumerate(sorted({row["version"] for row in periods})):
        own = [row for row in periods if row["version"] == version]
        dates = np.array([row["period"] for row in own], dtype="datetime64[D]")
        values = np.array([row[name] for row in own], dtype=float)
        series.append((f"version {version}", PALETTE[at % len(PALETTE)], dates, values))
    return series


def _finish(axes: Plot, periods: _Periods, days: int) -> None:
    first, last = (np.datetime64(periods[at]["period"]) for at in (0, -1))
    margin = np.timedelta64(2 * days, "D")
    axes.set_xlim(first - margin, last + margin)  # type: ignore[arg-type]
    charts.date_axis(axes)
    charts.legend_below(axes)


def _volume(periods: _Periods, days: int) -> Chart:
    def draw(axes: Plot) -> None:
        calendar = np.unique(np.array([row["period"] for row in periods], dtype="datetime64[D]"))
        stacked = np.zeros(len(calendar))
        for label, color, dates, counts in _by_version(periods, "n"):
            places = np.searchsorted(calendar, dates)
            axes.bar(dates, counts, 0.8 * days, stacked[places], color=color, label=label)
            stacked[places] += counts
        axes.set_ylabel("rows")
        _finish(axes, periods, days)

    return Chart("Volume", "An id that was scored again counts once, by its last score.", draw)


def _over_time(periods: _Periods, name: str, days: int) -> Chart:
    title, caption, level = _FIGURES[name]

    def draw(axes: Plot) -> None:
        if level is not None:
            axes.axhline(level, color=GREY, linewidth=1)
        for label, color, dates, values in _by_version(periods, name):
            axes.plot(dates, values, color=color, marker="o", markersize=3.5, linewidth=1.2, label=label)
        _finish(axes, periods, days)

    return Chart(title, caption, draw)
