"""Stored datasets."""

from typing import Any, Literal

from pydantic import Field

from betaline.schemas.common import Caution, FileReading, Reply, StrictFields, TableRequest, TableSource, Where


class _DatasetCore(StrictFields):
    data: TableSource = Field(description="The table to store.")


class DatasetRequest(TableRequest, _DatasetCore):
    pass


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


class RowRange(StrictFields):
    where: Where = None
    offset: int = Field(0, ge=0, lt=2**62, description="How many rows to skip, of those that pass `where`.")
    limit: int | None = Field(None, ge=1, lt=2**62, description="Default: 1000 as JSON, and every row as a table.")


class DatasetRows(Reply):
    rows: list[dict[str, Any]]
    next_offset: int | None
    filtered: int | None = Field(None, description="With `where`: how many of the dataset's rows it leaves out.")
