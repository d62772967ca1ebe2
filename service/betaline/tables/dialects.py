"""How the lines of delimited text divide into cells, and how that is found from the first of them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from betaline.tables.context import Context
from betaline.tables.header import Header, Line, find_header, is_value, is_word, usual_width, value_columns_of
from betaline.tables.table import is_unnamed, unnamed

WIDE_GAP = "  "  # as a delimiter: two spaces or more, so that a cell may hold single ones

_DELIMITERS = "\t;|,"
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
        return (Line(reader.line_num, cells) for cells in reader)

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
        return self._with_row_names(lines, texts, context)

    def _with_row_names(self, lines: list[Line], texts: list[str], context: Context) -> list[Line]:
        """R leaves its row names out of the header, which is then one name short. Add one for them."""
        width = usual_width(lines)
        rows = [line for line in lines if len(line.cells) == width and line.filled]
        at = lines.index(rows[0]) - 1 if rows and width > 1 else -1
        if at < 0 or context.options.column_names or not len(lines[at].cells) == len(lines[at].filled) == width - 1:
            return lines
        names = lines[at]
        # Without quotes, the spare field may come of a decimal comma, and a lone name may be a title.
        mark = self.quote or '"'
        is_quoted = all(texts[line.number - 1].startswith(mark + line.cells[0] + mark) for line in (names, rows[0]))
        if not is_quoted and (self.delimiter == "," or width == 2 or not any(map(is_word, names.filled))):
            return lines
        are_row_names = len({row.cell(0) for row in rows} - {""}) == len(rows) and any(row.cell(-1) for row in rows)
        if not are_row_names or any(len(line.cells) == width - 1 > 1 for line in lines[at + 1 :]):
            return lines
        header = find_header(lines, context)
        if header and header.line != names and (not is_quoted or all(map(is_word, header.line.filled))):
            return lines
        return [*lines[:at], Line(names.number, [unnamed(0), *names.cells]), *lines[at + 1 :]]


def choose_delimiter(texts: list[str], context: Context) -> str:
    """The one that splits the most lines evenly under a header. Commas lose ties, as they also occur in numbers."""
    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in text for text in texts)]
    present = [delimiter for delimiter in present if delimiter != context.options.quote]
    given = context.options.delimiter
    if given and ("delimiter" not in context.options.shared or any(given in text for text in texts)):
        return (_spacing(texts, context) or given) if given == " " else given
    headers: dict[str, Header] = {}
    evenness: dict[str, int] = {}
    for delimiter in present:
        lines = Dialect.of(delimiter, context).sample(texts, context)
        width = usual_width(lines)
        header = find_header(lines, context) if width > 1 else None
        if header and header.width > 1:
            headers[delimiter] = header
            below = lines[max(header.line.number - 1, 0) :]
            evenness[delimiter] = sum(len(line.cells) in (width, len(header.line.cells)) for line in below)
    best = max(evenness, key=evenness.__getitem__, default=None)
    if best and not any(map(is_value, headers[best].line.filled)):
        return best
    # Spaces come last, as they also occur in text, and as padding beside a true delimiter.
    is_padding = any(re.search(r"\t|[;|,] | [;|,]", text) for text in texts[len(texts) // 2 :] if '"' not in text)
    if not (best and is_padding) and (spacing := _spacing(texts, context, rival=evenness.get(best or "", 0))):
        return spacing
    if best or not present:
        return best or ","
    first, *rest = [text.strip() for text in texts if text.strip()] or [""]
    # One column of numbers with commas in them.
    is_alone = "," not in first or len(context.options.column_names or ()) == 1
    return ";" if present == [","] and is_alone and all(map(is_value, rest)) else present[-1]


def _spacing(texts: list[str], context: Context, rival: int = 0) -> str | None:
    """How spaces divide the columns, if they divide more lines than a `rival` does. One column may hold spaces too."""
    filled = [text.strip() for text in texts if text.strip()]
    is_lined_up = 2 * sum(bool(_LINED_UP.search(text)) for text in filled) > len(filled)
    names = context.options.column_names
    if len(names) == 1 if names else 2 * sum(map(is_value, filled)) >= len(filled):
        return None
    scores = {}
    for delimiter in (" ", WIDE_GAP):
        lines = Dialect.of(delimiter, context).sample(texts, context)
        width = usual_width(lines)
        even = [line for line in lines if len(line.cells) == width]
        has_numbers = len(value_columns_of(lines, width)) > 1 and 2 * len(even) > len(filled)
        if width > 1 and len(even) > rival and (is_lined_up or has_numbers or names):
            scores[delimiter] = (len(even), not is_unnamed(even[0].cell(0)))
    return max(scores, key=scores.__getitem__, default=None)
