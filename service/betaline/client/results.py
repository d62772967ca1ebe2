"""What results can do besides hold fields: become data frames, show themselves, and be saved."""

import html
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, get_args, get_origin, overload

from betaline.client.extras import ARROW_ADVICE, has_arrow
from betaline.client.records import Record, alternatives, field_types
from betaline.summary_text import summary_text

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

Item = TypeVar("Item")


class Tabular(Record):
    """A result with a main table. Each conversion can name another of its fields instead, such as `lift`."""

    _main: ClassVar[str]

    def __init__(self, document: Mapping[str, Any], main: str | None = None, index: Any = None) -> None:
        """`index` is pandas' labels of the rows that were sent, where the table has a row for each."""
        super().__init__(document)
        self._chosen = main or self._main
        self._index = index

    def to_arrow(self, table: str | None = None) -> "pa.Table":
        if not has_arrow():
            raise ImportError(f"A result becomes a table through Arrow. {ARROW_ADVICE}.")
        name = table or self._chosen
        if self._came_as_arrow(name):
            document: Any = self._document
            return document.table if name == self._main else document.columns_of(name)
        rows = self._document.get(name)
        if isinstance(rows, dict):
            return _table_of([{"name": key, "value": value} for key, value in rows.items()], {})
        if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
            raise ValueError(f"This {type(self).__name__} has no table {name!r}.")
        return _table_of(self[name], _column_types(self._types.get(name)))

    def to_pandas(self, table: str | None = None) -> "pd.DataFrame":
        source = self.to_arrow(table)
        import pandas as pd
        import pyarrow as pa

        frame: pd.DataFrame = source.to_pandas(date_as_object=False)
        for name, cells in zip(source.column_names, source.columns, strict=True):
            if pa.types.is_integer(cells.type) and cells.null_count:  # as floats, long ids would lose digits
                frame[name] = pd.array(cells.to_pylist(), "UInt64" if cells.type == pa.uint64() else "Int64")
        if self._index is not None and self._came_as_arrow(table or self._main):
            frame.index = self._index[frame["row"] - 1] if self._main == "residuals" else self._index
        return frame

    def to_polars(self, table: str | None = None) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.to_arrow(table))

    def _came_as_arrow(self, name: str) -> bool:
        return name in getattr(self._document, "layout", ())

    def _shown(self, name: str) -> str:
        rows = self.to_arrow(name).num_rows if self._came_as_arrow(name) else 0
        return f"<{rows} rows>" if rows > 100 else super()._shown(name)


def _column_types(hint: Any) -> dict[str, Any]:
    """Of a field that is a list of records."""
    kinds = [get_args(option)[0] for option in alternatives(hint) if get_origin(option) is list]
    return field_types(kinds[0]) if kinds and isinstance(kinds[0], type) else {}


def _table_of(rows: Sequence[Any], hints: Mapping[str, Any]) -> "pa.Table":
    import pyarrow as pa

    def column(name: str) -> pa.Array:
        values = [row[name] if name in row else None for row in rows]  # noqa: SIM401 (a record has no `get`)
        if all(value is None for value in values):
            is_number = {float, int} & set(alternatives(hints.get(name, float)))
            return pa.array(values, pa.float64() if is_number else pa.string())
        try:
            return pa.array(values)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # labels of several types
            return pa.array([None if value is None else str(value) for value in values])

    names = dict.fromkeys(name for row in rows for name in row) or hints
    return pa.table({name: column(name) for name in names})


class Page(Tabular, Generic[Item]):
    """Its `items` can also be counted, indexed and looped over directly."""

    _main = "items"
    items: list[Item]

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __contains__(self, item: object) -> bool:
        return item in self.items

    @overload
    def __getitem__(self, name: int) -> Item: ...
    @overload
    def __getitem__(self, name: str) -> Any: ...
    def __getitem__(self, name: str | int) -> Any:
        return super().__getitem__(name) if isinstance(name, str) else self.items[name]


class Summarized(Tabular):
    """A model, which shows itself as its summary."""

    _main = "coefficients"

    @property
    def ref(self) -> str:
        """`name@version`, which stands for this version and no other."""
        return f"{self['name']}@{self['version']}"

    def summary(self) -> str:
        return summary_text(self.to_dict()).rstrip("\n")

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        # The classes keep a notebook from reading the text between two dollar signs as mathematics.
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(self.summary())}</pre>'


def nothing(_: object) -> None:
    """The result of a deletion."""


@dataclass(frozen=True)
class Download:
    """An answer as the server wrote it, such as a report, a plot or a CSV file. A notebook shows pages and plots."""

    content: bytes = field(repr=False)
    media_type: str
    headers: Mapping[str, str] = field(repr=False)

    @property
    def text(self) -> str:
        return self.content.decode()

    def json(self) -> Any:
        return json.loads(self.content)

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.content)

    def _repr_html_(self) -> str | None:
        if self.media_type != "text/html":
            return None
        return f'<iframe sandbox srcdoc="{html.escape(self.text)}" width="100%" height="700"></iframe>'

    def _repr_svg_(self) -> str | None:
        return self.text if self.media_type == "image/svg+xml" else None

    def _repr_png_(self) -> bytes | None:
        return self.content if self.media_type == "image/png" else None
