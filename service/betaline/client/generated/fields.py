"""The optional fields of each route, under its name, and the objects that fields take. `make openapi` writes this file."""

# fmt: off

import datetime
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

from betaline.client.uploads import Table, Tables

Family = Literal["ols", "ridge", "logistic", "softmax", "poisson", "negative_binomial", "gamma", "tweedie", "lasso", "elastic_net", "huber", "lad", "tls", "pcr", "lda", "perceptron", "mlp", "quantile", "qda"]
Plot = Literal["coefficients", "cross_validation", "fit", "residuals_fitted", "residuals_order", "residuals_predictor", "histogram", "qq", "leverage", "roc", "calibration", "confusion_matrix", "decision_boundary", "effect", "lift", "lorenz", "groups", "thresholds"]


class ReadingOptions(TypedDict, total=False):
    delimiter: str | None
    decimal: Literal[".", ","] | None
    date_format: str | None
    sheet: str | int | None
    na_values: Sequence[str | float] | None
    encoding: str | None
    header_line: int | None
    totals: Literal["drop", "keep"] | None
    column_names: Sequence[str] | None
    timezone: str | None
    quote: str | None


class GivenCoefficients(TypedDict, total=False):
    name: Required[str]
    family: Required[Family]
    coefficients: Required[Mapping[str, float] | Mapping[str, Mapping[str, float]]]
    levels: Mapping[str, Sequence[bool | int | float | str]] | None
    classes: Sequence[bool | int | float | str] | None
    positive_class: bool | int | float | str | None
    multiclass: Literal["ovr"] | None
    target: str | None
    exposure: str | None
    offset: str | None
    time: str | None
    panel: str | Sequence[str] | None
    description: str | None
    tags: Mapping[str, str] | Sequence[str] | None
    link: Literal["log", "inverse", "cloglog", "logit", "probit"] | None
    theta: float | None
    power: float | None
    quantile: float | None


class Points(TypedDict, total=False):
    base: Required[float]
    odds: Required[float]
    double: Required[float]


class PredictRows(ReadingOptions, total=False):
    threshold: float | None
    interval: Literal["confidence", "prediction"] | None
    confidence: float | None
    include: Sequence[Literal["link", "odds", "contributions", "extrapolation", "mode", "reasons"]] | None
    counts: Sequence[int] | None
    id: str | None
    on_invalid: Literal["error", "null"] | None
    points: Points | None
    adverse: bool | int | float | str | None
    back_transform: Literal["median", "mean"] | None
    reading: Mapping[str, ReadingOptions] | None
    as_file: bool | None


class FitModel(ReadingOptions, total=False):
    formula: str | None
    target: str | None
    features: Sequence[str] | None
    weights: str | None
    exposure: str | None
    offset: str | None
    time: str | None
    panel: str | Sequence[str] | None
    by: str | Sequence[str] | None
    positive_class: bool | int | float | str | None
    where: str | None
    missing: Literal["drop", "error"] | None
    strict: bool | None
    allow: Sequence[str] | None
    keep_data: bool | None
    description: str | None
    tags: Mapping[str, str] | Sequence[str] | None
    covariance: Literal["classical", "cluster", "hc0", "hc1", "hc2", "hc3", "hac"] | None
    cluster: str | Sequence[str] | None
    hac_lags: int | None
    select: Literal["aic", "bic"] | None
    seed: int | None
    confidence: float | None
    bounds: Mapping[str, Sequence[float | None]] | None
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
    reading: Mapping[str, ReadingOptions] | None
    idempotency_key: str | None


class ListModels(TypedDict, total=False):
    limit: int | None
    cursor: str | None


class ImportAModel(TypedDict, total=False):
    name: str | None
    idempotency_key: str | None


class GetModel(TypedDict, total=False):
    table: Literal["coefficients", "groups", "average"] | None
    cursor: str | None


class DeleteModel(TypedDict, total=False):
    all: bool | None


class ListVersions(TypedDict, total=False):
    limit: int | None
    cursor: str | None


class RefitModel(ReadingOptions, total=False):
    where: str | None
    time: str | None
    panel: str | Sequence[str] | None
    strict: bool | None
    allow: Sequence[str] | None
    keep_data: bool | None
    description: str | None
    tags: Mapping[str, str] | Sequence[str] | None
    reading: Mapping[str, ReadingOptions] | None
    idempotency_key: str | None


class SetAlias(TypedDict, total=False):
    replaces: int | None


class ExportModel(TypedDict, total=False):
    table: str | None
    table_schema: str | None
    id: Sequence[str] | None
    points: Points | None
    adverse: bool | int | float | str | None


class Diagnostics(TypedDict, total=False):
    table: Literal["tests", "terms", "vif", "influential", "findings"] | None
    group: bool | int | float | str | None


class DiagnosticsOfRows(ReadingOptions, total=False):
    where: str | None
    table: Literal["tests", "terms", "vif", "influential", "findings"] | None
    group: bool | int | float | str | None
    reading: Mapping[str, ReadingOptions] | None


class Residuals(TypedDict, total=False):
    limit: int | None
    cursor: str | None
    group: bool | int | float | str | None


class ResidualsOfRows(ReadingOptions, total=False):
    where: str | None
    limit: int | None
    cursor: str | None
    group: bool | int | float | str | None
    reading: Mapping[str, ReadingOptions] | None


class Evaluation(TypedDict, total=False):
    where: str | None
    threshold: float | None
    folds: int | None
    seed: int | None
    include_training: bool | None
    false_positive_cost: float | None
    false_negative_cost: float | None
    by: str | None
    table: Literal["metrics", "roc", "thresholds", "calibration", "per_class", "lift", "groups", "quantile_thresholds"] | None


class EvaluationOfRows(ReadingOptions, total=False):
    where: str | None
    threshold: float | None
    folds: int | None
    seed: int | None
    include_training: bool | None
    false_positive_cost: float | None
    false_negative_cost: float | None
    by: str | None
    table: Literal["metrics", "roc", "thresholds", "calibration", "per_class", "lift", "groups", "quantile_thresholds"] | None
    reading: Mapping[str, ReadingOptions] | None


class Effects(TypedDict, total=False):
    confidence: float | None
    where: str | None
    group: bool | int | float | str | None


class EffectsOverRows(ReadingOptions, total=False):
    confidence: float | None
    where: str | None
    group: bool | int | float | str | None
    reading: Mapping[str, ReadingOptions] | None


class Hypotheses(TypedDict, total=False):
    group: bool | int | float | str | None


class Report(TypedDict, total=False):
    threshold: float | None
    false_positive_cost: float | None
    false_negative_cost: float | None
    by: str | None
    group: bool | int | float | str | None


class ReportOnRows(ReadingOptions, total=False):
    where: str | None
    threshold: float | None
    false_positive_cost: float | None
    false_negative_cost: float | None
    by: str | None
    group: bool | int | float | str | None
    reading: Mapping[str, ReadingOptions] | None
    include_training: bool | None


class PlotAsSvg(TypedDict, total=False):
    column: str | None
    by: str | None
    threshold: float | None
    group: bool | int | float | str | None


class PlotAsPng(TypedDict, total=False):
    column: str | None
    by: str | None
    threshold: float | None
    group: bool | int | float | str | None


class ScreenColumns(ReadingOptions, total=False):
    positive_class: bool | int | float | str | None
    columns: Sequence[str] | None
    weights: str | None
    exposure: str | None
    where: str | None
    reading: Mapping[str, ReadingOptions] | None


class CorrelateColumns(ReadingOptions, total=False):
    columns: Sequence[str] | None
    method: Literal["pearson", "spearman", "kendall", "partial"] | None
    given: Sequence[str] | None
    reading: Mapping[str, ReadingOptions] | None


class AutocorrelateColumn(ReadingOptions, total=False):
    time: str | None
    lags: int | None
    detrend: bool | Literal["none", "linear", "difference"] | None
    confidence: float | None
    reading: Mapping[str, ReadingOptions] | None


class Compare(ReadingOptions, total=False):
    where: str | None
    include_training: bool | None
    confidence: float | None
    table: Literal["differences", "metrics"] | None
    reading: Mapping[str, ReadingOptions] | None


class Drift(ReadingOptions, total=False):
    where: str | None
    baseline: Table | None
    table: Literal["drift", "bands"] | None
    reading: Mapping[str, ReadingOptions] | None


class SetRecording(TypedDict, total=False):
    days: float | None
    id: str | None


class GetServedRows(TypedDict, total=False):
    where: str | None
    offset: int | None
    limit: int | None


class EraseServed(TypedDict, total=False):
    id: Sequence[str | int] | None
    all: bool | None


class SendOutcomes(ReadingOptions, total=False):
    id: str | None
    reading: Mapping[str, ReadingOptions] | None


class Performance(TypedDict, total=False):
    period: Literal["day", "week", "month"] | None


class RatingTable(TypedDict, total=False):
    points: Points | None
    adverse: bool | int | float | str | None
    at: Mapping[str, Sequence[float]] | None
    where: str | None
    group: bool | int | float | str | None


class RatingTableOfRows(ReadingOptions, total=False):
    points: Points | None
    adverse: bool | int | float | str | None
    at: Mapping[str, Sequence[float]] | None
    where: str | None
    group: bool | int | float | str | None
    reading: Mapping[str, ReadingOptions] | None


class Combine(TypedDict, total=False):
    target: str | None
    power: float | None
    description: str | None
    tags: Mapping[str, str] | Sequence[str] | None
    idempotency_key: str | None


class CapmBetas(ReadingOptions, total=False):
    returns: Tables | None
    market: str | None
    market_prices: Table | None
    market_returns: Table | None
    market_excess: bool | None
    window: int | Literal["month", "quarter", "year"] | Literal["all"] | None
    intercept: bool | None
    assets: Sequence[str] | None
    date_column: str | None
    asset_column: str | None
    value_column: str | None
    start: datetime.date | str | int | None
    end: datetime.date | str | int | None
    as_of: datetime.date | str | int | None
    return_type: Literal["log", "simple"] | None
    returns_unit: Literal["decimal", "percent"] | None
    splits: Table | None
    risk_free_rate: float | None
    risk_free_column: str | None
    risk_free: Table | None
    risk_free_unit: Literal["annual", "annual_percent", "period", "period_percent"] | None
    risk_free_carry: int | Literal["always"] | None
    frequency: Literal["weekly", "monthly"] | None
    periods_per_year: float | None
    output: str | Mapping[str, str] | None
    strict: bool | None
    allow: Sequence[str] | None
    min_observations: int | None
    adjust: Literal["blume", "vasicek"] | None
    prior_mean: float | None
    prior_variance: float | None
    dimson_lags: int | None
    dimson_leads: int | None
    half_life: float | None
    estimator: Literal["ols", "huber", "tls", "winsorized"] | None
    step: int | Literal["month", "quarter", "year"] | None
    expanding: bool | None
    anchor: Literal["start", "end"] | None
    covariance: Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"] | None
    hac_lags: int | None
    confidence: float | None
    side: Literal["up", "down"] | None
    include: Sequence[Literal["tests"]] | None
    layout: Literal["long", "wide"] | None
    report_assets: Sequence[str] | None
    reading: Mapping[str, ReadingOptions] | None
    idempotency_key: str | None


class FactorLoadings(ReadingOptions, total=False):
    returns: Tables | None
    factor_columns: Sequence[str] | None
    window: int | Literal["month", "quarter", "year"] | Literal["all"] | None
    intercept: bool | None
    assets: Sequence[str] | None
    date_column: str | None
    asset_column: str | None
    value_column: str | None
    start: datetime.date | str | int | None
    end: datetime.date | str | int | None
    as_of: datetime.date | str | int | None
    return_type: Literal["log", "simple"] | None
    returns_unit: Literal["decimal", "percent"] | None
    splits: Table | None
    risk_free_rate: float | None
    risk_free_column: str | None
    risk_free: Table | None
    risk_free_unit: Literal["annual", "annual_percent", "period", "period_percent"] | None
    risk_free_carry: int | Literal["always"] | None
    frequency: Literal["weekly", "monthly"] | None
    periods_per_year: float | None
    output: str | Mapping[str, str] | None
    strict: bool | None
    allow: Sequence[str] | None
    min_observations: int | None
    adjust: Literal["blume", "vasicek"] | None
    prior_mean: float | None
    prior_variance: float | None
    dimson_lags: int | None
    dimson_leads: int | None
    half_life: float | None
    estimator: Literal["ols", "huber", "tls", "winsorized"] | None
    step: int | Literal["month", "quarter", "year"] | None
    expanding: bool | None
    anchor: Literal["start", "end"] | None
    covariance: Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"] | None
    hac_lags: int | None
    confidence: float | None
    side: Literal["up", "down"] | None
    include: Sequence[Literal["tests"]] | None
    layout: Literal["long", "wide"] | None
    report_assets: Sequence[str] | None
    report_factor: str | None
    reading: Mapping[str, ReadingOptions] | None
    idempotency_key: str | None


class PortfolioRisk(ReadingOptions, total=False):
    holdings_asset: str | None
    holdings_value: str | None
    holdings_quantity: str | None
    holdings_ignore: Sequence[str] | None
    cash: Sequence[str] | None
    benchmark: Table | None
    base_currency: str | None
    fx: Table | None
    fx_unit: Literal["in_base", "per_base"] | None
    values_in_base: bool | None
    max_staleness: int | None
    level: float | None
    decay: float | None
    horizon: int | None
    by: str | None
    proxies: Mapping[str, str] | None
    hedge_with: Sequence[str] | None
    scenarios: Table | None
    intercept: bool | None
    returns: Tables | None
    market: str | None
    market_prices: Table | None
    market_returns: Table | None
    market_excess: bool | None
    assets: Sequence[str] | None
    date_column: str | None
    asset_column: str | None
    value_column: str | None
    start: datetime.date | str | int | None
    end: datetime.date | str | int | None
    as_of: datetime.date | str | int | None
    return_type: Literal["log", "simple"] | None
    returns_unit: Literal["decimal", "percent"] | None
    splits: Table | None
    risk_free_rate: float | None
    risk_free_column: str | None
    risk_free: Table | None
    risk_free_unit: Literal["annual", "annual_percent", "period", "period_percent"] | None
    risk_free_carry: int | Literal["always"] | None
    frequency: Literal["weekly", "monthly"] | None
    periods_per_year: float | None
    output: str | Mapping[str, str] | None
    strict: bool | None
    allow: Sequence[str] | None
    factors: Tables | None
    factors_unit: Literal["decimal", "percent"] | None
    factor_columns: Sequence[str] | None
    window: int | Literal["month", "quarter", "year"] | Literal["all"] | None
    min_observations: int | None
    adjust: Literal["blume", "vasicek"] | None
    prior_mean: float | None
    prior_variance: float | None
    dimson_lags: int | None
    dimson_leads: int | None
    half_life: float | None
    estimator: Literal["ols", "huber", "tls", "winsorized"] | None
    reading: Mapping[str, ReadingOptions] | None
    idempotency_key: str | None


class PortfolioBacktest(ReadingOptions, total=False):
    holdings_asset: str | None
    holdings_value: str | None
    holdings_quantity: str | None
    holdings_ignore: Sequence[str] | None
    cash: Sequence[str] | None
    benchmark: Table | None
    base_currency: str | None
    fx: Table | None
    fx_unit: Literal["in_base", "per_base"] | None
    values_in_base: bool | None
    max_staleness: int | None
    level: float | None
    decay: float | None
    horizon: int | None
    by: str | None
    proxies: Mapping[str, str] | None
    hedge_with: Sequence[str] | None
    scenarios: Table | None
    intercept: bool | None
    returns: Tables | None
    market: str | None
    market_prices: Table | None
    market_returns: Table | None
    market_excess: bool | None
    assets: Sequence[str] | None
    date_column: str | None
    asset_column: str | None
    value_column: str | None
    start: datetime.date | str | int | None
    end: datetime.date | str | int | None
    as_of: datetime.date | str | int | None
    return_type: Literal["log", "simple"] | None
    returns_unit: Literal["decimal", "percent"] | None
    splits: Table | None
    risk_free_rate: float | None
    risk_free_column: str | None
    risk_free: Table | None
    risk_free_unit: Literal["annual", "annual_percent", "period", "period_percent"] | None
    risk_free_carry: int | Literal["always"] | None
    frequency: Literal["weekly", "monthly"] | None
    periods_per_year: float | None
    output: str | Mapping[str, str] | None
    strict: bool | None
    allow: Sequence[str] | None
    factors: Tables | None
    factors_unit: Literal["decimal", "percent"] | None
    factor_columns: Sequence[str] | None
    window: int | Literal["month", "quarter", "year"] | Literal["all"] | None
    min_observations: int | None
    adjust: Literal["blume", "vasicek"] | None
    prior_mean: float | None
    prior_variance: float | None
    dimson_lags: int | None
    dimson_leads: int | None
    half_life: float | None
    estimator: Literal["ols", "huber", "tls", "winsorized"] | None
    reading: Mapping[str, ReadingOptions] | None
    idempotency_key: str | None


class PortfolioAttribution(ReadingOptions, total=False):
    holdings_asset: str | None
    holdings_value: str | None
    holdings_quantity: str | None
    holdings_ignore: Sequence[str] | None
    cash: Sequence[str] | None
    benchmark: Table | None
    base_currency: str | None
    fx: Table | None
    fx_unit: Literal["in_base", "per_base"] | None
    values_in_base: bool | None
    max_staleness: int | None
    level: float | None
    decay: float | None
    horizon: int | None
    by: str | None
    proxies: Mapping[str, str] | None
    hedge_with: Sequence[str] | None
    scenarios: Table | None
    intercept: bool | None
    returns: Tables | None
    market: str | None
    market_prices: Table | None
    market_returns: Table | None
    market_excess: bool | None
    assets: Sequence[str] | None
    date_column: str | None
    asset_column: str | None
    value_column: str | None
    end: datetime.date | str | int | None
    as_of: datetime.date | str | int | None
    return_type: Literal["log", "simple"] | None
    returns_unit: Literal["decimal", "percent"] | None
    splits: Table | None
    risk_free_rate: float | None
    risk_free_column: str | None
    risk_free: Table | None
    risk_free_unit: Literal["annual", "annual_percent", "period", "period_percent"] | None
    risk_free_carry: int | Literal["always"] | None
    frequency: Literal["weekly", "monthly"] | None
    periods_per_year: float | None
    output: str | Mapping[str, str] | None
    strict: bool | None
    allow: Sequence[str] | None
    factors: Tables | None
    factors_unit: Literal["decimal", "percent"] | None
    factor_columns: Sequence[str] | None
    window: int | Literal["month", "quarter", "year"] | Literal["all"] | None
    min_observations: int | None
    adjust: Literal["blume", "vasicek"] | None
    prior_mean: float | None
    prior_variance: float | None
    dimson_lags: int | None
    dimson_leads: int | None
    half_life: float | None
    estimator: Literal["ols", "huber", "tls", "winsorized"] | None
    reading: Mapping[str, ReadingOptions] | None
    idempotency_key: str | None


class FactorPremia(ReadingOptions, total=False):
    returns: Tables | None
    market: str | None
    market_prices: Table | None
    market_returns: Table | None
    market_excess: bool | None
    assets: Sequence[str] | None
    date_column: str | None
    asset_column: str | None
    value_column: str | None
    start: datetime.date | str | int | None
    end: datetime.date | str | int | None
    as_of: datetime.date | str | int | None
    return_type: Literal["log", "simple"] | None
    returns_unit: Literal["decimal", "percent"] | None
    splits: Table | None
    risk_free_rate: float | None
    risk_free_column: str | None
    risk_free: Table | None
    risk_free_unit: Literal["annual", "annual_percent", "period", "period_percent"] | None
    risk_free_carry: int | Literal["always"] | None
    frequency: Literal["weekly", "monthly"] | None
    periods_per_year: float | None
    output: str | Mapping[str, str] | None
    strict: bool | None
    allow: Sequence[str] | None
    factors: Tables | None
    factors_unit: Literal["decimal", "percent"] | None
    factor_columns: Sequence[str] | None
    window: int | Literal["month", "quarter", "year"] | Literal["all"] | None
    reading: Mapping[str, ReadingOptions] | None
    idempotency_key: str | None


class PutDataset(ReadingOptions, total=False):
    reading: Mapping[str, ReadingOptions] | None


class PutDatasetPart(ReadingOptions, total=False):
    reading: Mapping[str, ReadingOptions] | None


class AddDatasetRows(ReadingOptions, total=False):
    reading: Mapping[str, ReadingOptions] | None


class GetDatasetRows(TypedDict, total=False):
    where: str | None
    offset: int | None
    limit: int | None


class ScoreADataset(ReadingOptions, total=False):
    threshold: float | None
    interval: Literal["confidence", "prediction"] | None
    confidence: float | None
    include: Sequence[Literal["link", "odds", "contributions", "extrapolation", "mode", "reasons"]] | None
    counts: Sequence[int] | None
    id: str | None
    on_invalid: Literal["error", "null"] | None
    points: Points | None
    adverse: bool | int | float | str | None
    back_transform: Literal["median", "mean"] | None
    reading: Mapping[str, ReadingOptions] | None
    as_file: bool | None


class ListDatasets(TypedDict, total=False):
    limit: int | None
    cursor: str | None


class GetJobs(TypedDict, total=False):
    limit: int | None
    cursor: str | None
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"] | None
    kind: Literal["fit", "betas", "loadings", "portfolio", "backtest", "attribution", "premia", "score"] | None


class InferenceParameters(TypedDict, total=False):
    binary_data_output: bool | None
    threshold: float | None


class InputParameters(TypedDict, total=False):
    binary_data_size: int | None


class InputTensor(TypedDict, total=False):
    name: Required[str]
    shape: Required[Sequence[int]]
    datatype: Required[Literal["BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"]]
    parameters: InputParameters | None
    data: Sequence[Any] | None


class OutputParameters(TypedDict, total=False):
    binary_data: bool | None
    classification: Literal[0] | None


class RequestedOutput(TypedDict, total=False):
    name: Required[str]
    parameters: OutputParameters | None


class InferWithModel(TypedDict, total=False):
    id: str | None
    parameters: InferenceParameters | None
    outputs: Sequence[RequestedOutput] | None


class InferWithVersion(TypedDict, total=False):
    id: str | None
    parameters: InferenceParameters | None
    outputs: Sequence[RequestedOutput] | None


class AuditTrail(TypedDict, total=False):
    limit: int | None
    cursor: str | None
    name: str | None
