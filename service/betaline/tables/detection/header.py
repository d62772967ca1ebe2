"""Find the header among a sheet's first lines: below any titles, above any units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from betaline.caching import cached_property
from betaline.tables.cells.dates import is_date
from betaline.tables.cells.numbers import UNCALCULATED, is_missing, is_number
from betaline.tables.context import Context
from betaline.tables.table import distinct_names, folded, names_dates, unnamed

SAMPLE_LINES = 300
_LONGEST_PREAMBLE = 12

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-=–—]{2,}|[^0-9#<>]*[%$€£¥°²³/][^0-9]*|in .+|'?1?000s?( \D+)?"
    r"|[kcmµ]?(m|g|l|s|w|wh|pa)[23]?|h|hrs?|min|units?|usd|eur|gbp|chf|years?|days?|count|pcs|percent|text|date",
    re.IGNORECASE,
)
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0_]+[!?]|#N/A|#{3,}$")
_ROW_KEYS = ("ticker", "price")  # yfinance labels its two header rows so


@dataclass
class Line:
    number: int
    cells: list[str]

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.cells)))

    @property
    def filled_width(self) -> int:
        """How many cells there are, up to the last that is filled."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1].strip()), 0)

    def fill(self, position: int, text: str) -> None:
        self.cells[position] = text
        vars(self).pop("filled", None)

    def cell(self, position: int) -> str:
        return self.cells[position].strip() if position < len(self.cells) else ""


def is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def is_word(text: str) -> bool:
    return bool(text) and not is_missing(text) and not is_value(text) and not text.startswith(UNCALCULATED)


@dataclass(frozen=True)
class Header:
    """`value_columns` lists the columns that hold numbers or dates. The data starts after line `last_line`."""

    line: Line
    names: list[str]
    value_columns: list[int]
    last_line: int
    field_count: int
    doubtful_units: bool = False
    is_given: bool = False  # by `column_names`, for a file with no header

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


def value_columns_of(lines: Sequence[Line], width: int) -> list[int]:
    rows = [line for line in lines if len(line.cells) == width and line.filled][:60]
    first = next((at for at, line in enumerate(rows) if any(map(is_value, line.filled))), len(rows))
    columns = zip(*(map(str.strip, line.cells) for line in rows[first:]), strict=True)
    return [position for position, cells in enumerate(columns) if _mostly_values(cells, is_wide=width >= 100)]


def _mostly_values(cells: Sequence[str], *, is_wide: bool) -> bool:
    """Half of those that are not missing. In a wide table, every tenth stands for the rest."""
    cells = [text for text in cells if text and ("0" <= text[0] <= "9" or not is_missing(text))]
    step = 10 if is_wide else 1
    needed = -(-len(cells) // (2 * step))
    return needed > 0 and len(list(islice(filter(is_value, cells[::step]), needed))) == needed


def find_header(lines: Sequence[Line], context: Context) -> Header | None:
    """None where the first line of the table is already data, or `column_names` does not fit it."""
    options = context.options
    wanted = options.header_line
    lines = _without_later_tables(lines, wanted)
    if wanted and "header_line" in options.shared and not _may_be_header(lines, wanted):
        wanted = None
    header = _header_at(lines, wanted, context)
    if not wanted or header:
        header = _over_dates(lines, header, is_fixed=bool(wanted)) or header
    names = options.column_names
    if not names or (header and "column_names" in options.shared and not any(map(is_value, header.line.filled))):
        return header
    if header and (wanted or list(map(folded, header.names)) == list(map(folded, names))):
        return replace(header, names=distinct_names(names)) if header.width == len(names) else None
    return _given_header(lines, names, context)


def _first_table(lines: Sequence[Line], start: int) -> Sequence[Line]:
    """The first line of names from `start` on that has two or more rows under it, and those rows.

    Two columns that begin with words are no table, since descriptions such as `Currency,USD` look the same.
    """
    for at, line in enumerate(lines):
        if line.number >= start and len(line.filled) > 1 and all(map(is_word, line.filled)):

            def is_row(row: Line, names: Line = line) -> bool:
                fits = len(row.cells) == len(names.cells) and 2 * len(row.filled) > len(names.filled)
                return fits and any(map(is_value, row.filled if len(names.filled) > 2 else row.cells[:1]))

            if len(rows := list(takewhile(is_row, lines[at + 1 :]))) > 1:
                return [line, *rows]
    return []


def _without_later_tables(lines: Sequence[Line], wanted: int | None) -> Sequence[Line]:
    """A second table under a title has no say in the first one's shape, unless the first may be its summary."""
    if all(len(line.filled) > 1 for line in lines) or not (table := _first_table(lines, wanted or 0)):
        return lines
    rest = [line for line in lines if line.number > table[-1].number and line.filled]
    at = next((at for at, line in enumerate(rest) if len(line.filled) > 1 and all(map(is_word, line.filled))), 0)
    is_titled = 0 < at <= _LONGEST_PREAMBLE and all(
        len(line.filled) <= 2 and is_word(line.cell(0)) for line in rest[:at]
    )
    is_main = table[0].number == wanted or is_date(table[1].cell(0)) or len(table) >= len(rest) - at
    return lines[: lines.index(table[-1]) + 1] if is_titled and is_main else lines


def _may_be_header(lines: Sequence[Line], number: int) -> bool:
    """Whether a line that was named for several files is, in this one, neither a title nor a row."""
    width = usual_width(lines)
    line = next((line for line in lines if line.number >= number and line.filled), None)
    if line is None or len(line.filled) < min(width, 2) - (not line.cell(0)):
        return False
    value_columns = value_columns_of(lines[lines.index(line) + 1 :] or [line], width)
    return not value_columns or not is_value(line.cell(value_columns[0])) or lines.index(line) == 0


def _given_header(lines: Sequence[Line], names: Sequence[str], context: Context) -> Header | None:
    """The data starts at the first line that could be a row. None if that has other columns, or is a header."""
    width = usual_width(lines)
    value_columns = value_columns_of(lines, width)

    def is_title(line: Line) -> bool:
        is_short = len(line.cells) < width or (0 in value_columns and len(line.filled) == 1 < width)
        return line.cell(0).startswith("# ") or (is_short and is_word(line.cell(0)))

    first = next((line for line in lines if line.filled and not is_title(line)), None)
    if first is None or not first.filled_width <= len(names) <= len(first.cells):
        return None
    cells = [first.cell(position) for position in value_columns]
    if cells and all(is_word(text) and text not in context.options.na_values for text in cells):
        return None
    above = max((line.number for line in lines if line.number < first.number), default=0)
    return Header(Line(0, list(names)), distinct_names(names), value_columns, above, width, is_given=True)


def _over_dates(lines: Sequence[Line], found: Header | None, *, is_fixed: bool) -> Header | None:
    """The line that names the dates just above the first of them, where the header that was `found` will not do.

    Statistics offices put a block of descriptions above that line. Market terminals repeat their fields in it, under
    a line of tickers.
    """
    filled = list(islice((line for line in lines if line.filled), 2 * _LONGEST_PREAMBLE))
    at = next((at for at, line in enumerate(filled) if is_value(line.cell(0))), 0) - 1
    if at < 1 or not (names_dates(filled[at].cell(0)) or folded(filled[at].cell(0)).endswith("period")):
        return None
    line = filled[at]
    width = usual_width(filled[at:])
    value_columns = value_columns_of([each for each in lines if each.number > line.number], width)
    if len(line.filled) < 2 or _has_units(line, value_columns) or (is_fixed and found and found.line != line):
        return None
    if found and names_dates(found.line.cell(0)) and found.line != line and not any(map(is_value, found.line.filled)):
        return None
    fields = [text for text in line.filled if not names_dates(text)]
    if len(set(fields)) < len(fields):
        for tickers in reversed(filled[:at]):
            names = _stacked_names(line, tickers)
            series = [name for name in names if not names_dates(name)]
            if len(tickers.filled) > 1 and len(set(series)) == len(series):
                return Header(line, distinct_names(names), value_columns, line.number, width)
    if found and (found.last_line >= line.number or _heads_own_rows(found, lines, line)):
        return None
    return Header(line, distinct_names(_names_in(line, lines)), value_columns, line.number, width)


def _heads_own_rows(header: Header, lines: Sequence[Line], later: Line) -> bool:
    """Whether rows and then a gap follow a header, so that a `later` one starts a second table."""
    between = [line for line in lines if header.last_line < line.number < later.number]
    has_rows = any(is_value(text) for line in between[:1] for text in line.filled)
    return has_rows and not all(line.filled for line in between) and all(map(is_word, header.line.filled))


def _stacked_names(fields: Line, tickers: Line) -> list[str]:
    """`Close (IBM)`; or the ticker alone, if there is one field. A ticker holds up to the next one."""
    is_one_field = len({text for text in fields.filled if not names_dates(text)}) == 1
    names = []
    ticker = ""
    for at in range(fields.filled_width):
        name = fields.cell(at)
        ticker = tickers.cell(at) or ticker
        if name and ticker and at and not names_dates(name):
            name = ticker if is_one_field else f"{name} ({ticker})"
        names.append(name or unnamed(at))
    return names


def _names_in(line: Line, lines: Sequence[Line]) -> list[str]:
    names = [line.cell(position).lstrip("\ufeff") or unnamed(position) for position in range(line.filled_width)]
    names[0] = re.sub(r"^# (?!of )", "", names[0])  # as numpy writes a header
    below = [row.filled_width for row in lines if row.number > line.number and len(row.cells) == len(line.cells)]
    return names + [unnamed(position) for position in range(len(names), max(below, default=0))]


def _header_at(lines: Sequence[Line], wanted: int | None, context: Context) -> Header | None:
    """At the line that is `wanted`, or else wherever it seems to be."""
    lines = [line for line in lines if line.number >= (wanted or 0)]
    width = usual_width(lines)
    value_columns = value_columns_of(lines, width)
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
    names = distinct_names(_names_in(line, filled))
    doubtful = bool(units) and len(_unit_cells(units[0])) < 2 and not units[0].filled[0].startswith(("(", "["))
    return Header(line, names, value_columns, (units or [line])[-1].number, width, doubtful)


def _labels_above_data(
    filled: Sequence[Line], width: int, value_columns: Sequence[int], context: Context
) -> list[Line]:
    """The unbroken run of lines that name the numeric columns, just above the data."""
    filled_width = max((position + 1 for position in value_columns), default=0)
    run: list[Line] = []
    for at, line in enumerate(filled if value_columns else []):
        cells = [line.cell(position) for position in value_columns]
        words, values = sum(map(is_word, cells)), sum(map(is_value, cells))
        is_lone_unit = bool(run) and not line.cell(0) and _has_units(line, value_columns)
        is_label = words > 2 * values and (len(line.filled) >= min(width, 2) or is_lone_unit)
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
    for at, line in enumerate(rest[:_LONGEST_PREAMBLE]):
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
    if width == 2 and not filled[0].cell(0) and is_word(filled[0].cell(1)) and is_value(line.cell(1)):
        line = filled[0]  # one column beside an index, as pandas writes a series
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
    return Header(
        run[0], distinct_names([third.cell(0) if names_index else "Date", *names]), value_columns, last.number, width
    )


def report_preamble(lines: Sequence[Line], header: Header, context: Context) -> None:
    context.reading.header_line = None if header.is_given else header.line.number
    if header.doubtful_units:
        context.warn("units_assumed", f"Line {header.last_line} of `{context.name}` was taken for units, and left out.")
    above = [line for line in lines if line.number < header.line.number]
    if (
        not context.options.header_line
        and (table := _first_table(above, 0))
        and table[-1].number + 1 < header.line.number
    ):
        message = f"`{context.name}` holds another table from line {table[0].number}, which was not read. "
        context.warn("second_table", message + "Choose one with `header_line`.")
    for line in lines:
        if line.number <= header.last_line and line.number != header.line.number:
            is_above = header.is_given or line.number < header.line.number
            reason = "blank" if not line.filled else "title" if is_above else "units"
            context.reading.skip(reason, line.number)
