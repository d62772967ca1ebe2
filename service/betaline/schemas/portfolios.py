"""The answers about a book: its risk, the backtest of that risk, and the attribution of its profit."""

import datetime
from typing import Annotated, Literal

from pydantic import Field

from betaline.schemas.common import Reply
from betaline.schemas.risk import PortfolioRequest, RiskReply

_Day = str | Annotated[int, Field(ge=1, le=10**7)]


class BacktestRequest(PortfolioRequest):
    start: _Day | None = Field(None, description="The first day to test. Default: the first with 250 earlier returns.")
    end: _Day | None = Field(None, description="The last day to test.")


class AttributionRequest(PortfolioRequest):
    start: _Day = Field(description="The first day to explain, as YYYY-MM-DD. The window ends before it.")
    end: _Day | None = Field(None, description="The last day to explain.")


class RiskFigures(Reply):
    """In the units of the values. Losses are positive, and for the `horizon`. Volatility is for one period."""

    volatility: float
    factor_volatility: float
    specific_volatility: float
    value_at_risk: float | None = Field(description="By filtered historical simulation.")
    expected_shortfall: float | None
    historical_value_at_risk: float | None
    historical_expected_shortfall: float | None
    historical_periods: int = Field(description="The periods in the window.")
    historical_coverage: float = Field(description="The share of them that is used: 1, as gaps are filled.")
    gapless_share: float | None = Field(description="The share of the gross value that has a return in every period.")
    normal_value_at_risk: float
    normal_expected_shortfall: float
    returns_filled: int = Field(description="The holdings' missing returns.")
    hedged_volatility: float | None = Field(None, description="With `hedge_with`: that of the book and its `hedges`.")


class Exposure(Reply):
    factor: str
    exposure: float
    contribution: float | None


class Holding(Reply):
    asset: str
    value: float = Field(description="The sum of its lots, less the benchmark's.")
    contribution: float | None = Field(description="These add up to the volatility.")
    shortfall_contribution: float | None = Field(description="These add up to the expected shortfall.")
    returns_filled: int


class GroupRisk(Reply):
    name: str
    value: float
    value_at_risk: float | None = Field(description="Of the group alone.")
    expected_shortfall: float | None
    contribution: float | None = Field(description="These add up to the book's volatility.")


class Hedge(Reply):
    asset: str
    value: float = Field(description="What to add to the book. A sale is negative.")


class ScenarioProfit(Reply):
    name: str
    profit: float | None


class PortfolioReply(RiskReply):
    risk: RiskFigures
    exposures: list[Exposure]
    holdings: list[Holding]
    scenarios: list[ScenarioProfit]
    groups: list[GroupRisk]
    hedges: list[Hedge]


class BacktestDay(Reply):
    date: datetime.date | int
    profit: float
    value_at_risk: float = Field(description="From the returns before this day.")
    expected_shortfall: float
    exception: bool = Field(description="Whether the loss was above the value at risk.")


class BacktestSummary(Reply):
    days: int
    exceptions: int
    expected: float
    traffic_light: Literal["green", "yellow", "red"] = Field(description="For the last 250 days.")
    recent_exceptions: int = Field(description="In those 250 days.")
    returns_filled: int


class BacktestTest(Reply):
    name: Literal["kupiec", "independence"]
    statistic: float
    p_value: float


class BacktestReply(RiskReply):
    summary: BacktestSummary
    tests: list[BacktestTest]
    days: list[BacktestDay]


class FactorProfit(Reply):
    factor: str = Field(description="A factor, `risk_free` or `specific`.")
    exposure: float | None
    factor_return: float | None = Field(description="The sum over the span.")
    profit: float


class HoldingProfit(Reply):
    asset: str
    profit: float
    factor_profit: float = Field(description="From the factors and the risk-free rate.")
    specific_profit: float


class GroupProfit(Reply):
    name: str
    profit: float
    factor_profit: float
    specific_profit: float


class AttributionReply(RiskReply):
    profit: float
    factors: list[FactorProfit]
    holdings: list[HoldingProfit]
    groups: list[GroupProfit]
