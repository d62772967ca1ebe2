"""Average marginal effects."""

from typing import Literal

from pydantic import Field

from betaline.schemas.common import (
    Caution,
    Confidence,
    FileReading,
    Group,
    Label,
    Reply,
    Rows,
    StrictFields,
    TableRequest,
    TableSource,
    Where,
)


class EffectsOptions(StrictFields):
    confidence: Confidence | None = Field(None, description="The level of intervals. Default: the model's own.")
    where: Where = None
    group: Group = None


class _Posted(StrictFields):
    data: TableSource = Field(description="The rows to average over, with the model's inputs and its target.")


class EffectsRequest(TableRequest, EffectsOptions, _Posted):
    pass


class MarginalEffect(Reply):
    term: str = Field(description="An input, for its slope; or `input[level]`, for the change from `reference`.")
    class_: Label | None = Field(None, alias="class", description="Several classes: whose probability changes.")
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None
    reference: str | None


class EffectsReply(Reply):
    model: str
    data: Literal["training", "posted"]
    rows: Rows
    effects: list[MarginalEffect]
    conventions: dict[str, str]
    reading: dict[str, FileReading]
    warnings: list[Caution]
