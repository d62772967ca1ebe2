"""Stored datasets."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from betaline.schemas.common import (
    Caution,
    ColumnName,
    FileReading,
    Reply,
    StrictFields,
    TableRequest,
    TableSource,
    Where,
)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


class _DatasetCore(StrictFields):
    data: TableSource = Field(description="The table to store.")


class DatasetRequest(TableRequest, _DatasetCore):
    pass


class _RowsCore(StrictFields):
    data: TableSource = Field(description="The rows to add. A column that is left out keeps its values.")
    key: Annotated[list[ColumnName], Field(min_length=1, max_length=20), BeforeValidator(_as_list)] = Field(
        description="The columns that identify a row, such as `date`, or `date` and `asset`."
    )


class RowsRequest(TableRequest, _RowsCore):
    pass


class RowsReply(Reply):
    name: str
    rows_added: int
    rows_replaced: int = Field(description="The rows sent whose key the dataset had, whether or not they changed it.")
    columns_added: list[str]
    rows: int = Field(description="In the dataset now.")
    sha256: str
    reading: dict[str, FileReading]
    warnings: list[Caution]


class DatasetColumn(Reply):
    name: str
    type: Literal["number", "category", "date", "other"]
    missing: int
    min: float | str | None
    max: float | str | None
    levels: int | None = Field(description="How many distinct values a category has, where it is all in one part.")
    problem: str | None = Field(description="What a request that uses this column would be told.")


class DatasetItem(Reply):
    name: str
    created_at: str
    rows: int
    bytes: int


class DatasetPart(Reply):
    number: int
    rows: int


class DatasetReply(DatasetItem):
    sha256: str = Field(description="Of the dataset as it is stored. A model's `source` holds the same digest.")
    parts: list[DatasetPart]
    columns: list[DatasetColumn]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    model: str | None = Field(None, description="The version that scored it, if it is a scoring job's output.")


class RowRange(StrictFields):
    where: Where = None
    offset: int = Field(0, ge=0, lt=2**62, description="How many rows to skip, of those that pass `where`.")
    limit: int | None = Field(None, ge=1, lt=2**62, description="Default: 1000 as JSON, and every row as a table.")


class DatasetRows(Reply):
    rows: list[dict[str, Any]]
    next_offset: int | None
    filtered: int | None = Field(None, description="With `where`: how many of the dataset's rows it leaves out.")
