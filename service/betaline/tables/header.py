"""Find the header among a sheet's first lines: below any titles, above any units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from betaline.tables.context import Context
from betaline.tables.dates import is_date
from betaline.tables.numbers import MISSING_WORDS, is_number
from betaline.tables.table import numbered_dates, unnamed

SAMPLE_LINES = 300

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-=–—]{2,}|[^0-9#<>]*[%$€£¥°²³/][^0-9]*|in .+|'?1?000s?( \D+)?"
    r"|[kcmµ]?(m|g|l|s|w|wh|pa)[23]?|h|hrs?|min|units?|usd|eur|gbp|chf|years?|days?|count|pcs|percent|text|date",
    re.IGNORECASE,
)
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|#{3,}$")
_ROW_KEYS = ("ticker", "price")  # yfinance labels its two header rows so


class Line(NamedTuple):
    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def filled_width(self) -> int:
        """How many cells there are, up to the last that is filled."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1].strip()), 0)

    def cell(self, position: int) -> str:
        return self.cells[position].strip() if position < len(self.cells) else ""


def is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def is_word(text: str) -> bool:
    return bool(text) and text.lower() not in MISSING_WORDS and not is_value(text)


@dataclass(frozen=True)
class Header:
    """`value_columns` lists the columns that hold numbers or dates. The data starts after line `last_line`."""

    line: Line
    names: list[str]
    value_columns: list[int]
    last_line: int
    field_count: int
    doubtful_units: bool = False

    @property
    def width(self) -> int:
        return len(self.names)


def usual_width(lines: Sequence[Line]) -> int:
    counts = Counter(len(line.cells) for line in lines if line.filled and not line.cell(0).startswith("# "))
    # Titles and footers are single cells, and can outnumber the rows of a short table.
    several = {width: count for width, count in counts.items() if width > 1 and (count > 1 or len(counts) == 1)}
    if not several or sum(several.values()) * 5 < counts[1]:
        return 1 if counts[1] else max(counts, default=1)
    return max(several, key=lambda width: (several[width], width))


def _value_columns(lines: Sequence[Line], width: int) -> list[int]:
    rows = [line for line in lines if len(line.cells) == width and line.filled][:60]
    first = next((at for at, line in enumerate(rows) if any(map(is_value, line.filled))), len(rows))
    value_columns = []
    for position in range(width):
        cells = [text for line in rows[first:] if (text := line.cell(position)) and text.lower() not in MISSING_WORDS]
        if cells and sum(map(is_value, cells[:: 1 if width < 100 else 10])) * (2 if width < 100 else 20) >= len(cells):
            value_columns.append(position)
    return value_columns


def find_header(lines: Sequence[Line], context: Context) -> Header | None:
    """None where the first line of the table is already data."""
    wanted = context.options.header_line
    lines = [line for line in lines if line.number >= (wanted or 0)]
    width = usual_width(lines)
    value_columns = _value_columns(lines, width)
    filled = [line for line in lines if line.filled]
    if not filled:
        return None
    run = _labels_above_data(filled, width, value_columns, context)
    if wanted:
        run = run if run[:1] == filled[:1] else filled[:1]
    run = run or _plain_header(filled, width, value_columns)
    if not run:
        return None
    if len(run) > 1 and {run[0].cell(0).lower(), run[1].cell(0).lower()} == set(_ROW_KEYS):
        return _ticker_header(run, filled, value_columns, width)
    units = [run.pop()] if len(run) > 1 and _is_units(run[-1], run[-2], value_columns, alone=len(run) == 2) else []
    line = run[0] if wanted else run[-1]
    names = [line.cell(position).lstrip("\ufeff") or unnamed(position) for position in range(line.filled_width)]
    names[0] = re.sub(r"^# (?!of )", "", names[0])  # as numpy writes a header
    below = [row.filled_width for row in filled if row.number > line.number and len(row.cells) == len(line.cells)]
    names += [unnamed(position) for position in range(len(names), max(below, default=0))]
    doubtful = bool(units) and len(_unit_cells(units[0])) < 2 and not units[0].filled[0].startswith(("(", "["))
    return Header(line, numbered_dates(names), value_columns, (units or [line])[-1].number, width, doubtful)


def _labels_above_data(
    filled: Sequence[Line], width: int, value_columns: Sequence[int], context: Context
) -> list[Line]:
    """The unbroken run of lines that name the numeric columns, just above the data."""
    filled_width = max((position + 1 for position in value_columns), default=0)
    run: list[Line] = []
    for at, line in enumerate(filled if value_columns else []):
        cells = [line.cell(position) for position in value_columns]
        words, values = sum(map(is_word, cells)), sum(map(is_value, cells))
        is_label = words > 2 * values and len(line.filled) >= min(width, 2)
        if is_label and (len(line.cells) >= filled_width or not run):
            if run and (set(cells) & set(context.options.na_values) or not _may_follow(line, run[-1], value_columns)):
                break
            run = [*run, line] if run and line.number == run[-1].number + 1 else [line]
        elif values and (run or len(line.cells) == width):
            if not _is_preamble(filled[at:], width, value_columns, headed=bool(run)):
                break
            run = []
    return run


def _may_follow(line: Line, above: Line, value_columns: Sequence[int]) -> bool:
    """Whether a second line of words is more header, and not a first row with typos or error values in it."""
    cells = [line.cell(position) for position in value_columns]
    if line.cell(0).lower() in _ROW_KEYS or _has_units(line, value_columns):
        return True
    if any(SPREADSHEET_ERROR.match(text) or re.match(r"\W*[0-9]|\W+$", text) for text in cells):
        return False
    distinct = len(set(line.filled)) == len(line.filled)
    unlabelled = all(cells) and len(line.filled) == len(value_columns)
    return distinct and (
        line.number > above.number + 1 or _is_title(above, line) or (unlabelled and len(value_columns) > 1)
    )


def _is_preamble(rest: Sequence[Line], width: int, value_columns: Sequence[int], *, headed: bool) -> bool:
    """A few lines such as `Exported,2024-01-31`, with a header still to come."""
    for at, line in enumerate(rest[:12]):
        after_gap = at > 0 and line.number > rest[at - 1].number + 1
        names_all = len(line.filled) >= max(width - 1, 2) and all(map(is_word, line.filled))
        if at and names_all and (after_gap or len(line.filled) > 2 or not headed):
            return True
        keyed = is_word(line.cell(0)) and (
            line.filled_width < width or 0 in value_columns or line.cell(0).endswith(":") or not headed
        )
        if not keyed and len(line.filled) > 1:
            return False
    return False


def _plain_header(filled: Sequence[Line], width: int, value_columns: Sequence[int]) -> list[Line]:
    """For tables of text alone, and for headers with numbers in them, such as years."""
    if width == 1 and len(filled) > 2 and filled[1].number > filled[0].number + 1 and " " in filled[0].cell(0):
        filled = filled[1:]  # a title
    fullest = min(max(len(line.filled) for line in filled), width)
    candidates = (line for line in filled if len(line.filled) * 2 > fullest and not line.cell(0).startswith("# "))
    line = next(candidates, filled[0])
    numbers = [text for position in value_columns if is_value(text := line.cell(position))]
    counting = numbers == [str(count) for count in range(len(numbers))] and len(numbers) > 2
    named = any(is_word(line.cell(position)) for position in value_columns)
    like_codes = len(set(map(len, numbers))) == 1 and len(numbers[0]) > 3 and numbers[0].isdigit() if numbers else True
    distinct = len(set(numbers)) == len(numbers)
    has_words = any(map(is_word, line.filled)) or not line.cell(0)
    return [line] if counting or (distinct and has_words and (named or like_codes)) else []


def _is_title(line: Line, below: Line) -> bool:
    text = ",".join(line.cells)
    prose = ": " in text or text.startswith("#") or (", " in text and not any(cell[:1] == " " for cell in below.cells))
    return prose or len(set(line.filled)) < len(below.filled) - (not line.cell(0))


def _unit_cells(line: Line) -> list[str]:
    return [text for text in line.filled if _UNIT.fullmatch(text)]


def _has_units(line: Line, value_columns: Sequence[int]) -> bool:
    """Most cells are known units, and the rest are not what a row would hold. A dash stands for no unit."""
    if set(line.filled) == {"-"}:
        return True
    others = {
        at: text
        for at in range(line.filled_width)
        if (text := line.cell(at)) and text != "-" and not _UNIT.fullmatch(text)
    }
    harmless = all(at in value_columns and not re.search(r"[0-9#]", text) for at, text in others.items())
    return len(_unit_cells(line)) > len(others) * (1 if harmless else 2)


def _is_units(line: Line, above: Line, value_columns: Sequence[int], *, alone: bool) -> bool:
    """Of just two lines that could each be the header, the first is."""
    return not _is_title(above, line) and (alone or _has_units(line, value_columns))


def _ticker_header(run: Sequence[Line], filled: Sequence[Line], value_columns: list[int], width: int) -> Header:
    """Two header rows, of fields and of tickers, and perhaps a third that names the date column."""
    fields, tickers = sorted(run[:2], key=lambda line: line.cell(0).lower())
    several = len(set(tickers.filled[1:])) > 1
    names, field_name, ticker = [], "", ""
    for at in range(1, max(fields.filled_width, tickers.filled_width)):  # a spreadsheet merges the cells that repeat
        field_name, ticker = fields.cell(at) or field_name, tickers.cell(at) or ticker
        names.append(f"{field_name} ({ticker})" if several else field_name)
    third = next((line for line in filled if line.number > run[1].number), run[1])
    names_index = len(third.filled) == 1 and is_word(third.cell(0))
    last = third if names_index else run[1]
    return Header(run[0], [third.cell(0) if names_index else "Date", *names], value_columns, last.number, width)


def report_preamble(lines: Sequence[Line], header: Header, context: Context) -> None:
    context.reading.header_line = header.line.number
    if header.doubtful_units:
        context.warn("units_assumed", f"Line {header.last_line} of `{context.name}` was taken for units, and left out.")
    for line in lines:
        if line.number <= header.last_line and line.number != header.line.number:
            reason = "blank" if not line.filled else "title" if line.number < header.line.number else "units"
            context.reading.skip(reason, line.number)
