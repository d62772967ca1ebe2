"""Text read a row group at a time must get the type and labels that the whole column would give it."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from betaline.engine.data.frame import Categorical
from betaline.tables.cells.columns import Column, Kind, code_cells
from betaline.tables.context import Cells, Floats, Label

_SAMPLE_ROWS = 100_000


def count_texts(cells: Cells, most: int) -> dict[str, int]:
    """The first distinct texts, and how often each occurs."""
    counted = pc.value_counts(pc.drop_null(cells))[:most]
    return dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))


def representative_sample(counts: Mapping[str, int]) -> list[str]:
    """A short column that gets the type that the whole would: each text once, then repeats in proportion."""
    share = min(_SAMPLE_ROWS / max(sum(counts.values()), 1), 1)
    return [*counts, *(text for text, count in counts.items() for _ in range(round(count * share) - 1))]


@dataclass(frozen=True)
class InferredType:
    kind: Kind
    labels: Mapping[str, Label | None]
    date_format: str | None = None


class TypedColumn(Column):
    def __init__(self, text: Column, inferred: InferredType) -> None:
        super().__init__(text.name, text.context)
        self._text, self._inferred = text, inferred

    def kind(self) -> Kind:
        return self._inferred.kind

    def holds_numbers(self) -> bool:
        return False  # the sample has been searched for typos

    def numbers(self) -> Floats:
        return self._text.numbers()

    def labels(self, known: Container[str] | None = None) -> Categorical:
        coded = code_cells(self.arrow())
        return coded.relabel([self._inferred.labels[str(text)] for text in coded.labels])

    def as_written(self) -> tuple[Column, str | None]:
        """Its cells as text, and the way in which the whole column writes any dates."""
        return self._text, self._inferred.date_format

    def arrow(self) -> Cells:
        return self._text.arrow()


def padded(texts: list[str], rows: int) -> Cells:
    return pa.chunked_array([pa.array([*texts, *[None] * (rows - len(texts))], pa.large_string())])
