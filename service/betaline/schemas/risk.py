"""Betas and factor loadings."""

import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from betaline.schemas.common import (
    Caution,
    ColumnName,
    Confidence,
    Covariance,
    FileReading,
    Reply,
    StrictFields,
    TableRequest,
    TableSource,
    TableSources,
)

Period = Literal["month", "quarter", "year"]
Unit = Literal["decimal", "percent"]
RateUnit = Literal["annual", "annual_percent", "period", "period_percent"]
_Count = Annotated[int, Field(ge=1, le=10**7)]
Window = Annotated[int, Field(ge=2, le=10**7)] | Period | Literal["all"]


class _Assets(StrictFields):
    prices: TableSources = Field(None, description="A date column and a column an asset; long form; or vendor files.")
    returns: TableSources = Field(None, description="In place of `prices`.")


def _as_a_decimal(rate: float) -> float:
    if abs(rate) >= 1:
        raise ValueError(f"It must be a decimal between -1 and 1: {rate:g}% is {rate / 100:g}")
    return rate


class _Recipe(StrictFields):
    assets: list[ColumnName] | None = Field(None, min_length=1, description="Default: every other numeric column.")
    date_column: ColumnName | None = Field(None, description="Default: found by its name or its content.")
    asset_column: ColumnName | None = Field(None, description="Long form: the column that names each row's asset.")
    value_column: ColumnName | None = Field(None, description="Long form or vendor files: the column to use.")
    start: str | _Count | None = Field(None, description="The first return to use: YYYY-MM-DD, or a number if undated.")
    end: str | _Count | None = Field(None, description="The last return to use.")
    return_type: Literal["log", "simple"] | None = Field(None, description="Default: log for betas, else simple.")
    returns_unit: Unit = Field("decimal", description="Of given returns, the market's too.")
    risk_free_rate: Annotated[float, AfterValidator(_as_a_decimal)] | None = Field(
        None, description="A year, as a decimal. Default: 0.03."
    )
    risk_free_column: ColumnName | None = Field(None, description="A column of rates, beside the assets or the market.")
    risk_free: TableSource = Field(None, description="A dated table of rates.")
    risk_free_unit: RateUnit | None = Field(None, description="Required with `risk_free_column` or `risk_free`.")
    step: _Count | Period | None = Field(None, description="Default: the window. 1 is rolling.")
    expanding: bool = Field(False, description="Every window starts at the first return.")
    anchor: Literal["start", "end"] = Field("start", description="Where windows are flush; the rest is dropped.")
    frequency: Literal["weekly", "monthly"] | None = Field(None, description="Resample daily series.")
    periods_per_year: float | None = Field(None, ge=1e-3, le=1e9, description="Default: from the dates' spacing.")
    min_observations: int | None = Field(None, ge=2, le=10**7, description="Default: ¾ of the window, at least 3.")
    covariance: Covariance = "classical"
    hac_lags: int | None = Field(None, ge=0, le=10_000, description="Default: 4 × (window / 100)^(2/9), rounded down.")
    confidence: Confidence = 0.95
    adjust: Literal["blume", "vasicek"] | None = Field(None, description="Adds a shrunk figure.")
    prior_mean: float | None = Field(None, ge=-1e6, le=1e6, description="Default: 1 (Blume), or the assets' mean.")
    prior_variance: float | None = Field(None, gt=0, le=1e12, description="Vasicek. Default: the assets' variance.")
    dimson_lags: int = Field(0, ge=0, le=20, description="Add up the coefficients of this many earlier periods too.")
    estimator: Literal["ols", "huber", "tls"] = "ols"


class _Market(_Assets):
    market: ColumnName | None = Field(None, description="The market's column.")
    market_prices: TableSource = Field(None, description="The market as a table of its own.")
    market_returns: TableSource = None
    market_excess: bool | None = Field(
        None, description="The market is already net of the risk-free rate. Default: only if it is named Mkt-RF."
    )
    window: Window = Field(22, description="A count of returns, or month, quarter, year or all.")
    intercept: bool = Field(False, description="Fit an alpha.")


class _Factors(_Assets):
    factors: TableSource = Field(description="A dated table of excess returns. A column RF is the risk-free rate.")
    factors_unit: Unit
    factor_columns: list[ColumnName] | None = Field(None, min_length=1, max_length=50, description="Default: all.")
    window: Window = Field("all", description="A count of returns, or month, quarter, year or all.")
    intercept: bool = Field(True, description="Fit an alpha.")


class BetasRequest(TableRequest, _Recipe, _Market):
    body_fields: ClassVar[tuple[str, ...]] = ("prices", "returns")


class LoadingsRequest(TableRequest, _Recipe, _Factors):
    body_fields: ClassVar[tuple[str, ...]] = ("prices", "returns")


RiskRequest = BetasRequest | LoadingsRequest


class _WindowRow(Reply):
    asset: str
    start: datetime.date | int
    end: datetime.date | int
    n: int
    std_error: float | None
    ci_low: float | None
    ci_high: float | None
    r_squared: float | None
    status: Literal["ok", "too_few_observations", "flat_market", "collinear_factors"]
    prior_mean: float | None = None
    prior_variance: float | None = None


class Beta(_WindowRow):
    beta: float | None
    alpha: float | None = Field(description="Per period; null without an intercept.")
    residual_volatility: float | None = Field(description="Per period.")
    adjusted_beta: float | None = None


class Loading(_WindowRow):
    factor: str
    loading: float | None
    adjusted_loading: float | None = None


class _RiskReply(Reply):
    conventions: dict[str, Any] = Field(description="Every choice that was made, and counts of what was left out.")
    reading: dict[str, FileReading]
    warnings: list[Caution]


class BetasReply(_RiskReply):
    betas: list[Beta]


class LoadingsReply(_RiskReply):
    loadings: list[Loading]
