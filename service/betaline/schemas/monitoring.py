"""Comparisons of two models, and drift."""

from typing import Annotated, Literal

from pydantic import Field

from betaline.schemas.common import (
    Caution,
    Confidence,
    FileReading,
    IncludeTraining,
    JudgedRows,
    Label,
    Reply,
    Rows,
    StrictFields,
    TableRequest,
    TableSource,
    Where,
)
from betaline.schemas.diagnostics import Unavailable

_Status = Literal["stable", "shifting", "shifted"]
_WHICH_TABLE = "Which table CSV, Arrow and Parquet give."


class _Comparison(StrictFields):
    data: TableSource = Field(description="Rows with the target and both models' inputs. Training rows are left out.")
    models: list[Annotated[str, Field(max_length=300)]] = Field(
        min_length=2, max_length=2, description="The champion, then the challenger: `name`, `name@3` or `name@alias`."
    )
    where: Where = None
    include_training: IncludeTraining = False
    confidence: Confidence = 0.95
    table: Literal["differences", "metrics"] = Field("differences", description=_WHICH_TABLE)


class ComparisonRequest(TableRequest, _Comparison):
    pass


class _Drift(StrictFields):
    data: TableSource = Field(description="Recent rows with the model's inputs. They need no target.")
    where: Where = None
    baseline: TableSource = Field(None, description="The rows to compare with. Default: the kept training rows.")
    table: Literal["drift", "bands"] = Field("drift", description=_WHICH_TABLE)


class DriftRequest(TableRequest, _Drift):
    pass


class ComparedModel(Reply):
    role: Literal["champion", "challenger"]
    model: str
    metrics: dict[str, float | None]


class MetricDifference(Reply):
    name: Literal["auc", "mean_deviance", "check_loss"]
    estimate: float | None = Field(description="The challenger's less the champion's.")
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    std_error: float | None
    better: Literal["champion", "challenger"] | None = Field(description="Null where the interval holds 0.")


class ComparisonReply(Reply):
    models: list[ComparedModel]
    differences: list[MetricDifference]
    rows: JudgedRows
    confidence: float
    positive_class: Label | None
    prediction_scale: str | None
    conventions: dict[str, str]
    unavailable: list[Unavailable] = Field(description="Why figures are null.")
    reading: dict[str, FileReading]
    warnings: list[Caution]


class VariableDrift(Reply):
    name: str = Field(description="An input or, in the last row, `prediction`.")
    psi: float = Field(description="The population stability index.")
    missing_share: float
    unseen_share: float = Field(description="Of the rows, those with a level or a value that the baseline lacks.")
    status: _Status
    baseline_missing_share: float


class DriftBand(Reply):
    name: str
    band: str
    baseline_share: float
    share: float
    contribution: float = Field(description="Its term of the index.")


class DriftReply(Reply):
    model: str
    status: _Status = Field(description="The worst in `drift`.")
    drift: list[VariableDrift]
    bands: list[DriftBand]
    rows: Rows
    baseline: Literal["training", "posted"]
    baseline_rows: int
    conventions: dict[str, str]
    reading: dict[str, FileReading]
    warnings: list[Caution]
