"""A model's rating table or points table."""

from typing import Annotated, Literal

from pydantic import Field

from betaline.schemas.common import (
    Caution,
    ColumnName,
    FileReading,
    Label,
    Reply,
    Rows,
    StrictFields,
    TableRequest,
    TableSource,
    Where,
)
from betaline.schemas.predictions import Points

_Values = Annotated[list[Annotated[float, Field(allow_inf_nan=False)]], Field(min_length=1, max_length=1000)]


class RatingTableOptions(StrictFields):
    points: Points | None = Field(
        None, description='Logit models: a scale, as in {"base": 600, "odds": 50, "double": 20}.'
    )
    adverse: Label | None = Field(None, description="The class that is the bad outcome, as in a prediction.")
    at: dict[ColumnName, _Values] | None = Field(
        None, description='The values at which to list smooth inputs, as in {"age": [18, 21, 25]}. Default: round ones.'
    )
    where: Where = None
    group: Label | None = Field(None, description="For a model that was fitted with `by`: the group to tabulate.")


class _Posted(StrictFields):
    data: TableSource = Field(description="The rows to take shares and totals from, with the inputs and the target.")


class RatingTableRequest(TableRequest, RatingTableOptions, _Posted):
    pass


class RatingRow(Reply):
    input: str = Field(description="A column; or several joined by `:`, for an interaction.")
    level: str = Field(description="A level, a band or a value; or several joined by `:`.")
    relativity: float | None = Field(None, description="Under a log link. Null where there is no prediction.")
    points: float | None = Field(None, description="With a scale in `points`. They are not rounded.")
    share: float | None = Field(description="Of the rows' weight times exposure.")
    actual: float | None = Field(description="The weighted total of the target.")
    expected: float | None = Field(description="The weighted total of the predictions.")
    ratio: float | None = Field(description="Actual over expected.")
    includes: str | None = Field(description="The column's own levels that this one stands for.")


class TwoWayTable(Reply):
    inputs: list[str] = Field(description="The input down the side, and the one along the top.")
    levels: list[list[str]] = Field(description="The levels of each.")
    entries: list[list[float | None]] = Field(description="The relativities or points, as `rows` has them too.")


class RatingTableReply(Reply):
    model: str
    group: Label | None
    measure: Literal["relativity", "points"]
    base: float | None = Field(description="Times a row's relativities, or plus its points, it is the prediction.")
    rows: list[RatingRow]
    interactions: list[TwoWayTable]
    data: Literal["training", "posted"] | None = Field(description="Whose shares and totals these are, if any.")
    row_counts: Rows | None
    conventions: dict[str, str]
    reading: dict[str, FileReading]
    warnings: list[Caution]
