"""Find the header among a sheet's first lines: below any titles, above any units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from betaline.tables.context import Context
from betaline.tables.dates import is_date
from betaline.tables.numbers import MISSING_WORDS, is_number
from betaline.tables.table import unnamed

SAMPLE_LINES = 300

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-=–—]+|.*[%$€£¥°²³/].*|in .+|1000s?|'?000s?"
    r"|[kcmµ]?(m|g|l|s|w|wh|pa)[23]?|h|hrs?|min|units?|usd|eur|gbp|chf|years?|days?|count|pcs|percent",
    re.IGNORECASE,
)
_ROW_KEYS = ("ticker", "price")  # yfinance labels its two header rows so


class Line(NamedTuple):
    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def reach(self) -> int:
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
    """`valued` lists the columns that hold numbers or dates. The data starts after line `last_line`."""

    line: Line
    names: list[str]
    valued: list[int]
    last_line: int
    field_count: int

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


def _valued_columns(lines: Sequence[Line], width: int) -> list[int]:
    rows = [line for line in lines if len(line.cells) == width and line.filled][:60]
    first = next((at for at, line in enumerate(rows) if any(map(is_value, line.filled))), len(rows))
    valued = []
    for position in range(width):
        cells = [text for line in rows[first:] if (text := line.cell(position)) and text.lower() not in MISSING_WORDS]
        if cells and sum(map(is_value, cells[:: 1 if width < 100 else 10])) * (2 if width < 100 else 20) >= len(cells):
            valued.append(position)
    return valued


def find_header(lines: Sequence[Line], context: Context) -> Header | None:
    """None where the first line of the table is already data."""
    wanted = context.options.header_line
    lines = [line for line in lines if line.number >= (wanted or 0)]
    width = usual_width(lines)
    valued = _valued_columns(lines, width)
    filled = [line for line in lines if line.filled]
    if not filled:
        return None
    run = _labels_above_data(filled, width, valued)
    if wanted:
        run = run if run[:1] == filled[:1] else filled[:1]
    run = run or _plain_header(filled, width, valued)
    if not run:
        return None
    if len(run) > 1 and {run[0].cell(0).lower(), run[1].cell(0).lower()} == set(_ROW_KEYS):
        return _ticker_header(run, filled, valued, width)
    while len(run) > 1 and not wanted and not _is_units(run[1], run[0], valued):
        run = run[1:]
    line = run[0]
    units = [below for below in run[1:] if _is_units(below, line, valued)]
    names = [line.cell(position).lstrip("\ufeff") or unnamed(position) for position in range(line.reach)]
    names[0] = names[0].removeprefix("# ")
    below = [row.reach for row in filled if row.number > line.number and len(row.cells) == len(line.cells)]
    names += [unnamed(position) for position in range(len(names), max(below, default=0))]
    return Header(line, names, valued, (units or [line])[-1].number, width)


def _labels_above_data(filled: Sequence[Line], width: int, valued: Sequence[int]) -> list[Line]:
    """The unbroken run of lines that name the numeric columns, just above the data."""
    reach = max((position + 1 for position in valued), default=0)
    run: list[Line] = []
    data_above = False
    for at, line in enumerate(filled if valued else []):
        cells = [line.cell(position) for position in valued]
        words, values = sum(map(is_word, cells)), sum(map(is_value, cells))
        joined = at > 0 and line.number == filled[at - 1].number + 1
        is_label = words and len(line.filled) >= min(width, 2) and words > 2 * values
        if is_label and (len(line.cells) >= reach or not run):
            if run and not _may_follow(line, run[-1], valued):
                break
            if run or not (data_above and joined):
                run = [*run, line] if joined else [line]
        elif values and run:
            if _is_preamble(filled[at:], width, valued):
                run, data_above = [], False
            else:
                break
        elif values and len(line.cells) == width:
            data_above = data_above or not _is_preamble(filled[at:], width, valued)
            if data_above:
                break
    return run


def _may_follow(line: Line, above: Line, valued: Sequence[int]) -> bool:
    """Whether a second line of words is more header, and not a first row with a typo in its one number."""
    if len(valued) > 1 or line.number > above.number + 1 or _is_title(above, line):
        return True
    return _unit_share(line) > 0.5


def _is_preamble(rest: Sequence[Line], width: int, valued: Sequence[int]) -> bool:
    """A few lines such as `Exported,2024-01-31`, with a header still to come."""
    for at, line in enumerate(rest[:12]):
        after_gap = at > 0 and line.number > rest[at - 1].number + 1
        names_all = len(line.filled) >= width - 1 and all(map(is_word, line.filled)) and len(line.filled) > 1
        if at and names_all and (after_gap or len(line.filled) > 2):
            return True
        keyed = is_word(line.cell(0)) and (line.reach < width or 0 in valued or line.cell(0).endswith(":"))
        if not keyed and len(line.filled) > 1:
            return False
    return False


def _plain_header(filled: Sequence[Line], width: int, valued: Sequence[int]) -> list[Line]:
    """For tables of text alone, and for headers with numbers in them, such as years."""
    fullest = max(len(line.filled) for line in filled)
    candidates = (line for line in filled if len(line.filled) * 2 > fullest and not line.cell(0).startswith("# "))
    line = next(candidates, filled[0])
    numbers = [text for position in valued if is_value(text := line.cell(position))]
    counting = numbers == [str(count) for count in range(len(numbers))] and len(numbers) > 2
    named = any(is_word(line.cell(position)) for position in valued)
    like_codes = len(set(map(len, numbers))) == 1 and len(numbers[0]) > 3 and numbers[0].isdigit() if numbers else True
    distinct = len(set(numbers)) == len(numbers)
    has_words = any(map(is_word, line.filled)) or not line.cell(0)
    return [line] if counting or (distinct and has_words and (named or like_codes)) else []


def _is_title(line: Line, below: Line) -> bool:
    text = ",".join(line.cells)
    prose = ": " in text or text.startswith("#") or (", " in text and not any(cell[:1] == " " for cell in below.cells))
    return prose or len(set(line.filled)) < len(below.filled) - (not line.cell(0))


def _unit_share(line: Line) -> float:
    return sum(bool(_UNIT.fullmatch(text)) for text in line.filled) / len(line.filled)


def _is_units(line: Line, header: Line, valued: Sequence[int]) -> bool:
    if _is_title(header, line):
        return False
    return _unit_share(line) > 0.5 or len(valued) > 1


def _ticker_header(run: Sequence[Line], filled: Sequence[Line], valued: list[int], width: int) -> Header:
    """Two header rows, of fields and of tickers, and perhaps a third that names the date column."""
    fields, tickers = sorted(run[:2], key=lambda line: line.cell(0).lower())
    several = len(set(tickers.filled[1:])) > 1
    names = [f"{fields.cell(at)} ({tickers.cell(at)})" if several else fields.cell(at) for at in range(1, fields.reach)]
    third = next((line for line in filled if line.number > run[1].number), run[1])
    names_index = len(third.filled) == 1 and is_word(third.cell(0))
    last = third if names_index else run[1]
    return Header(run[0], [third.cell(0) if names_index else "Date", *names], valued, last.number, width)


def report_preamble(lines: Sequence[Line], header: Header, context: Context) -> None:
    context.reading.header_line = header.line.number
    for line in lines:
        if line.number <= header.last_line and line.number != header.line.number:
            reason = "blank" if not line.filled else "title" if line.number < header.line.number else "units"
            context.reading.skip(reason, line.number)
