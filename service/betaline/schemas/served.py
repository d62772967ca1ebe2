"""What a model has served, and how that turned out."""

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
)

Period = Literal["day", "week", "month"]


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


class RecordingRequest(StrictFields):
    enabled: bool = Field(description="Whether rows are recorded from now on. Those already recorded stay.")
    days: float | None = Field(
        None, gt=0, le=36_500, description="For how long a row is kept. Default: as before, and at first 400."
    )
    id: ColumnName | None = Field(
        None, description="The column of ids in a request that names none, as under `/v2`. Default: as before."
    )


class RecordingReply(Reply):
    name: str
    enabled: bool
    days: float
    id: str | None
    rows: int = Field(description="In the record now.")
    rows_without_id: int = Field(description="These can have no outcome.")
    outcomes: int = Field(description="The ids that have one, whether or not they were served.")
    with_outcome: int = Field(description="The served ids that have an outcome.")
    pending: int = Field(description="The served ids that have none yet.")
    rows_lost: int = Field(description="Rows that were served, but could not be kept.")
    oldest: str | None = Field(description="When the oldest row was served.")
    newest: str | None
    files: int
    bytes: int
    warnings: list[Caution]


class ServedRowsReply(Reply):
    rows: list[dict[str, Any]]
    next_offset: int | None
    filtered: int | None = Field(None, description="With `where`: how many of the rows it leaves out.")
    rows_lost: int
    warnings: list[Caution]


class _OutcomesCore(StrictFields):
    data: TableSource = Field(description="The target, and the id under which each row was scored.")
    id: ColumnName | None = Field(None, description="The column of ids. Default: that of the setting, or else `id`.")


class OutcomesRequest(TableRequest, _OutcomesCore):
    pass


class OutcomesReply(Reply):
    name: str
    matched: int = Field(description="The outcomes whose id has been served.")
    unmatched: int = Field(description="The others. They are kept, and match a row that is served later.")
    skipped: int = Field(description="The rows whose target is missing. They change nothing.")
    rows_lost: int
    reading: dict[str, FileReading]
    warnings: list[Caution]


class Erasure(StrictFields):
    id: Annotated[list[str | int], Field(min_length=1, max_length=10_000), BeforeValidator(_as_list)] | None = Field(
        None,
        description="The ids. Commas part them, unless the whole text is a recorded id.",
        examples=[["101"]],
    )
    all: bool = Field(False, description="Erase every row and outcome. The setting stays.")


class ErasureReply(Reply):
    name: str
    rows: int = Field(description="How many were erased.")
    outcomes: int


class PerformanceOptions(StrictFields):
    period: Period = Field("month", description="By when a row was served, in UTC. A week starts on Monday.")


class PeriodPerformance(Reply):
    period: str = Field(description="Its first day.")
    version: int
    n: int = Field(description="The rows served. An id that was scored again counts once, by its last score.")
    with_outcome: int
    actual: float | None = Field(description="The total of the outcomes; of two classes, the count of the event.")
    expected: float | None = Field(description="The total of the predictions for the same rows.")
    ratio: float | None
    psi: float | None = Field(description="Of the predictions, against those for the version's training rows.")
    auc: float | None = None
    brier: float | None = None
    rmse: float | None = None
    accuracy: float | None = Field(None, description="Where the prediction is a class.")
    pending: int = Field(description="The rows that have an id and a prediction, but no outcome yet.")


class PerformanceReply(Reply):
    name: str
    period: Period
    periods: list[PeriodPerformance]
    n: int
    with_outcome: int
    pending: int
    rows_lost: int
    warnings: list[Caution]
