"""Betas, factor loadings, portfolio risk and factor premia."""

import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from betaline.engine.risk.calendars import Period
from betaline.engine.risk.options import CovarianceName, Estimator, Side
from betaline.schemas.common import (
    Caution,
    ColumnName,
    Confidence,
    FileReading,
    Name,
    Reply,
    StrictFields,
    TableRequest,
    TableSource,
    TableSources,
)
from betaline.schemas.holdings import HoldingsFields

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


class _Series(StrictFields):
    assets: list[ColumnName] | None = Field(None, min_length=1, description="Default: every other numeric column.")
    date_column: ColumnName | None = Field(None, description="Default: found by its name or its content.")
    asset_column: ColumnName | None = Field(None, description="Long form: the column that names each row's asset.")
    value_column: ColumnName | None = Field(None, description="Long form or vendor files: the column to use.")
    start: str | _Count | None = Field(None, description="The first return to use: YYYY-MM-DD, or a number if undated.")
    end: str | _Count | None = Field(None, description="The last return to use.")
    as_of: str | _Count | None = Field(
        None, description="YYYY-MM-DD or latest: only the window that ends at the last return up to that date."
    )
    return_type: Literal["log", "simple"] | None = Field(None, description="Default: log for betas, else simple.")
    returns_unit: Unit | None = Field(
        None, description="Of given returns, the market's too. Default: decimal, unless their sizes show percentages."
    )
    splits: TableSource = Field(
        None, description="A table of `asset`, `date` and `ratio`, the new shares for each old one. 1 is a real move."
    )
    risk_free_rate: Annotated[float, AfterValidator(_as_a_decimal)] | None = Field(
        None, description="A year, as a decimal. Default: 0.03."
    )
    risk_free_column: ColumnName | None = Field(None, description="A column of rates, beside the assets or the market.")
    risk_free: TableSource = Field(None, description="A dated table of rates.")
    risk_free_unit: RateUnit | None = Field(None, description="Required with `risk_free_column` or `risk_free`.")
    risk_free_carry: Annotated[int, Field(ge=0, le=10**6)] | Literal["always"] = Field(
        7, description="The days for which a dated rate holds; `always` for one that is listed only when it changes."
    )
    frequency: Literal["weekly", "monthly"] | None = Field(None, description="Resample daily series.")
    periods_per_year: float | None = Field(None, ge=1e-3, le=1e9, description="Default: from the dates' spacing.")
    output: Name | Annotated[dict[str, Name], Field(min_length=1, max_length=20)] | None = Field(
        None, description="Also store the main table in this dataset; or an object from a table's name to a dataset."
    )
    strict: bool = Field(False, description="Turn any warning into a 422, and store nothing.")
    allow: list[ColumnName] | None = Field(None, max_length=100, description="Warning codes that `strict` lets pass.")


class _Estimator(StrictFields):
    min_observations: int | None = Field(
        None, ge=2, le=10**7, description="Default: ¾ of the window, or ¼ with `side`, and at least 3."
    )
    adjust: Literal["blume", "vasicek"] | None = Field(None, description="Adds a shrunk figure.")
    prior_mean: float | None = Field(None, ge=-1e6, le=1e6, description="Default: 1 (Blume), or the assets' mean.")
    prior_variance: float | None = Field(None, gt=0, le=1e12, description="Vasicek. Default: the assets' variance.")
    dimson_lags: int = Field(0, ge=0, le=20, description="Add up the coefficients of this many earlier periods too.")
    dimson_leads: int = Field(0, ge=0, le=20, description="And those of this many later periods.")
    half_life: float | None = Field(None, ge=1e-3, le=1e9, description="A return this many periods old counts half.")
    estimator: Estimator = Field("ols", description="`winsorized` is Welch's beta.")


class _Recipe(_Estimator, _Series):
    step: _Count | Period | None = Field(None, description="Default: the window. 1 is rolling.")
    expanding: bool = Field(False, description="Every window starts at the first return.")
    anchor: Literal["start", "end"] = Field("start", description="Where windows are flush; the rest is dropped.")
    covariance: CovarianceName = "classical"
    hac_lags: int | None = Field(None, ge=0, le=10_000, description="Default: 4 × (window / 100)^(2/9), rounded down.")
    confidence: Confidence = 0.95
    side: Side | None = Field(
        None, description="Only the periods in which the market's excess return is above, or below, 0."
    )
    include: list[Literal["tests"]] | None = Field(None, description="`tests` adds t statistics and p-values.")
    layout: Literal["long", "wide"] = Field(
        "long", description="`wide` gives the estimates alone: a row for each window's `end`, a column for each asset."
    )


class _MarketSeries(_Assets):
    market: ColumnName | None = Field(None, description="The market's column.")
    market_prices: TableSource = Field(None, description="The market as a table of its own.")
    market_returns: TableSource = Field(None, description="The market's returns, as a table of their own.")
    market_excess: bool | None = Field(
        None, description="The market is already net of the risk-free rate. Default: if it is named like Mkt-RF."
    )


class _Market(_MarketSeries):
    window: Window = Field(22, description="A count of returns, or month, quarter, year or all.")
    intercept: bool = Field(False, description="Fit an alpha.")


class _Factors(_Assets):
    factors: TableSources = Field(description="Dated tables of excess returns. A column RF is the risk-free rate.")
    factors_unit: Unit = Field(description="The unit of the returns in `factors`.")
    factor_columns: list[ColumnName] | None = Field(None, min_length=1, max_length=50, description="Default: all.")
    window: Window = Field("all", description="A count of returns, or month, quarter, year or all.")
    intercept: bool = Field(True, description="Fit an alpha.")


class _Report(StrictFields):
    report_assets: list[ColumnName] | None = Field(
        None,
        min_length=1,
        max_length=40,
        description="The assets that the HTML report charts, in this order. Default: the 4 highest and the 4 lowest.",
    )


class _LoadingsReport(_Report):
    report_factor: ColumnName | None = Field(
        None, description="The factor by which the HTML report ranks the assets. Default: the first."
    )


class BetasRequest(TableRequest, _Report, _Recipe, _Market):
    body_fields: ClassVar[tuple[str, ...]] = ("prices", "returns")


class LoadingsRequest(TableRequest, _LoadingsReport, _Recipe, _Factors):
    body_fields: ClassVar[tuple[str, ...]] = ("prices", "returns")


class _OneWindow(_Series, _MarketSeries):
    factors: TableSources = Field(None, description="In place of a market: dated tables of excess returns, and any RF.")
    factors_unit: Unit | None = Field(None, description="Required with `factors`.")
    factor_columns: list[ColumnName] | None = Field(None, min_length=1, max_length=50, description="Default: all.")
    window: Window = Field("all", description="The last so many returns; the month, quarter or year to date; or all.")


class _Book(HoldingsFields):
    level: float = Field(0.99, ge=0.5, lt=1, description="Of value at risk and expected shortfall.")
    decay: float = Field(0.94, gt=0, le=1, description="The weight of the past in the volatility that rescales losses.")
    horizon: _Count = Field(1, description="Periods. Value at risk and shortfall are multiplied by its square root.")
    by: ColumnName | None = Field(None, description="A column of `holdings`, such as a book or a sector, to group by.")
    proxies: dict[ColumnName, ColumnName] | None = Field(
        None, description="An object from an asset with too few returns to a series that stands in for it."
    )
    hedge_with: list[ColumnName] | None = Field(
        None, min_length=1, max_length=100, description="Series or factors to hedge the book with."
    )
    scenarios: TableSource = Field(
        None, description="A table of `name`, and the factors' returns as decimals or a `start` and `end` to replay."
    )
    intercept: bool = Field(True, description="Fit an alpha beside the loadings.")


class PortfolioRequest(TableRequest, _Estimator, _OneWindow, _Book):
    body_fields: ClassVar[tuple[str, ...]] = ("prices", "returns", "holdings")

    window: Window | None = Field(  # type: ignore[assignment]
        None, description="So many returns; the month, quarter or year to date; or all. Default: up to 500 returns."
    )
    min_observations: int | None = Field(None, ge=2, le=10**7, description="The returns a holding needs. Default: 20.")


class PremiaRequest(TableRequest, _OneWindow):
    body_fields: ClassVar[tuple[str, ...]] = ("prices", "returns")


OneWindowRequest = PortfolioRequest | PremiaRequest
RiskRequest = BetasRequest | LoadingsRequest | OneWindowRequest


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
    statistic: float | None = Field(None, description="With `include=tests`: the estimate over its standard error.")
    p_value: float | None = None


class Beta(_WindowRow):
    beta: float | None
    alpha: float | None = Field(description="Per period; null without an intercept.")
    residual_volatility: float | None = Field(description="Per period.")
    adjusted_beta: float | None = None
    alpha_std_error: float | None = None
    alpha_p_value: float | None = None


class Loading(_WindowRow):
    factor: str
    loading: float | None
    adjusted_loading: float | None = None


_IF_WIDE = "With `layout=wide`, a row holds only `end`, any `factor`, and an estimate under each asset's name."


class StoredOutput(Reply):
    dataset: str
    rows_added: int
    rows_replaced: int


class RiskReply(Reply):
    conventions: dict[str, Any] = Field(description="Every choice that was made, and counts of what was left out.")
    reading: dict[str, FileReading]
    warnings: list[Caution]
    output: StoredOutput | dict[str, StoredOutput] | None = Field(
        None, description="With `output`: what was stored, and by table if it named them."
    )


class BetasReply(RiskReply):
    betas: list[Beta] = Field(description=_IF_WIDE)


class LoadingsReply(RiskReply):
    loadings: list[Loading] = Field(description=_IF_WIDE)


class Premium(Reply):
    factor: str
    estimate: float = Field(description="Per period, as a decimal.")
    std_error: float
    shanken_std_error: float
    p_value: float | None


class FactorTest(Reply):
    name: Literal["grs"]
    statistic: float | None
    p_value: float | None


class PremiaReply(RiskReply):
    premia: list[Premium]
    tests: list[FactorTest]
