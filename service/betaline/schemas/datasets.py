"""Stored datasets."""

from typing import Literal

from pydantic import Field

from betaline.schemas.common import Caution, FileReading, Reply, StrictFields, TableRequest, TableSource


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
    levels: int | None = Field(description="How many distinct values a category has.")
    problem: str | None = Field(description="What a request that uses this column would be told.")


class DatasetItem(Reply):
    name: str
    created_at: str
    rows: int
    bytes: int


class DatasetReply(DatasetItem):
    columns: list[DatasetColumn]
    reading: dict[str, FileReading]
    warnings: list[Caution]
