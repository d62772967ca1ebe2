"""A rating table or a points table as a page to print and sign."""

from collections.abc import Iterator, Mapping
from typing import Any

from betaline.reports.formats import Written, is_defined, share_cell
from betaline.reports.page import PageTable, Section, conventions_section, render_page, warnings_section
from betaline.reports.rating_sheets import Sheets

_ACROSS = 8  # the columns of a two-way table that fit the width of a sheet


def rating_page(sheets: Sheets) -> str:
    document = sheets.document
    digits = 4 if sheets.scale is None else 2
    totals = sheets.lines.take(slice(1)).records()[0]
    facts = {
        "Base": Written(f"{document['base']:,.7g}") if sheets.scale is None else _fixed(document["base"], digits),
        f"{(document['data'] or '').capitalize()} rows": (document["row_counts"] or {}).get("used"),
        "Actual": totals["actual"],
        "Expected": totals["expected"],
    }
    sections = [*warnings_section(document["warnings"]), Section("Base", sheets.rule, facts=facts)]
    two_way = sheets.two_way
    for name, rows in sheets.by_input.items():
        tables = list(_grids(two_way[name], digits)) if name in two_way else []
        tables.append(PageTable([_line(row, sheets.measure, digits) for row in rows]))
        sections.append(Section(name, tables=tables))
    stated = {name: text for name, text in document["conventions"].items() if name != sheets.measure}
    stated["rounding"] = "This page rounds its figures. The workbook, CSV and JSON hold every digit."
    return render_page(sheets.title, sheets.formula, [*sections, conventions_section(stated)])


def _fixed(value: float | None, digits: int) -> Written:
    return Written(f"{value:z,.{digits}f}" if is_defined(value) else "–")


def _line(row: Mapping[str, Any], measure: str, digits: int) -> dict[str, object]:
    return {
        "Level": row["level"],
        measure.capitalize(): _fixed(row[measure], digits),
        "Share": share_cell(row["share"]),
        "Actual": row["actual"] if is_defined(row["actual"]) else None,
        "Expected": row["expected"] if is_defined(row["expected"]) else None,
        "Actual / expected": _fixed(row["ratio"], 2) if is_defined(row["ratio"]) else None,
        "Includes": row["includes"],
    }


def _grids(table: Mapping[str, Any], digits: int) -> Iterator[PageTable]:
    down, across = table["levels"]
    corner = " \\ ".join(table["inputs"])
    for start in range(0, len(across), _ACROSS):
        span = slice(start, start + _ACROSS)
        yield PageTable(
            [
                {corner: level}
                | {top: _fixed(cell, digits) for top, cell in zip(across[span], cells[span], strict=True)}
                for level, cells in zip(down, table["entries"], strict=True)
            ]
        )
