"""A rating table or a points table as a workbook. Every cell holds all its digits, and text is never a formula."""

import io
from collections.abc import Sequence
from typing import Any

import xlsxwriter

from betaline.reports.formats import is_defined
from betaline.reports.rating_sheets import Sheets
from betaline.runtime.allowance import WORKSPACE, reserve_memory

_CELL_BYTES = 400
_WIDEST_SHEET = 16_384


def rating_workbook(sheets: Sheets) -> bytes:
    """The sheet Table has the lines of the CSV. Each interaction has a sheet with its grid, and Notes comes last."""
    reserve_memory(WORKSPACE, _CELL_BYTES * sheets.lines.rows * len(sheets.lines.columns))
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})

        def add_sheet(name: str, rows: Sequence[Sequence[Any]], patterns: Sequence[str]) -> Any:
            sheet = book.add_worksheet(name)
            formats = {pattern: book.add_format({"num_format": pattern}) for pattern in set(patterns)}
            for number, row in enumerate(rows):
                for column, (cell, pattern) in enumerate(zip(row, patterns, strict=True)):
                    if isinstance(cell, str):
                        sheet.write_string(number, column, cell, None if number else bold)
                    elif is_defined(cell):
                        sheet.write_number(number, column, cell, formats[pattern])
            sheet.set_column(0, len(patterns) - 1, 16)
            sheet.freeze_panes(1, 0)
            sheet.repeat_rows(0)
            sheet.fit_to_pages(1, 0)
            return sheet

        shown = "0.0000" if sheets.scale is None else "0.00"
        lines = [list(sheets.lines.columns), *(list(row.values()) for row in sheets.lines.records())]
        add_sheet("Table", lines, ["@", "@", shown, "0.0%", "#,##0.0", "#,##0.0", "0.00", "@"]).set_column(0, 1, 24)
        for number, table in enumerate(sheets.two_way.values(), 1):
            down, across = table["levels"]
            if len(across) < _WIDEST_SHEET:
                grid = [[level, *cells] for level, cells in zip(down, table["entries"], strict=True)]
                heading = [" \\ ".join(table["inputs"]), *across]
                add_sheet(f"Interaction {number}", [heading, *grid], [shown] * len(heading))
        document = sheets.document
        notes = [sheets.title, sheets.formula, *(document["conventions"] | {sheets.measure: sheets.rule}).values()]
        notes += [f"Warning: {notice.message}" for notice in document["warnings"]]
        add_sheet("Notes", [[note] for note in notes], ["@"]).set_column(0, 0, 140)
    return file.getvalue()
