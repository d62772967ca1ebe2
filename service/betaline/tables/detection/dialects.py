"""How the lines of delimited text divide into cells, and how that is found from the first of them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from betaline.tables.context import Context
from betaline.tables.detection.header import Header, Line, find_header, is_value, is_word, usual_width, value_columns_of
from betaline.tables.table import is_unnamed, unnamed

WIDE_GAP = "  "  # as a delimiter: two spaces or more, so that a cell may hold single ones

_DELIMITERS = "\t;|,"
_OUTSIDE_NUMBERS = re.compile(r"[\t;|]|(?<![0-9]),|,(?![0-9])")
_LINED_UP = re.compile(r'\S {2,}\S|\S" \S|\S "')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None

    @classmethod
    def of(cls, delimiter: str, context: Context) -> "Dialect":
        quote = context.options.quote or '"'
        if quote == delimiter:
            raise context.error("invalid_request", "`quote` cannot be the delimiter too.")
        return cls(delimiter, None if quote == "none" else quote)

    def split(self, texts: Iterable[str], *, strict: bool) -> Iterator[Line]:
        """A line's number is where it ends: a quoted cell may span several."""
        delimiter = self.delimiter
        if delimiter == WIDE_GAP:
            texts = (re.sub(" {2,}", "\t", text.strip()) for text in texts)
            delimiter = "\t"
        elif delimiter == " ":
            texts = (re.sub(r"(?<! ) +(?=[\r\n]*$)", "", text) for text in texts)
        reader = csv.reader(
            texts,
            delimiter=delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=strict or delimiter == " ",
            strict=strict,
        )
        for cells in reader:
            is_comment = self.delimiter == " " and cells[:1] == ["#"]
            yield Line(reader.line_num, [" ".join(cells)] if is_comment else cells)

    def sample(self, texts: list[str], context: Context) -> list[Line]:
        """The first lines, split leniently, for the header to be sought in."""
        delimiter = self.delimiter
        # A space before a quote hides it from the parser, but otherwise spaces help to tell a title from a header.
        if delimiter != WIDE_GAP and any(f"{delimiter} {self.quote}" in text for text in texts if self.quote):
            texts = [re.sub(rf"{re.escape(delimiter)} +", delimiter, text) for text in texts]
        try:
            lines = list(self.split(texts, strict=False))
        except csv.Error:
            lines = [Line(number, text.rstrip("\r\n").split(delimiter)) for number, text in enumerate(texts, 1)]
        width = usual_width(lines)
        first = next((at for at, line in enumerate(lines) if len(line.cells) == width and line.filled), 0)
        if first and width > 1 and not context.options.column_names:
            above = lines[first - 1]
            if self._lacks_row_names(lines, first, texts, context):
                lines[first - 1] = Line(above.number, [unnamed(0), *above.cells])
            elif delimiter == " " and above.cell(0).startswith("# ") and any(map(is_value, lines[first].filled)):
                words = above.cell(0).split()  # numpy writes its header as a comment
                lines[first - 1] = Line(above.number, words[-width:]) if len(words) - width in (0, 1) else above
        return lines

    def _lacks_row_names(self, lines: list[Line], first: int, texts: list[str], context: Context) -> bool:
        """Whether the line above the `first` of full width is a header one name short, as R writes over row names."""
        names = lines[first - 1]
        width = len(lines[first].cells)
        rows = [line for line in lines if len(line.cells) == width and line.filled]
        if not len(names.cells) == len(names.filled) == width - 1:
            return False
        # Without quotes, the spare field may come of a decimal comma, and a lone name may be a title.
        mark = self.quote or '"'
        is_quoted = all(texts[line.number - 1].startswith(mark + line.cells[0] + mark) for line in (names, rows[0]))
        if not is_quoted and (self.delimiter == "," or width == 2 or not any(map(is_word, names.filled))):
            return False
        are_row_names = len({row.cell(0) for row in rows} - {""}) == len(rows) and any(row.cell(-1) for row in rows)
        if not are_row_names or any(len(line.cells) == width - 1 > 1 for line in lines[first:]):
            return False
        header = find_header(lines, context)
        return header is None or header.line == names or (is_quoted and not all(map(is_word, header.line.filled)))


class FirstLines:
    """The start of a file. Each delimiter is tried on it only once, which matters if it has thousands of columns."""

    def __init__(self, texts: list[str], context: Context) -> None:
        self.texts = texts
        self.context = context
        self._lines: dict[str, list[Line]] = {}
        self._headers: dict[str, Header | None] = {}

    def split(self, delimiter: str) -> list[Line]:
        if delimiter not in self._lines:
            self._lines[delimiter] = Dialect.of(delimiter, self.context).sample(self.texts, self.context)
        return self._lines[delimiter]

    def header(self, delimiter: str) -> Header | None:
        if delimiter not in self._headers:
            self._headers[delimiter] = find_header(self.split(delimiter), self.context)
        return self._headers[delimiter]


def choose_delimiter(first_lines: FirstLines) -> str:
    """The one that splits the most lines evenly under a header. Commas lose ties, as they also occur in numbers."""
    texts, context = first_lines.texts, first_lines.context
    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in text for text in texts)]
    present = [delimiter for delimiter in present if delimiter != context.options.quote]
    given = context.options.delimiter
    if given and ("delimiter" not in context.options.shared or any(given in text for text in texts)):
        return (_spacing(texts, context) or given) if given == " " else given
    # Spaces also occur in text and as padding, so they come first only if no other delimiter stands outside a number.
    if not any(_OUTSIDE_NUMBERS.search(text) for text in texts) and (spacing := _spacing(texts, context)):
        return spacing
    evenness: dict[str, int] = {}
    for delimiter in present:
        if len(texts) not in evenness.values():  # which no later one could beat
            evenness[delimiter] = _even_lines(first_lines, delimiter)
    if any(evenness.values()):
        return max(evenness, key=evenness.__getitem__)
    if not present:
        return ","
    if spacing := _spacing(texts, context):
        return spacing
    first, *rest = [text.strip() for text in texts if text.strip()] or [""]
    # One column of numbers with commas in them.
    is_alone = "," not in first or len(context.options.column_names or ()) == 1
    return ";" if present == [","] and is_alone and all(map(is_value, rest)) else present[-1]


def _even_lines(first_lines: FirstLines, delimiter: str) -> int:
    """How many lines it splits evenly, from a header on."""
    lines = first_lines.split(delimiter)
    width = usual_width(lines)
    header = first_lines.header(delimiter) if width > 1 else None
    if header is None or header.width == 1:
        return 0
    return sum(len(line.cells) in (width, len(header.line.cells)) for line in lines[max(header.line.number - 1, 0) :])


def _spacing(texts: list[str], context: Context) -> str | None:
    """How spaces divide the columns, if they do. One column may hold spaces too."""
    filled = [text.strip() for text in texts if text.strip() and not text.startswith("# ")]
    is_lined_up = 2 * sum(bool(_LINED_UP.search(text)) for text in filled) > len(filled)
    names = context.options.column_names
    spaced_digits = [text for text in filled if " " in text and text.lstrip("-")[:1].isdigit()]
    are_values = 2 * sum(map(is_value, filled)) >= len(filled) and all(map(is_value, spaced_digits))  # as 1 234 is
    if len(names) == 1 if names else are_values:
        return None
    scores = {}
    for delimiter in (" ", WIDE_GAP):
        lines = Dialect.of(delimiter, context).sample(texts, context)
        width = usual_width(lines)
        even = [line for line in lines if len(line.cells) == width]
        has_numbers = len(value_columns_of(lines, width)) > 1 and 2 * len(even) > len(filled)
        is_named = names and len(names) == width and not any("," in text for text in filled)
        if width > 1 and (is_lined_up or has_numbers or is_named):
            scores[delimiter] = (len(even), not is_unnamed(even[0].cell(0)))
    return max(scores, key=scores.__getitem__, default=None)
