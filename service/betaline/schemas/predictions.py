"""Scoring rows."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from betaline.engine.models.predict import Extra
from betaline.schemas.common import (
    Caution,
    ColumnName,
    Confidence,
    FileReading,
    Label,
    Name,
    Reply,
    RowsName,
    StrictFields,
    TableRequest,
    TableSource,
)
from betaline.tables.context import ReadLimits, ReadOptions

Threshold = Annotated[float, Field(ge=0, le=1, description="Two classes: the positive class at or above it.")]


class Points(StrictFields):
    base: float = Field(ge=-1e12, le=1e12, description="The points of a row at `odds`.")
    odds: float = Field(gt=0, description="The odds against the adverse class that earn `base`: 50 for 50 to 1.")
    double: float = Field(gt=0, le=1e12, description="The points that are added when those odds double.")


class _PredictCore(StrictFields):
    data: TableSource = Field(description="The rows to score.")
    threshold: Threshold | None = Field(None, description="Two classes: the event at or above it. Default: 0.5.")
    interval: Literal["confidence", "prediction"] | None = Field(None, description="Adds `lower` and `upper`.")
    confidence: Confidence = 0.95
    include: list[Extra] | None = Field(None, description="Further figures for each row.")
    counts: list[Annotated[int, Field(ge=0, le=10**15)]] | None = Field(
        None, max_length=10_000, description="Poisson: the counts whose probabilities are wanted."
    )
    id: ColumnName | None = Field(None, description="A column to copy to the output.")
    on_invalid: Literal["error", "null"] = Field("error", description="For a missing value or an unseen level.")
    points: Points | None = Field(
        None, description='Logit models: a scale, as in {"base": 600, "odds": 50, "double": 20}.'
    )
    adverse: Label | None = Field(
        None,
        description="The class that is the bad outcome, for `points` and `reasons`. Default: the event, if the fit "
        "named `positive_class` or the labels are 0 and 1, false and true, or no and yes.",
    )
    back_transform: Literal["median", "mean"] | None = Field(
        None, description="Undo a logarithmic target. `mean` also applies Duan's smearing factor."
    )


class PredictRequest(TableRequest, _PredictCore):
    as_file: bool = Field(
        False, description="Read JSON by a file's rules: no input may be left out, and `NA` is a missing number."
    )

    def read_options(self, limits: ReadLimits, table: str = "data") -> ReadOptions:
        return replace(super().read_options(limits, table), as_file=self.as_file)


class ScoreRequest(PredictRequest):
    data: RowsName = Field(description="The stored dataset to score, or `served:NAME`.")
    output: Name = Field(description="The dataset to write. One of that name is replaced.")


_Numbers = list[float | None]


class Reason(Reply):
    input: str
    amount: float = Field(description="How far it raises the score above the training mean's, on the link's scale.")


class PredictReply(Reply):
    """Only what applies, or was asked for, is present. An invalid row is null throughout."""

    model: str
    predictions: list[Label | None]
    prediction_scale: str | None = Field(None, description="The transform of the target that predictions stay under.")
    classes: list[Label] | None = None
    positive_class: Label | None = Field(None, description="Two classes: the event.")
    probabilities: list[_Numbers | None] | None = None
    threshold: float | None = None
    interval: str | None = None
    confidence: float | None = None
    lower: _Numbers | None = None
    upper: _Numbers | None = None
    link: list[float | _Numbers | None] | None = None
    odds: list[float | _Numbers | None] | None = None
    contributions: list[dict[str, Any] | None] | None = Field(None, description="By term; they add up to `link`.")
    extrapolation: list[bool | None] | None = None
    mode: list[Label | None] | None = None
    counts: list[int] | None = None
    count_probabilities: list[_Numbers | None] | None = None
    points: _Numbers | None = None
    reasons: list[list[Reason] | None] | None = Field(None, description="Up to four a row, the strongest first.")
    adverse: Label | None = Field(None, description="The class that points and reasons take as the bad outcome.")
    back_transform: str | None = None
    smearing: float | None = Field(None, description="The factor that `back_transform=mean` applied.")
    id: list[Label | None] | None = None
    reading: dict[str, FileReading] | None = None
    warnings: list[Caution]
