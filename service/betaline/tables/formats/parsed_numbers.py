"""Columns of a large CSV that were parsed straight to numbers, which takes less time and memory than their text."""

from collections.abc import Callable, Container

import pyarrow as pa
import pyarrow.compute as pc

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical
from betaline.tables.batches import Batches, arrow_column
from betaline.tables.cells.columns import Column, Kind, NumberColumn
from betaline.tables.cells.numbers import NumberMatches, plain_numbers
from betaline.tables.context import Cells, Dates, Floats
from betaline.tables.table import Table


def are_fractions(first_cells: Cells) -> bool:
    """Whether a column that starts so is one of numbers with a decimal point, and cannot be codes."""
    filled = first_cells.filter(pc.not_equal(first_cells, ""))
    return plain_numbers(filled) is not None and NumberMatches.of(filled).evidence[0] > 0


def has_doubtful_marks(first_cells: Cells) -> bool:
    return bool(NumberMatches.of(first_cells).marked_numbers.any()) and not are_fractions(first_cells)


def parsed_table(batches: Batches, as_text: Callable[[], pa.Table]) -> Table:
    """`as_text` reads the same table with every cell as it was written."""
    data = batches.joined()
    context = batches.context
    positions = {name: position for position, name in enumerate(batches.names)}

    def build(name: str) -> Column:
        column = arrow_column(name, data.column(positions[name]), context)
        if isinstance(column, NumberColumn):
            return _ParsedColumn(column, lambda: arrow_column(name, as_text().column(positions[name]), context))
        return column

    return Table(batches.names, data.num_rows, build, context)


class _ParsedColumn(Column):
    """It gives its numbers at once, and anything else as its text would."""

    def __init__(self, parsed: NumberColumn, as_text: Callable[[], Column]) -> None:
        super().__init__(parsed.name, parsed.context)
        self._parsed = parsed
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
        self.context.reading.decimal = self.context.reading.decimal or "."
