"""A screening as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from betaline.errors import Notice
from betaline.reports.formats import counted
from betaline.reports.page import PageTable, Section, render_page, warnings_section
from betaline.reports.words import rows_in_words
from betaline.tables.writing import ResultTable

_HOW_TO_READ = (
    "The best come first. By a common rule, an information value under 0.02 is of no use, and one over 0.3 is strong. "
    "Each term can be pasted into a formula."
)


def screening_page(
    facts: Mapping[str, Any], candidates: ResultTable, set_aside: ResultTable, notices: Sequence[Notice]
) -> str:
    ranked = rows_in_words(candidates.records(), name="Column", information_value="Information value", term="Term")
    others = [{"Column": row["name"], "Why": row["detail"]} for row in set_aside.records()]
    sections = [
        Section("Candidates", tables=[PageTable(ranked, _HOW_TO_READ)]),
        Section("Set aside", tables=[PageTable(others)]),
    ]
    subtitle = f"Against {facts['target']}, on {counted(facts['rows_used'], 'row')}"
    return render_page(
        "Screening", subtitle, [*warnings_section(notices), *(each for each in sections if each.has_content)]
    )
