"""Spreadsheets."""

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import IO, TYPE_CHECKING
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from betaline.errors import listing, quoted
from betaline.tables.batches import Batches, BatchSpool
from betaline.tables.cells.numbers import UNCALCULATED, NumberMatches, number_text
from betaline.tables.context import Context, Mark
from betaline.tables.detection.body import require_header, sheet_batches, spool_rows
from betaline.tables.detection.header import SAMPLE_LINES, Header, Line
from betaline.tables.formats.archives import as_damaged_archive
from betaline.tables.formats.sheet_xml import CellRange, Voids, find_voids
from betaline.tables.table import folded

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


def read_workbook(file: IO[bytes], context: Context, spool: BatchSpool) -> Batches:
    """`context.reading.format` says which kind of workbook it is."""
    from python_calamine import CalamineError, CalamineWorkbook

    file.seek(0)
    try:
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, context)
            rows = _cells(sheet, context)
        with as_damaged_archive(context):
            voids = find_voids(file, context.reading.format, sheet.name)
    except (CalamineError, KeyError, ParseError) as error:
        detail = f"the {context.reading.format} workbook cannot be read: {quoted(str(error), 150)}."
        raise context.error("unreadable_file", f"{detail} Save it as xlsx or CSV, with no password.") from error
    context.reading.sheet = sheet.name
    mark = context.options.decimal or _mark_of_texts(rows, context)
    top, left = sheet.start or (0, 0)
    lines = [Line(number, [_text(cell, mark) for cell in row]) for number, row in enumerate(rows, top + 1)]
    merged = (sheet.merged_cell_ranges or voids.merged) if lines else []
    # Under a label that spans columns, the names are in the lower line, and those beside it reach down there.
    spanning = {first[0] for first, last in merged if last[1] > first[1]}
    _fill_down(lines, [cells for cells in merged if cells[0][0] in spanning], left)
    header = require_header(lines[:SAMPLE_LINES], context)
    _fill_down(lines, [cells for cells in merged if cells[0][0] >= header.last_line], left)
    lines = _with_voids(lines, voids, left, header, context)
    spool_rows(iter(lines), header, context, spool)
    return sheet_batches(spool, header, context)


def _cells(sheet: "CalamineSheet", context: Context) -> Sequence[Sequence[object]]:
    try:
        return sheet.to_python(skip_empty_area=True)
    except BaseException as error:  # a panic in calamine is no Exception, and its class cannot be imported
        if not isinstance(error, OverflowError) and type(error).__name__ != "PanicException":
            raise
        detail = f"a cell of the sheet {quoted(sheet.name)} is formatted as a duration or a date, but is too large "
        raise context.error("unreadable_file", detail + "for one. Format it as a number.") from error


def _choose_sheet(workbook: "CalamineWorkbook", context: Context) -> "CalamineSheet":
    from python_calamine import SheetVisibleEnum

    names = workbook.sheet_names
    if (wanted := context.options.sheet) is not None:
        by_key = {str(number): name for number, name in enumerate(names, 1)} | {folded(name): name for name in names}
        if folded(wanted) in by_key:
            return workbook.get_sheet_by_name(by_key[folded(wanted)])
        if "sheet" not in context.options.shared or len(names) > 1:
            raise context.error("unknown_sheet", f"there is no sheet {quoted(wanted)}, only {listing(names)}.")
    hidden = [each.name for each in workbook.sheets_metadata if each.visible != SheetVisibleEnum.Visible]
    sheets = [sheet for name in names if name not in hidden and (sheet := workbook.get_sheet_by_name(name)).height]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    if not tables:
        advice = f" A hidden sheet is read only if `sheet` names it: {listing(hidden)}." if hidden else ""
        raise context.error("empty_file", f"the workbook is empty.{advice}")
    if len(tables) > 1:
        choices = listing([sheet.name for sheet in tables])
        raise context.error("ambiguous_sheet", f"several sheets hold a table: {choices}. Name one in `sheet`.")
    return tables[0]


def _mark_of_texts(rows: Sequence[Sequence[object]], context: Context) -> Mark | None:
    """A typed number has no spelling, so only other text cells can say whether the text 1.350 is a fraction."""
    texts = pa.array({cell.strip() for row in rows for cell in row if isinstance(cell, str)}, pa.string())
    found = NumberMatches.of(texts)
    ambiguous = texts.filter(pa.array(found.marked & found.point & found.comma)).to_pylist()
    points, commas = found.evidence
    if not ambiguous or points > commas:
        return None
    context.point_is_certain = False
    if commas > points:
        return ","
    context.unsettled = ambiguous
    return None


def _text(cell: object, mark: Mark | None) -> str:
    if isinstance(cell, float):
        return number_text(cell, mark)
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _with_voids(lines: list[Line], voids: Voids, left: int, header: Header, context: Context) -> list[Line]:
    """An error is a missing value, with a warning. A formula with no result is marked, for its column to refuse."""
    columns = range(left, left + header.width)
    if errors := [place.name for place in voids.errors if place.line > header.last_line and place.position in columns]:
        message = f"{len(errors)} cell(s) of `{context.name}` hold an error such as #DIV/0!, and count as missing: "
        context.warn("error_cells", f"{message}{listing(errors)}.")
    by_number = {line.number: line for line in lines}
    for place in voids.uncalculated:
        if place.line > header.last_line and place.position in columns:
            line = by_number.setdefault(place.line, Line(place.line, [""] * header.width))
            line.fill(place.position - left, UNCALCULATED + place.name)
    return [by_number[number] for number in sorted(by_number)]


def _fill_down(lines: Sequence[Line], merged: Sequence[CellRange], left: int) -> None:
    """A merged cell's value holds in each row that it covers."""
    for (first, column), (last, _) in merged:
        start = first + 1 - lines[0].number
        position = column - left
        if 0 <= start < len(lines) and 0 <= position < len(lines[0].cells):
            for line in lines[start + 1 : start + 1 + last - first]:
                if line.filled:
                    line.fill(position, lines[start].cells[position])
