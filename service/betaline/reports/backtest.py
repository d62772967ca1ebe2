"""A backtest as a page: the verdict, the losses against the value at risk, and the exceptions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import numpy as np

from betaline.engine.risk.backtest import LIGHT_DAYS, Backtest, traffic_light
from betaline.engine.risk.calendars import period_of
from betaline.engine.risk.panel import Panel
from betaline.errors import Notice
from betaline.reports.book_charts import TABLE_ROWS, losses_chart, period_word
from betaline.reports.formats import counted, level, share_cell
from betaline.reports.page import PageTable, Section, render_page, warnings_section
from betaline.reports.risk import recipe_section
from betaline.reports.words import heading, in_words, rows_in_words

_QUESTIONS = {"kupiec": "Kupiec: the rate is as promised", "independence": "Christoffersen: they do not cluster"}


@np.errstate(all="ignore")
def backtest_report(
    tested: Backtest, panel: Panel, conventions: Mapping[str, object], notices: Sequence[Notice]
) -> str:
    text = f"Each {period_word(panel)}'s loss is set against the value at risk from the returns before it."
    sections = [*warnings_section(notices), verdict_section(tested, panel, text), _tests(tested)]
    sections += [*_years(tested, panel), *_exceptions(tested, panel), recipe_section(conventions)]
    span = f"{panel.date(tested.positions[0])} to {panel.date(tested.positions[-1])}"
    subtitle = f"{counted(len(tested.positions), period_word(panel))}, {span}"
    return render_page(f"Backtest of the {level(tested.level)} value at risk", subtitle, sections)


def verdict_section(tested: Backtest, panel: Panel, text: str) -> Section:
    period = period_word(panel)
    recent = tested.exceptions[-LIGHT_DAYS:]
    text += f" The light is {tested.light}: the last {counted(len(recent), period)} had "
    text += f"{counted(int(recent.sum()), 'exception')}, against {len(recent) * (1 - tested.level):.3g} expected."
    facts = {
        "traffic_light": tested.light,
        f"{period}s": len(tested.positions),
        "exceptions": int(tested.exceptions.sum()),
        "expected": tested.expected,
        "share exceeded": share_cell(float(tested.exceptions.mean())),
    }
    caption = "A profit is a negative loss."
    chart = losses_chart(
        "Losses against the value at risk", caption, panel, tested.positions, tested.profits, tested.value_at_risk
    )
    return Section("Backtest", text, facts=in_words(facts), charts=[chart])


def _tests(tested: Backtest) -> Section:
    rows = [asdict(test) | {"name": _QUESTIONS[test.name]} for test in tested.tests]
    text = "Each is a likelihood ratio test of the exceptions. A p-value below 0.05 speaks against its hypothesis."
    return Section("Tests", text, tables=[PageTable(rows_in_words(rows, name="Hypothesis"))])


def _years(tested: Backtest, panel: Panel) -> Iterator[Section]:
    years = 1970 + period_of(panel.days[tested.positions], "yearly")
    if panel.dated and panel.frequency == "daily" and years[0] < years[-1]:
        exceptions = {str(year): tested.exceptions[years == year] for year in np.unique(years)}
        rows = [
            {"Year": year, "Days": len(days), "Exceptions": int(days.sum()), "Light": traffic_light(days, tested.level)}
            for year, days in exceptions.items()
        ]
        marked = [at for at, row in enumerate(rows) if row["Light"] != "green"]
        yield Section("By year", tables=[PageTable(rows, marked=marked)])


def _exceptions(tested: Backtest, panel: Panel) -> Iterator[Section]:
    latest_first = np.flatnonzero(tested.exceptions)[::-1]
    rows = [
        {
            heading(period_word(panel)): str(panel.date(tested.positions[at])),
            "Loss": -tested.profits[at],
            "Value at risk": tested.value_at_risk[at],
            "Expected shortfall": tested.expected_shortfall[at],
        }
        for at in latest_first[:TABLE_ROWS]
    ]
    if rows:
        yield Section("Exceptions", "The latest come first.", tables=[PageTable(rows, total=len(latest_first))])
