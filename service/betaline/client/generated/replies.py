"""What each route answers. `make openapi` writes this file."""

# fmt: off

import datetime
from typing import Any, Literal

from betaline.client.records import Record as Record, Row
from betaline.client.results import Page, Summarized, Tabular


class Reason(Row):
    input: str
    amount: float


class SkippedLines(Row):
    reason: str
    line: int | None
    row: int | None
    count: int


class FileReading(Row):
    format: str
    rows: int
    compression: str | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    sheet: str | None
    header_line: int | None
    skipped: list[SkippedLines]
    date_formats: dict[str, str]
    percent_columns: list[str]


class Caution(Row):
    code: str
    message: str


class PredictReply(Tabular):
    _main = "predictions"
    model: str
    predictions: list[bool | int | float | str | None]
    prediction_scale: str | None
    classes: list[bool | int | float | str] | None
    positive_class: bool | int | float | str | None
    probabilities: list[list[float | None] | None] | None
    threshold: float | None
    interval: str | None
    confidence: float | None
    lower: list[float | None] | None
    upper: list[float | None] | None
    link: list[float | list[float | None] | None] | None
    odds: list[float | list[float | None] | None] | None
    contributions: list[dict[str, Any] | None] | None
    extrapolation: list[bool | None] | None
    mode: list[bool | int | float | str | None] | None
    counts: list[int] | None
    count_probabilities: list[list[float | None] | None] | None
    points: list[float | None] | None
    reasons: list[list[Reason] | None] | None
    adverse: bool | int | float | str | None
    back_transform: str | None
    smearing: float | None
    id: list[bool | int | float | str | None] | None
    reading: dict[str, FileReading] | None
    warnings: list[Caution]


class ModelSource(Row):
    dataset: str | None
    sha256: str | None
    where: str | None


class ModelInput(Row):
    name: str
    type: Literal["number", "category", "text"]
    levels: list[bool | int | float | str] | None
    min: float | None
    max: float | None
    may_be_missing: bool | None


class Rows(Row):
    used: int
    dropped: int
    filtered: int | None


class Coefficient(Row):
    group: bool | int | float | str | None
    term: str
    class_: bool | int | float | str | None
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None
    standardized: float | None
    ratio: float | None


class Statistics(Row):
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    deviance: float | None
    null_deviance: float | None
    df_residual: int | float | None
    df_model: int | float | None
    pseudo_r_squared: float | None
    dispersion: float | None
    theta: float | None
    clusters: int | None
    r_squared: float | None
    r_squared_centered: bool | None
    within_r_squared: float | None
    adj_r_squared: float | None
    residual_std_error: float | None
    f_statistic: float | None
    f_p_value: float | None
    scale: float | None


class GroupFit(Row):
    group: bool | int | float | str
    by: dict[str, bool | int | float | str]
    rows: int
    statistics: Statistics | None
    penalty: float | None
    reason: str | None
    warnings: list[Caution]


class AverageCoefficient(Row):
    term: str
    class_: bool | int | float | str | None
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    groups: int


class CurvePoint(Row):
    penalty: float
    mean_deviance: float | None
    std_error: float | None


class SelectionStep(Row):
    action: Literal["start", "drop", "add"]
    term: str | None
    criterion: float | None


class ModelReply(Summarized):
    name: str
    version: int
    family: str
    formula: str
    created_at: str
    aliases: list[str]
    description: str | None
    tags: dict[str, str] | list[str] | None
    options: dict[str, Any]
    data_sha256: str | None
    data_kept: bool
    source: ModelSource
    inputs: list[ModelInput]
    rows: Rows | None
    learnt: dict[str, dict[str, Any]]
    classes: list[bool | int | float | str] | None
    positive_class: bool | int | float | str | None
    prediction_scale: str | None
    converged: bool
    coefficients: list[Coefficient]
    multiply: list[str] | None
    absorbed: dict[str, int] | None
    by: list[str] | None
    groups: list[GroupFit] | None
    group_count: int | None
    next_cursor: str | None
    average: list[AverageCoefficient] | None
    statistics: Statistics
    cross_validation: list[CurvePoint] | None
    steps: list[SelectionStep] | None
    reading: dict[str, FileReading]
    na_values: list[str]
    warnings: list[Caution]


class ProblemPlace(Row):
    field: str | None
    column: str | None
    row: int | None
    message: str


class Problem(Row):
    title: str
    status: int
    detail: str
    code: str
    errors: list[ProblemPlace]


class JobReply(Row):
    id: str
    kind: Literal["fit", "betas", "loadings", "portfolio", "backtest", "attribution", "premia", "score"]
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    created_at: str
    finished_at: str | None
    expires_at: str | None
    model: str | None
    error: Problem | None


class ModelSummary(Row):
    name: str
    version: int
    family: str
    formula: str
    created_at: str
    aliases: list[str]
    description: str | None
    tags: dict[str, str] | list[str] | None


class ModelSummaryPage(Page[ModelSummary]):
    items: list[ModelSummary]
    next_cursor: str | None


class Alias(Row):
    name: str
    alias: str
    version: int
    previous_version: int | None


class FitOptions(Row):
    covariance: Literal["classical", "cluster", "hc0", "hc1", "hc2", "hc3", "hac"] | None
    cluster: str | list[str] | None
    hac_lags: int | None
    select: Literal["aic", "bic"] | None
    seed: int | None
    confidence: float | None
    bounds: dict[str, list[float | None]] | None
    weights_kind: Literal["counts", "sampling"] | None
    penalty: float | Literal["cv"] | None
    standardize: bool | None
    folds: int | None
    l1_ratio: float | None
    multiclass: Literal["ovr"] | None
    link: Literal["log", "inverse", "cloglog", "logit", "probit"] | None
    dispersion: Literal["estimated", "fixed"] | None
    firth: bool | None
    theta: float | None
    power: float | None
    huber_threshold: float | None
    components: int | None
    hidden_units: int | None
    quantile: float | None


class InputDocument(Row):
    name: str
    type: Literal["number", "category", "text"]
    levels: list[bool | int | float | str] | None
    min: float | None
    max: float | None


class ClassesDocument(Row):
    labels: list[bool | int | float | str]
    positive: Literal[0, 1] | None
    shares: bool | None
    named: bool | None


class CurveDocument(Row):
    penalties: list[list[Any] | float | None]
    deviances: list[list[Any] | float | None]
    std_errors: list[list[Any] | float | None]


class AbsorbedDocument(Row):
    levels: list[list[list[Any] | float | None]]
    effects: list[list[Any] | float | None]
    column_means: list[list[Any] | float | None]
    variances: list[list[Any] | float | None]
    shared_variances: list[list[Any] | float | None] | None
    free: list[list[Any] | float | None] | None


class EstimateDocument(Row):
    link: Literal["cloglog", "identity", "inverse", "log", "logit", "probit", "softmax", "ovr", "vote"]
    coefficients: list[list[Any] | float | None]
    std_errors: list[list[Any] | float | None] | None
    deviations: list[list[Any] | float | None] | None
    means: list[list[Any] | float | None] | None
    smearing: float | None
    target_deviation: float | None
    center: list[list[Any] | float | None] | None
    factor: list[list[Any] | float | None] | None
    dependencies: list[list[Any] | float | None] | None
    escapes: list[list[Any] | float | None] | None
    lone_directions: list[list[Any] | float | None] | None
    score_tests: list[list[Any] | float | None] | None
    level_factor: list[list[Any] | float | None] | None
    level_variances: list[list[Any] | float | None] | None
    test_freedom: list[list[Any] | float | None] | None
    remainders: list[list[Any] | float | None] | None
    parameters: dict[str, list[list[Any] | float | None]] | None
    statistics: dict[str, float | None] | None
    converged: bool | None
    penalty: float | None
    curve: CurveDocument | None
    absorbed: AbsorbedDocument | None


class BatchDocument(Row):
    groups: list[list[Any] | float | None]
    coefficients: list[list[Any] | float | None]
    means: list[list[Any] | float | None]
    deviations: list[list[Any] | float | None]
    factors: list[list[Any] | float | None]
    statistics: dict[str, list[list[Any] | float | None]]


class NoticeDocument(Row):
    code: str
    message: str


class GroupFitDocument(Row):
    group: int
    estimate: EstimateDocument
    warnings: list[NoticeDocument]


class GroupFailureDocument(Row):
    code: str
    message: str
    group: int


class GroupsDocument(Row):
    levels: list[list[Any] | float | None]
    rows: list[list[Any] | float | None]
    batch: BatchDocument | None
    singles: list[GroupFitDocument] | None
    failures: list[GroupFailureDocument] | None


class RowsDocument(Row):
    used: int
    dropped: int
    filtered: int | None


class StepDocument(Row):
    action: Literal["start", "drop", "add"]
    term: str | None
    criterion: float | None


class SourceDocument(Row):
    dataset: str
    sha256: str


class PartDocument(Row):
    origin: str
    rows: int


class ServedDocument(Row):
    record: str
    batches: int


class ProvenanceDocument(Row):
    parts: list[PartDocument]
    bitmap: str | None
    served: ServedDocument | None


class OriginDocument(Row):
    model: str
    created_at: str


class BandsDocument(Row):
    breaks: list[float] | None
    top: float | None
    few_values: list[float] | None
    levels: list[bool | int | float | str] | None
    counts: list[int]


class FitDocument(Row):
    format: Literal["betaline-model"]
    format_version: Literal[1]
    name: str
    family: Literal["ols", "ridge", "logistic", "softmax", "poisson", "negative_binomial", "gamma", "tweedie", "lasso", "elastic_net", "huber", "lad", "tls", "pcr", "lda", "perceptron", "mlp", "quantile", "qda"]
    formula: str
    description: str | None
    tags: dict[str, str] | list[str] | None
    target: str
    terms: list[list[str]]
    candidate_terms: list[list[str]] | None
    absorbed_terms: list[list[str]] | None
    intercept: bool
    weights: str | None
    exposure: str | None
    offset: str | None
    time: str | None
    panel: str | list[str] | None
    offset_terms: list[str] | None
    credibility: list[str] | None
    where: str | None
    missing: Literal["drop", "error"] | None
    na_values: list[str] | None
    options: FitOptions
    named_options: list[str] | None
    inputs: list[InputDocument]
    scalings: dict[str, list[float]] | None
    vocabularies: dict[str, list[str]] | None
    learnt: dict[str, dict[str, Any]] | None
    classes: ClassesDocument | None
    estimate: EstimateDocument
    by: list[str] | None
    groups: GroupsDocument | None
    rows: RowsDocument | None
    steps: list[StepDocument] | None
    warnings: list[NoticeDocument] | None
    data_sha256: str | None
    source: SourceDocument | None
    provenance: ProvenanceDocument | None
    reading: dict[str, FileReading] | None
    origin: OriginDocument | None
    baseline: list[BandsDocument] | None


class ModelDocument(Row):
    format: Literal["betaline-model"]
    format_version: Literal[1]
    name: str
    family: Literal["ols", "ridge", "logistic", "softmax", "poisson", "negative_binomial", "gamma", "tweedie", "lasso", "elastic_net", "huber", "lad", "tls", "pcr", "lda", "perceptron", "mlp", "quantile", "qda"]
    formula: str
    description: str | None
    tags: dict[str, str] | list[str] | None
    target: str
    terms: list[list[str]]
    candidate_terms: list[list[str]] | None
    absorbed_terms: list[list[str]] | None
    intercept: bool
    weights: str | None
    exposure: str | None
    offset: str | None
    time: str | None
    panel: str | list[str] | None
    offset_terms: list[str] | None
    credibility: list[str] | None
    where: str | None
    missing: Literal["drop", "error"] | None
    na_values: list[str] | None
    options: FitOptions
    named_options: list[str] | None
    inputs: list[InputDocument]
    scalings: dict[str, list[float]] | None
    vocabularies: dict[str, list[str]] | None
    learnt: dict[str, dict[str, Any]] | None
    classes: ClassesDocument | None
    estimate: EstimateDocument
    by: list[str] | None
    groups: GroupsDocument | None
    rows: RowsDocument | None
    steps: list[StepDocument] | None
    warnings: list[NoticeDocument] | None
    data_sha256: str | None
    source: SourceDocument | None
    provenance: ProvenanceDocument | None
    reading: dict[str, FileReading] | None
    origin: OriginDocument | None
    baseline: list[BandsDocument] | None
    multiply: list[FitDocument] | None


class Unavailable(Row):
    figure: str
    reason: str


class Inflation(Row):
    term: str
    vif: float | None
    tolerance: float | None
    flagged: bool


class CorrelatedPair(Row):
    x: str
    y: str
    correlation: float


class AssumptionTest(Row):
    name: str
    statistic: float | None
    p_value: float | None
    df: int | None


class TermTest(Row):
    term: str
    test: Literal["f", "likelihood_ratio", "wald_f", "wald", "robust_f", "robust_wald", "score", "robust_score"] | None
    df: int | None
    statistic: float | None
    p_value: float | None
    partial_r_squared: float | None


class InfluentialRow(Row):
    row: int
    fitted: float | None
    residual: float | None
    standardized: float | None
    studentized: float | None
    leverage: float | None
    cooks_distance: float | None
    pearson: float | None
    deviance: float | None
    kind: Literal["influential", "leverage_point", "vertical_outlier", "bad_leverage_point"]


class DiagnosticsReply(Tabular):
    _main = "tests"
    model: str
    data: Literal["training", "posted"]
    rows: Rows
    conventions: dict[str, str]
    unavailable: list[Unavailable]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    findings: list[Caution]
    anova: dict[str, float | None]
    r_squared: float | None
    pseudo_r_squared: dict[str, float | None] | None
    coefficients: list[Coefficient]
    condition_number: float | None
    vif: list[Inflation]
    correlated_pairs: list[CorrelatedPair]
    tests: list[AssumptionTest]
    terms: list[TermTest]
    influential: list[InfluentialRow]


class Residual(Row):
    row: int
    fitted: float | None
    residual: float | None
    standardized: float | None
    studentized: float | None
    leverage: float | None
    cooks_distance: float | None
    pearson: float | None
    deviance: float | None


class ResidualsReply(Tabular):
    _main = "residuals"
    model: str
    data: Literal["training", "posted"]
    rows: Rows
    conventions: dict[str, str]
    unavailable: list[Unavailable]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    residuals: list[Residual]
    next_cursor: str | None


class JudgedRows(Row):
    used: int
    dropped: int
    filtered: int | None
    in_training: int | None


class ConfusionMatrix(Row):
    classes: list[bool | int | float | str]
    counts: list[list[int | float]]


class LiftGroup(Row):
    n: int
    actual: float | None
    expected: float | None
    ratio: float | None
    weight: float | None
    group: int
    share_captured: float | None


class ColumnGroup(Row):
    n: int
    actual: float | None
    expected: float | None
    ratio: float | None
    weight: float | None
    name: str | None


class EvaluationReply(Tabular):
    _main = "metrics"
    model: str
    data: Literal["training", "posted"]
    rows: JudgedRows
    conventions: dict[str, str]
    unavailable: list[Unavailable]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    method: Literal["training", "new_data", "cross_validation", "mixed"]
    folds: int | None
    seed: int | None
    rows_scored: int
    prediction_scale: str | None
    metrics: dict[str, float | None]
    threshold: float | None
    positive_class: bool | int | float | str | None
    confusion_matrix: ConfusionMatrix | None
    per_class: list[dict[str, Any]] | None
    roc: list[dict[str, Any]] | None
    thresholds: list[dict[str, float | None]] | None
    quantile_thresholds: list[dict[str, float | None]] | None
    best_threshold: dict[str, float | None] | None
    calibration: list[dict[str, float | None]] | None
    lift: list[LiftGroup] | None
    groups: list[ColumnGroup] | None


class MarginalEffect(Row):
    term: str
    class_: bool | int | float | str | None
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None
    reference: str | None


class EffectsReply(Tabular):
    _main = "effects"
    model: str
    data: Literal["training", "posted"]
    rows: Rows
    effects: list[MarginalEffect]
    conventions: dict[str, str]
    reading: dict[str, FileReading]
    warnings: list[Caution]


class HypothesisTest(Row):
    name: str
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    test: Literal["f", "chi_squared"]
    df: int
    df_denominator: float | None


class HypothesesReply(Tabular):
    _main = "tests"
    model: str
    covariance: str
    tests: list[HypothesisTest]
    warnings: list[Caution]


class Candidate(Row):
    name: str
    information_value: float
    gini: float
    missing_share: float
    levels: int
    term: str


class SetAsideColumn(Row):
    name: str
    reason: Literal["identifier", "leak", "constant", "date", "unreadable"]
    detail: str
    information_value: float | None
    term: str | None


class ScreeningReply(Tabular):
    _main = "candidates"
    target: str
    positive_class: bool | int | float | str | None
    rows_used: int
    candidates: list[Candidate]
    set_aside: list[SetAsideColumn]
    reading: dict[str, FileReading]
    warnings: list[Caution]


class PairCorrelation(Row):
    x: str
    y: str
    n: int
    estimate: float | None
    p_value: float | None


class CorrelationsReply(Tabular):
    _main = "correlations"
    method: str
    given: list[str] | None
    correlations: list[PairCorrelation]
    reading: dict[str, FileReading]
    warnings: list[Caution]


class LagCorrelation(Row):
    lag: int
    acf: float | None
    pacf: float | None


class AutocorrelationsReply(Tabular):
    _main = "autocorrelations"
    column: str
    n: int
    detrend: str
    confidence: float
    bands: dict[str, float]
    order: int
    autocorrelations: list[LagCorrelation]
    reading: dict[str, FileReading]
    warnings: list[Caution]


class ComparedModel(Row):
    role: Literal["champion", "challenger"]
    model: str
    metrics: dict[str, float | None]


class MetricDifference(Row):
    name: Literal["auc", "mean_deviance", "check_loss"]
    estimate: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    std_error: float | None
    better: Literal["champion", "challenger"] | None


class ComparisonReply(Tabular):
    _main = "differences"
    models: list[ComparedModel]
    differences: list[MetricDifference]
    rows: JudgedRows
    confidence: float
    positive_class: bool | int | float | str | None
    prediction_scale: str | None
    conventions: dict[str, str]
    unavailable: list[Unavailable]
    reading: dict[str, FileReading]
    warnings: list[Caution]


class VariableDrift(Row):
    name: str
    psi: float
    missing_share: float
    unseen_share: float
    status: Literal["stable", "shifting", "shifted"]
    baseline_missing_share: float


class DriftBand(Row):
    name: str
    band: str
    baseline_share: float
    share: float
    contribution: float


class DriftReply(Tabular):
    _main = "drift"
    model: str
    status: Literal["stable", "shifting", "shifted"]
    drift: list[VariableDrift]
    bands: list[DriftBand]
    rows: Rows
    baseline: Literal["training", "posted"]
    baseline_rows: int
    conventions: dict[str, str]
    reading: dict[str, FileReading]
    warnings: list[Caution]


class RecordingReply(Row):
    name: str
    enabled: bool
    days: float
    id: str | None
    rows: int
    rows_without_id: int
    outcomes: int
    with_outcome: int
    pending: int
    rows_lost: int
    oldest: str | None
    newest: str | None
    files: int
    bytes: int
    warnings: list[Caution]


class ServedRowsReply(Tabular):
    _main = "rows"
    rows: list[dict[str, Any]]
    next_offset: int | None
    filtered: int | None
    rows_lost: int
    warnings: list[Caution]


class ErasureReply(Row):
    name: str
    rows: int
    outcomes: int


class OutcomesReply(Row):
    name: str
    matched: int
    unmatched: int
    skipped: int
    rows_lost: int
    reading: dict[str, FileReading]
    warnings: list[Caution]


class PeriodPerformance(Row):
    period: str
    version: int
    n: int
    with_outcome: int
    actual: float | None
    expected: float | None
    ratio: float | None
    psi: float | None
    auc: float | None
    brier: float | None
    rmse: float | None
    accuracy: float | None
    pending: int


class PerformanceReply(Tabular):
    _main = "periods"
    name: str
    period: Literal["day", "week", "month"]
    periods: list[PeriodPerformance]
    n: int
    with_outcome: int
    pending: int
    rows_lost: int
    warnings: list[Caution]


class RatingRow(Row):
    input: str
    level: str
    relativity: float | None
    points: float | None
    share: float | None
    actual: float | None
    expected: float | None
    ratio: float | None
    includes: str | None


class TwoWayTable(Row):
    inputs: list[str]
    levels: list[list[str]]
    entries: list[list[float | None]]


class RatingTableReply(Tabular):
    _main = "rows"
    model: str
    group: bool | int | float | str | None
    measure: Literal["relativity", "points"]
    base: float | None
    rows: list[RatingRow]
    interactions: list[TwoWayTable]
    data: Literal["training", "posted"] | None
    row_counts: Rows | None
    conventions: dict[str, str]
    reading: dict[str, FileReading]
    warnings: list[Caution]


class StoredOutput(Row):
    dataset: str
    rows_added: int
    rows_replaced: int


class Beta(Row):
    asset: str
    start: datetime.date | int
    end: datetime.date | int
    n: int
    std_error: float | None
    ci_low: float | None
    ci_high: float | None
    r_squared: float | None
    status: Literal["ok", "too_few_observations", "flat_market", "collinear_factors"]
    prior_mean: float | None
    prior_variance: float | None
    statistic: float | None
    p_value: float | None
    beta: float | None
    alpha: float | None
    residual_volatility: float | None
    adjusted_beta: float | None
    alpha_std_error: float | None
    alpha_p_value: float | None


class BetasReply(Tabular):
    _main = "betas"
    conventions: dict[str, Any]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    output: StoredOutput | dict[str, StoredOutput] | None
    betas: list[Beta]


class Loading(Row):
    asset: str
    start: datetime.date | int
    end: datetime.date | int
    n: int
    std_error: float | None
    ci_low: float | None
    ci_high: float | None
    r_squared: float | None
    status: Literal["ok", "too_few_observations", "flat_market", "collinear_factors"]
    prior_mean: float | None
    prior_variance: float | None
    statistic: float | None
    p_value: float | None
    factor: str
    loading: float | None
    adjusted_loading: float | None


class LoadingsReply(Tabular):
    _main = "loadings"
    conventions: dict[str, Any]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    output: StoredOutput | dict[str, StoredOutput] | None
    loadings: list[Loading]


class RiskFigures(Row):
    volatility: float
    factor_volatility: float
    specific_volatility: float
    value_at_risk: float | None
    expected_shortfall: float | None
    historical_value_at_risk: float | None
    historical_expected_shortfall: float | None
    historical_periods: int
    historical_coverage: float
    gapless_share: float | None
    normal_value_at_risk: float
    normal_expected_shortfall: float
    returns_filled: int
    hedged_volatility: float | None


class Exposure(Row):
    factor: str
    exposure: float
    contribution: float | None


class Holding(Row):
    asset: str
    value: float
    contribution: float | None
    shortfall_contribution: float | None
    returns_filled: int


class ScenarioProfit(Row):
    name: str
    profit: float | None


class GroupRisk(Row):
    name: str
    value: float
    value_at_risk: float | None
    expected_shortfall: float | None
    contribution: float | None


class Hedge(Row):
    asset: str
    value: float


class PortfolioReply(Tabular):
    _main = "holdings"
    conventions: dict[str, Any]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    output: StoredOutput | dict[str, StoredOutput] | None
    risk: RiskFigures
    exposures: list[Exposure]
    holdings: list[Holding]
    scenarios: list[ScenarioProfit]
    groups: list[GroupRisk]
    hedges: list[Hedge]


class BacktestSummary(Row):
    days: int
    exceptions: int
    expected: float
    traffic_light: Literal["green", "yellow", "red"]
    recent_exceptions: int
    returns_filled: int


class BacktestTest(Row):
    name: Literal["kupiec", "independence"]
    statistic: float
    p_value: float


class BacktestDay(Row):
    date: datetime.date | int
    profit: float
    value_at_risk: float
    expected_shortfall: float
    exception: bool


class BacktestReply(Tabular):
    _main = "days"
    conventions: dict[str, Any]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    output: StoredOutput | dict[str, StoredOutput] | None
    summary: BacktestSummary
    tests: list[BacktestTest]
    days: list[BacktestDay]


class FactorProfit(Row):
    factor: str
    exposure: float | None
    factor_return: float | None
    profit: float


class HoldingProfit(Row):
    asset: str
    profit: float
    factor_profit: float
    specific_profit: float


class GroupProfit(Row):
    name: str
    profit: float
    factor_profit: float
    specific_profit: float


class AttributionReply(Tabular):
    _main = "holdings"
    conventions: dict[str, Any]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    output: StoredOutput | dict[str, StoredOutput] | None
    profit: float
    factors: list[FactorProfit]
    holdings: list[HoldingProfit]
    groups: list[GroupProfit]


class Premium(Row):
    factor: str
    estimate: float
    std_error: float
    shanken_std_error: float
    p_value: float | None


class FactorTest(Row):
    name: Literal["grs"]
    statistic: float | None
    p_value: float | None


class PremiaReply(Tabular):
    _main = "premia"
    conventions: dict[str, Any]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    output: StoredOutput | dict[str, StoredOutput] | None
    premia: list[Premium]
    tests: list[FactorTest]


class DatasetPart(Row):
    number: int
    rows: int


class DatasetColumn(Row):
    name: str
    type: Literal["number", "category", "date", "other"]
    missing: int
    min: float | str | None
    max: float | str | None
    levels: int | None
    problem: str | None


class DatasetReply(Tabular):
    _main = "columns"
    name: str
    created_at: str
    rows: int
    bytes: int
    sha256: str
    parts: list[DatasetPart]
    columns: list[DatasetColumn]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    model: str | None


class RowsReply(Row):
    name: str
    rows_added: int
    rows_replaced: int
    columns_added: list[str]
    rows: int
    sha256: str
    reading: dict[str, FileReading]
    warnings: list[Caution]


class DatasetRows(Tabular):
    _main = "rows"
    rows: list[dict[str, Any]]
    next_offset: int | None
    filtered: int | None


class DatasetItem(Row):
    name: str
    created_at: str
    rows: int
    bytes: int


class DatasetItemPage(Page[DatasetItem]):
    items: list[DatasetItem]
    next_cursor: str | None


class JobReplyPage(Page[JobReply]):
    items: list[JobReply]
    next_cursor: str | None


class ScoredDataset(Tabular):
    _main = "columns"
    name: str
    created_at: str
    rows: int
    bytes: int
    sha256: str
    parts: list[DatasetPart]
    columns: list[DatasetColumn]
    reading: dict[str, FileReading]
    warnings: list[Caution]
    model: str
    positive_class: bool | int | float | str | None


class ServerMetadata(Row):
    name: str
    version: str
    extensions: list[str]


class Live(Row):
    live: bool


class Ready(Row):
    live: bool
    ready: bool


class TensorMetadata(Row):
    name: str
    datatype: Literal["BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"]
    shape: list[int]


class ModelMetadata(Row):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(Row):
    name: str
    ready: bool


class OutputTensor(Row):
    name: str
    datatype: Literal["BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"]
    shape: list[int]
    parameters: dict[str, str | int] | None
    data: list[Any] | None


class InferenceReply(Row):
    model_name: str
    model_version: str
    id: str | None
    parameters: dict[str, str]
    outputs: list[OutputTensor]


class Health(Row):
    status: Literal["ok"]
    version: str


class Change(Row):
    id: int
    at: str
    action: str
    name: str
    detail: dict[str, Any]
    actor: str | None
    request_id: str | None


class ChangePage(Page[Change]):
    items: list[Change]
    next_cursor: str | None
