"""Columns of a large CSV that are parsed straight to numbers, which takes less time and memory than their text."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import isfinite

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical
from betaline.tables.batches import Batches, arrow_column
from betaline.tables.cells.columns import Column, Kind, NumberColumn
from betaline.tables.cells.numbers import (
    MISSING_WORDS,
    NO_DATA,
    NumberMatches,
    are_missing,
    is_number,
    matches,
    to_mask,
)
from betaline.tables.context import Cells, Dates, Floats, Mark, ReadOptions
from betaline.tables.table import Table

_SPELLINGS_OF_MISSING = {"", NO_DATA} | {
    "".join(letters) for word in MISSING_WORDS for letters in product(*({each, each.upper()} for each in word))
}


@dataclass(frozen=True)
class NumericColumns:
    """The `positions` of the columns that hold fractions with this decimal `mark`, and so cannot be codes.

    `missing` holds the texts for a missing value that the file is expected to use.
    """

    positions: Sequence[int] = ()
    mark: Mark = "."
    missing: Sequence[str] = ()

    @classmethod
    def of_sample(cls, sample: pa.Table, candidates: Sequence[int], options: ReadOptions) -> "NumericColumns":
        """From the text of some rows. All cells are matched at once, as each call compiles its pattern anew."""
        if not candidates:
            return cls()
        cells = pa.concat_arrays([chunk for position in candidates for chunk in sample.column(position).chunks])
        listed = [text for text in options.na_values if text == text.strip()]
        is_missing = to_mask(pc.or_(are_missing(cells), pc.is_in(cells, pa.array(["", *listed]))))
        with_points, with_commas = (to_mask(pc.match_substring(cells, mark)) & ~is_missing for mark in ".,")
        mark: Mark = options.decimal or ("," if with_commas.sum() > with_points.sum() else ".")
        # A column of numbers blanks the listed ones by their value, which it knows only if they are written plainly.
        plain = r"-?[0-9]+(\.[0-9]+)?" if mark == "." else "-?[0-9]+"
        if any(is_number(text.strip()) and not re.fullmatch(plain, text) for text in options.na_values):
            return cls()
        shape = (len(candidates), sample.num_rows)
        is_bare = matches(cells, f"^ *[-+]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)? *$") & ~is_missing
        may_be_thousands = matches(cells, f"^ *[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}([^0-9]|$)")
        is_fraction = is_bare & (with_points if mark == "." else with_commas) & ~may_be_thousands
        chosen = (is_bare | is_missing).reshape(shape).all(axis=1) & is_fraction.reshape(shape).any(axis=1)
        missing = {"", *listed, *pc.unique(cells.filter(is_missing)).to_pylist()}
        return cls(np.compress(chosen, candidates).tolist(), mark, sorted(missing))

    def with_any_missing(self) -> "NumericColumns":
        """Arrow indexes these texts anew for each column of each chunk, so they are all listed only where needed."""
        return replace(self, missing=sorted(_SPELLINGS_OF_MISSING.union(self.missing)))

    def is_disputed(self, others: Iterable[Cells]) -> bool:
        """Whether any cell of the `others` can only have the other mark. All the file's text then has a vote."""
        rival = "," if self.mark == "." else "."
        texts = pa.chunked_array([chunk for cells in others for chunk in cells.chunks], pa.string())
        marked = pc.utf8_trim_whitespace(pc.unique(texts.filter(pc.match_substring(texts, rival))))
        return len(marked) > 0 and NumberMatches.of(marked).evidence[rival == ","] > 0


def parsed_table(batches: Batches, mark: Mark, as_text: Callable[[], pa.Table]) -> Table:
    """`as_text` reads the same table with every cell as it was written."""
    data = batches.joined()
    context = batches.context
    positions = {name: position for position, name in enumerate(batches.names)}

    def build(name: str) -> Column:
        def written() -> Column:
            return arrow_column(name, as_text().column(positions[name]), context)

        cells = data.column(positions[name])
        if cells.type != pa.float64():
            return arrow_column(name, cells, context)
        # Arrow takes words such as inf for numbers. Their text decides how they are refused.
        is_finite = isfinite(pc.call_function("sum", [cells]).as_py() or 0)
        return _ParsedColumn(NumberColumn(name, context, cells), mark, written) if is_finite else written()

    return Table(batches.names, data.num_rows, build, context)


class _ParsedColumn(Column):
    """It gives its numbers at once, and anything else as its text would."""

    def __init__(self, parsed: NumberColumn, mark: Mark, as_text: Callable[[], Column]) -> None:
        super().__init__(parsed.name, parsed.context)
        self._parsed = parsed
        self._mark = mark
        self._as_text = as_text

    @cached_property
    def _text(self) -> Column:
        return self._as_text()

    def kind(self) -> Kind:
        self._note_mark()
        return "number"

    def numbers(self) -> Floats:
        self._note_mark()
        return self._parsed.numbers()

    @property
    def needs_gathering(self) -> bool:
        return True

    def gathered_in(self, room: Floats) -> Floats:
        self._note_mark()
        return self._parsed.gathered_in(room)

    def labels(self, known: Container[str] | None = None) -> Categorical:
        return self._text.labels(known)

    def texts(self) -> Categorical:
        return self._text.texts()

    def dates(self) -> Dates:
        return self._text.dates()

    def arrow(self) -> Cells:
        return self._text.arrow()

    def _note_mark(self) -> None:
        self.context.reading.decimal = self.context.reading.decimal or self._mark
