"""Screening: what each column of a table tells of a target."""

from typing import Literal

from pydantic import Field

from betaline.schemas.common import (
    Caution,
    ColumnName,
    FileReading,
    Label,
    Reply,
    StrictFields,
    TableRequest,
    TableSource,
    Where,
)


class _Screening(StrictFields):
    data: TableSource = Field(description="The target and the columns to screen.")
    target: ColumnName = Field(description="A column of two classes or, with `exposure`, of counts.")
    positive_class: Label | None = Field(None, description="The event. Default: the last label, sorted unless ordered.")
    columns: list[ColumnName] | None = Field(None, min_length=1, description="Default: every other column.")
    weights: ColumnName | None = Field(None, description="A column of weights, as in a fit.")
    exposure: ColumnName | None = Field(
        None, description="To screen for a rate: the column that `target` is counted over."
    )
    where: Where = None


class ScreeningRequest(TableRequest, _Screening):
    pass


class Candidate(Reply):
    name: str
    information_value: float = Field(description="Less what as many levels give by chance, so noise scores about 0.")
    gini: float = Field(description="Of the levels in the order of their risk, with the same correction.")
    missing_share: float
    levels: int = Field(description="A category's levels, or the bands that a number was cut into.")
    term: str = Field(description="How to write the column in a formula.")


class SetAsideColumn(Reply):
    name: str
    reason: Literal["identifier", "leak", "constant", "date", "unreadable"]
    detail: str
    information_value: float | None
    term: str | None


class ScreeningReply(Reply):
    target: str
    positive_class: Label | None
    rows_used: int
    candidates: list[Candidate]
    set_aside: list[SetAsideColumn]
    reading: dict[str, FileReading]
    warnings: list[Caution]
