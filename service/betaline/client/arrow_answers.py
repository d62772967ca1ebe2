"""An answer that came as Arrow: a table, and in its metadata an outline of the JSON document that it stands for."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa


class ArrowDocument(Mapping[str, Any]):
    """A field that lies in the table becomes Python objects only when it is read."""

    def __init__(self, table: pa.Table) -> None:
        outline = json.loads(table.schema.metadata[b"outline"])
        self.table = table
        self.layout: dict[str, Any] = outline["layout"]
        self._fields: dict[str, Any] = outline["fields"]
        self._null_with: str | None = outline["null_with"]

    @classmethod
    def read(cls, content: bytes | memoryview) -> "ArrowDocument":
        table = pa.ipc.open_stream(content).read_all()
        if b"outline" not in (table.schema.metadata or {}):
            raise ValueError("it has no outline, so the server is older than this client")
        if not any(map(pa.types.is_dictionary, table.schema.types)):
            return cls(table)
        # The server writes repeated text as a dictionary in long results only, and a result's types must not vary.
        columns = [
            cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
            for cells in table.columns
        ]
        return cls(pa.table(columns, names=table.column_names, metadata=table.schema.metadata))

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields | self.layout)

    def __len__(self) -> int:
        return len(self._fields | self.layout)

    def __contains__(self, name: object) -> bool:
        return name in self._fields or name in self.layout

    def __getitem__(self, name: str) -> Any:
        if name in self._fields:
            return self._fields[name]
        shape = self.layout[name]
        items = self._items(shape)
        if self._null_with is None or isinstance(shape, str) or not self.table[self._null_with].null_count:
            return items
        blank = self.table[self._null_with].is_null().to_pylist()
        return [None if is_blank else item for item, is_blank in zip(items, blank, strict=True)]

    def columns_of(self, name: str) -> pa.Table:
        return self.table.select(list(_names_in(self.layout[name])))

    def _items(self, shape: Any) -> list[Any]:
        """One for each row."""
        if isinstance(shape, str):
            return _as_json(self.table[shape])
        parts = [self._items(part) for part in (shape.values() if isinstance(shape, dict) else shape)]
        rows = zip(*parts, strict=True) if parts else [()] * self.table.num_rows
        if isinstance(shape, dict):
            return [dict(zip(shape, row, strict=True)) for row in rows]
        if shape and isinstance(shape[0], dict):  # a list of up to so many objects, such as a row's reasons
            return [[item for item in row if next(iter(item.values())) is not None] for row in rows]
        return list(map(list, rows))


def _names_in(shape: Any) -> Iterator[str]:
    if isinstance(shape, str):
        yield shape
        return
    for part in shape.values() if isinstance(shape, dict) else shape:
        yield from _names_in(part)


def _as_json(cells: pa.ChunkedArray) -> list[Any]:
    values: list[Any] = cells.to_pylist()
    if pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
        return [value and value.isoformat() for value in values]
    return [None if value is None else str(value) for value in values] if pa.types.is_decimal(cells.type) else values
