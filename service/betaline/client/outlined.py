"""A short prediction that came as JSON, with the empty Arrow table that its figures would fill."""

import base64
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

    from betaline.client.arrow_answers import ArrowDocument

EMPTY_TABLE = "empty_table"


class OutlinedDocument(dict[str, Any]):
    """Like an `ArrowDocument`, it has a table too, but it fills that only if asked."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._empty_table = document.pop(EMPTY_TABLE)
        super().__init__(document)

    @cached_property
    def _arrow(self) -> "ArrowDocument":
        import pyarrow as pa

        from betaline.client.arrow_answers import ArrowDocument

        arrow = ArrowDocument.read(base64.b64decode(self._empty_table))
        columns = dict(pair for name, shape in arrow.layout.items() for pair in _columns(shape, self[name]))
        arrow.table = pa.Table.from_pydict(columns, arrow.table.schema.remove_metadata())
        return arrow

    @property
    def layout(self) -> dict[str, Any]:
        return self._arrow.layout

    @property
    def table(self) -> "pa.Table":
        return self._arrow.table

    def columns_of(self, name: str) -> "pa.Table":
        return self._arrow.columns_of(name)


def _columns(shape: Any, items: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each column that `shape` names, from a field's item for each row. A short list is padded with nulls."""
    if isinstance(shape, str):
        yield shape, items
    elif isinstance(shape, dict):
        for key, part in shape.items():
            yield from _columns(part, [item[key] if item else None for item in items])
    else:
        for at, part in enumerate(shape):
            yield from _columns(part, [item[at] if item and at < len(item) else None for item in items])
