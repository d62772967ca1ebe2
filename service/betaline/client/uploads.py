"""Whatever stands for a table, as the parts of a form."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

from betaline.client.extras import ARROW_ADVICE, has_arrow
from betaline.client.frames import as_arrow, as_stream, columns_of, is_plain, is_short
from betaline.client.pieces import Pieces
from betaline.client.plain_values import as_json

_FILE_NAME = re.compile(r".*([/\\].*|\.(csv|tsv|txt|jsonl?|xls[xb]?|ods|parquet|arrow|feather|arff|gz|zip))", re.I)


class _Frame(Protocol):
    """A frame or a series of pandas' or polars', an Arrow table, or a numpy array with named fields."""

    def __len__(self) -> int: ...
    @property
    def shape(self) -> tuple[int, ...]: ...


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


@dataclass(frozen=True)
class File:
    """A file's content under a name. The name matters for a vendor's prices, where it says which asset they are."""

    name: str
    content: bytes | Path | Pieces = field(repr=False)


Table: TypeAlias = (
    _Frame
    | _ArrowStream
    | Mapping[Any, Any]
    | Sequence[Mapping[str, Any]]
    | str
    | os.PathLike[str]
    | bytes
    | IO[bytes]
    | File
)
Tables: TypeAlias = Table | Sequence[Table]


def table_parts(name: str, source: Any, *, index_name: str | None) -> list[str | File]:
    """The field `name` as files, datasets' names or JSON. An unnamed index of dates takes the `index_name`."""
    try:
        if not _is_several(source):
            return [_part(source, index_name)]
        parts = [_part(each, index_name) for each in source]
    except TypeError as error:
        raise TypeError(f"`{name}` cannot be sent as a table: {error}.") from error
    return [File(".json", part.encode()) if isinstance(part, JsonTable) else part for part in parts]


class JsonTable(str):
    """A table in a form's text. Among several tables, it has to be a file."""


def _is_several(source: object) -> bool:
    """Unlike a list of records or of rows."""
    is_listed = isinstance(source, list | tuple) and len(source) > 0
    return is_listed and not any(isinstance(each, Mapping | list | tuple | int | float) for each in source)  # type: ignore[attr-defined]


def _part(source: Any, index_name: str | None) -> str | File:
    if isinstance(source, File):
        return source
    if isinstance(source, str) and (source.startswith(("dataset:", "served:")) or not _FILE_NAME.fullmatch(source)):
        if not source.removeprefix("dataset:"):  # a form would leave it out, and a refit would then use other rows
            raise TypeError("the name is empty")
        return source.removeprefix("dataset:")
    if isinstance(source, str | os.PathLike):
        return File(Path(source).name, Path(source).expanduser())
    # Files without a name get only an extension, which the server does not take for an asset's name.
    if isinstance(source, bytes | bytearray | memoryview):
        return File(".csv", bytes(source))
    if callable(getattr(type(source), "read", None)):
        content = source.read()
        own_name = getattr(source, "name", None)
        file_name = Path(own_name).name if isinstance(own_name, str) else ".csv"
        return File(file_name, content.encode() if isinstance(content, str) else content)
    if (for_json := is_plain(source)) and (is_short(source) or not has_arrow()):
        return JsonTable(as_json(source))
    columns = columns_of(source, index_name)
    if columns is not None and not has_arrow():
        _require_json_suffices(columns)
    elif columns is not None and (table := as_arrow(columns)) is not None:
        return File(".arrow", as_stream(table, for_json=for_json))
    return JsonTable(as_json(source) if columns is None else _columns_as_json(columns))


def _require_json_suffices(columns: Sequence[tuple[str, Any]]) -> None:
    if len({name for name, _ in columns}) < len(columns):
        raise TypeError("two columns have the same name")
    for name, cells in columns:
        if str(getattr(cells, "dtype", "")).startswith(("category", "Categorical", "Enum")):
            raise TypeError(f"only Arrow can say that the column {name!r} is a category. {ARROW_ADVICE}")


def _columns_as_json(columns: Sequence[tuple[str, Any]]) -> str:
    """For columns that Arrow cannot hold, such as one of numbers and text."""
    pairs = []
    for name, cells in columns:
        try:
            pairs.append(f"{as_json(name)}: {as_json(cells)}")
        except TypeError as error:
            raise TypeError(f"in the column {name!r}, {error}") from error
    return "{" + ", ".join(pairs) + "}"
