"""Diagnostics, residuals, evaluation, plots and correlations."""

from typing import Annotated, Any, Literal

from pydantic import Field

from betaline.schemas.common import (
    Caution,
    ColumnName,
    Confidence,
    FileReading,
    Group,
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
from betaline.schemas.models import Coefficient
from betaline.schemas.predictions import Threshold

_Cost = Annotated[float, Field(gt=0, le=1e15)]
_By = Annotated[
    ColumnName | None, Field(description="A column, for actual against expected in each of its values (at most 1,000).")
]
PlotName = Literal[
    "coefficients",
    "cross_validation",
    "fit",
    "residuals_fitted",
    "residuals_order",
    "residuals_predictor",
    "histogram",
    "qq",
    "leverage",
    "roc",
    "calibration",
    "confusion_matrix",
    "decision_boundary",
    "effect",
    "lift",
    "lorenz",
    "groups",
    "thresholds",
]


class _Posted(StrictFields):
    data: TableSource = Field(description="Rows with the model's inputs and its target.")
    where: Where = None


class DiagnosticsOptions(StrictFields):
    table: Literal["tests", "terms", "vif", "influential", "findings"] = Field(
        "tests", description="Which table CSV, Arrow and Parquet give."
    )
    group: Group = None


class ResidualsOptions(StrictFields):
    limit: int | None = Field(None, ge=1, le=1_000_000, description="Default: 10,000 in JSON, and all in a table.")
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,12}$", description="The `next_cursor` of the page before.")
    group: Group = None


class EvaluationOptions(StrictFields):
    where: Where = None
    threshold: Threshold | None = None
    folds: int | None = Field(None, ge=2, le=100, description="Cross-validate: refit without each fold, and score it.")
    seed: int = Field(0, ge=0, lt=2**63)
    include_training: IncludeTraining = False
    false_positive_cost: _Cost = Field(1, description="For `best_threshold`.")
    false_negative_cost: _Cost = Field(1, description="For `best_threshold`.")
    by: _By = None
    table: Literal[
        "metrics", "roc", "thresholds", "calibration", "per_class", "lift", "groups", "quantile_thresholds"
    ] = Field("metrics", description="Which table CSV, Arrow and Parquet give.")


class ReportOptions(StrictFields):
    threshold: Threshold | None = None
    false_positive_cost: _Cost = Field(1, description="For the threshold with the lowest cost.")
    false_negative_cost: _Cost = Field(1, description="For the threshold with the lowest cost.")
    by: _By = None
    group: Group = None


class PlotOptions(StrictFields):
    column: ColumnName | None = Field(
        None, description="`effect`, `residuals_predictor`: which input. Default: the first."
    )
    by: ColumnName | None = Field(None, description="`groups`: the column to group the kept rows by.")
    threshold: Threshold | None = None
    group: Group = None


class DiagnosticsRequest(TableRequest, DiagnosticsOptions, _Posted):
    pass


class ResidualsRequest(TableRequest, ResidualsOptions, _Posted):
    pass


class EvaluationRequest(TableRequest, EvaluationOptions, _Posted):
    pass


class ReportRequest(TableRequest, ReportOptions, _Posted):
    include_training: IncludeTraining = False


class _Correlations(StrictFields):
    data: TableSource = Field(description="The rows to explore.")
    columns: list[ColumnName] | None = Field(None, min_length=2, description="Default: every numeric column.")
    method: Literal["pearson", "spearman", "kendall", "partial"] = "pearson"
    given: list[ColumnName] | None = Field(
        None, description="`partial`: what to hold fixed. Default: the other `columns`."
    )


class CorrelationsRequest(TableRequest, _Correlations):
    pass


class _Autocorrelations(StrictFields):
    data: TableSource = Field(description="One series.")
    column: ColumnName = Field(description="The column that holds the series.")
    time: ColumnName | None = Field(None, description="Orders the rows. Default: the only column of dates, or years.")
    lags: int | None = Field(None, ge=1, le=2000, description="Default: 10 × log10(rows).")
    detrend: bool | Literal["none", "linear", "difference"] = Field(False, description="True means `linear`.")
    confidence: Confidence = 0.95


class AutocorrelationsRequest(TableRequest, _Autocorrelations):
    pass


class Unavailable(Reply):
    figure: str
    reason: str


class _Judged(Reply):
    model: str
    data: Literal["training", "posted"] = Field(description="Posted rows that equal the training rows count as those.")
    rows: Rows
    conventions: dict[str, str] = Field(description="How figures are defined, where tools differ.")
    unavailable: list[Unavailable] = Field(description="Why figures are null.")
    reading: dict[str, FileReading]
    warnings: list[Caution]


class Inflation(Reply):
    term: str
    vif: float | None
    tolerance: float | None
    flagged: bool


class CorrelatedPair(Reply):
    x: str
    y: str
    correlation: float


class AssumptionTest(Reply):
    name: str
    statistic: float | None
    p_value: float | None
    df: int | None


class TermTest(Reply):
    term: str
    test: Literal["f", "likelihood_ratio", "wald_f", "wald", "robust_f", "robust_wald", "score", "robust_score"] | None
    df: int | None
    statistic: float | None
    p_value: float | None
    partial_r_squared: float | None


class Residual(Reply):
    row: int
    fitted: float | None
    residual: float | None
    standardized: float | None
    studentized: float | None
    leverage: float | None
    cooks_distance: float | None
    pearson: float | None = None
    deviance: float | None = None


class InfluentialRow(Residual):
    kind: Literal["influential", "leverage_point", "vertical_outlier", "bad_leverage_point"]


class DiagnosticsReply(_Judged):
    findings: list[Caution]
    anova: dict[Literal["sst", "ssr", "sse"], float | None]
    r_squared: float | None
    pseudo_r_squared: dict[str, float | None] | None
    coefficients: list[Coefficient]
    condition_number: float | None = Field(description="Of the centred, standardised columns.")
    vif: list[Inflation]
    correlated_pairs: list[CorrelatedPair]
    tests: list[AssumptionTest]
    terms: list[TermTest]
    influential: list[InfluentialRow]


class ResidualsReply(_Judged):
    residuals: list[Residual]
    next_cursor: str | None


class ConfusionMatrix(Reply):
    classes: list[Label]
    counts: list[list[int | float]] = Field(description="counts[actual][predicted], as sums of weights.")


class _ActualAndExpected(Reply):
    n: int = Field(description="Rows.")
    actual: float | None = Field(description="The weighted sum of the target.")
    expected: float | None = Field(description="The weighted sum of the prediction.")
    ratio: float | None
    weight: float | None = Field(description="The sum of weight × exposure.")


class LiftGroup(_ActualAndExpected):
    group: int = Field(description="1 for the highest predictions.")
    share_captured: float | None = Field(description="Of the actual total, in this group and those above it.")


class ColumnGroup(_ActualAndExpected):
    name: str | None = Field(description="Null for the rows that lack a value.")


class EvaluationReply(_Judged):
    rows: JudgedRows
    method: Literal["training", "new_data", "cross_validation", "mixed"]
    folds: int | None
    seed: int | None
    rows_scored: int = Field(description="Fewer than the rows used where cross-validation cannot score some.")
    prediction_scale: str | None
    metrics: dict[str, float | None]
    threshold: float | None = None
    positive_class: Label | None = None
    confusion_matrix: ConfusionMatrix | None = None
    per_class: list[dict[str, Any]] | None = None
    roc: list[dict[str, Any]] | None = None
    thresholds: list[dict[str, float | None]] | None = None
    quantile_thresholds: list[dict[str, float | None]] | None = None
    best_threshold: dict[str, float | None] | None = None
    calibration: list[dict[str, float | None]] | None = None
    lift: list[LiftGroup] | None = None
    groups: list[ColumnGroup] | None = None


class PairCorrelation(Reply):
    x: str
    y: str
    n: int
    estimate: float | None
    p_value: float | None


class CorrelationsReply(Reply):
    method: str
    given: list[str] | None
    correlations: list[PairCorrelation]
    reading: dict[str, FileReading]
    warnings: list[Caution]


class LagCorrelation(Reply):
    lag: int
    acf: float | None
    pacf: float | None


class AutocorrelationsReply(Reply):
    column: str
    n: int
    detrend: str
    confidence: float
    bands: dict[Literal["lower", "upper"], float] = Field(description="What white noise stays within.")
    order: int = Field(description="The autoregression with the lowest BIC.")
    autocorrelations: list[LagCorrelation]
    reading: dict[str, FileReading]
    warnings: list[Caution]
