"""Spreadsheets."""

from datetime import date, datetime, time
from typing import IO, TYPE_CHECKING

from betaline.errors import listing, quoted
from betaline.tables.batches import Batches, BatchSpool
from betaline.tables.body import spool_rows
from betaline.tables.context import Context, Mark
from betaline.tables.header import SAMPLE_LINES, Line
from betaline.tables.numbers import number_text
from betaline.tables.sheet import require_header, sheet_batches
from betaline.tables.table import folded

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


def read_workbook(file: IO[bytes], context: Context, spool: BatchSpool) -> Batches:
    from python_calamine import CalamineError, CalamineWorkbook

    context.reading.format = "xlsx"
    file.seek(0)
    try:
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, context)
            rows = sheet.to_python(skip_empty_area=True)
    except CalamineError as error:
        raise context.error("unreadable_file", f"the workbook cannot be read: {quoted(str(error), 150)}.") from error
    context.reading.sheet = sheet.name
    mark, first_line = context.options.decimal, (sheet.start or (0, 0))[0] + 1
    lines = [Line(number, [_text(cell, mark) for cell in row]) for number, row in enumerate(rows, first_line)]
    header = require_header(lines[:SAMPLE_LINES], context)
    spool_rows(iter(lines), header, context, spool)
    return sheet_batches(spool, header, context)


def _choose_sheet(workbook: "CalamineWorkbook", context: Context) -> "CalamineSheet":
    names, wanted = workbook.sheet_names, context.options.sheet
    if wanted is not None:
        by_key = {str(number): name for number, name in enumerate(names, 1)} | {folded(name): name for name in names}
        if folded(wanted) not in by_key:
            raise context.error("unknown_sheet", f"there is no sheet {quoted(wanted)}, only {listing(names)}.")
        return workbook.get_sheet_by_name(by_key[folded(wanted)])
    sheets = [sheet for name in names if (sheet := workbook.get_sheet_by_name(name)).height]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    if not tables:
        raise context.error("empty_file", "the workbook is empty.")
    if len(tables) > 1:
        choices = listing([sheet.name for sheet in tables])
        raise context.error("ambiguous_sheet", f"several sheets hold a table: {choices}. Name one in `sheet`.")
    return tables[0]


def _text(cell: object, mark: Mark | None) -> str:
    if isinstance(cell, float):
        return number_text(cell, mark)
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    return cell.isoformat() if isinstance(cell, date) else str(cell)
