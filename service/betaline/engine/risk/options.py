"""The choices that betas and loadings offer, under the names that a request gives them."""

from dataclasses import dataclass, fields
from typing import ClassVar, Literal

from betaline.engine.risk.calendars import Frequency, Period
from betaline.engine.risk.series import ReturnType
from betaline.errors import invalid

CovarianceName = Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"]
Side = Literal["up", "down"]
Estimator = Literal["ols", "huber", "tls", "winsorized"]


@dataclass(frozen=True)
class RiskOptions:
    """With the defaults of betas. An option that is None is settled from the data, as docs/guides/risk.md describes."""

    of_factors: ClassVar[bool] = False
    usual_return_type: ClassVar[ReturnType | None] = None
    last_window_only: ClassVar[bool] = False

    start: str | int | None = None
    end: str | int | None = None
    as_of: str | int | None = None
    return_type: ReturnType | None = None
    frequency: Frequency | None = None
    periods_per_year: float | None = None
    risk_free_rate: float | None = None
    risk_free_carry: int | Literal["always"] = 7
    market_excess: bool | None = None
    window: int | Period | Literal["all"] = 22
    step: int | Period | None = None
    expanding: bool = False
    anchor: Literal["start", "end"] = "start"
    min_observations: int | None = None
    intercept: bool = False
    dimson_lags: int = 0
    dimson_leads: int = 0
    half_life: float | None = None
    side: Side | None = None
    estimator: Estimator = "ols"
    covariance: CovarianceName = "classical"
    hac_lags: int | None = None
    confidence: float = 0.95
    adjust: Literal["blume", "vasicek"] | None = None
    prior_mean: float | None = None
    prior_variance: float | None = None

    def __post_init__(self) -> None:
        if self.of_factors and self.adjust == "blume":
            detail = "Blume's adjustment shrinks towards 1, which suits a market beta alone. Use vasicek."
            raise invalid("option_not_applicable", detail, field="adjust")
        for name, is_idle, needed in (
            ("hac_lags", self.hac_lags is not None and self.covariance != "hac", "covariance=hac"),
            ("prior_mean", self.prior_mean is not None and self.adjust is None, "`adjust`"),
            ("prior_variance", self.prior_variance is not None and self.adjust != "vasicek", "adjust=vasicek"),
            ("dimson_lags", self.dimson_lags and self.estimator == "tls", "an estimator other than tls"),
            ("dimson_leads", self.dimson_leads and self.estimator == "tls", "an estimator other than tls"),
            ("half_life", self.half_life and not self.is_least_squares, "the estimator ols or winsorized"),
        ):
            if is_idle:
                raise invalid("option_not_applicable", f"`{name}` needs {needed}.", field=name)
        for name in ("end", "step"):
            if self.as_of is not None and getattr(self, name) is not None:
                detail = f"`as_of` gives one window and says where it ends, so `{name}` has no meaning beside it."
                raise invalid("option_not_applicable", detail, field=name)

    @property
    def is_least_squares(self) -> bool:
        return self.estimator in ("ols", "winsorized")

    @property
    def has_one_window(self) -> bool:
        """Whether only the window that ends at the last return is wanted."""
        return self.last_window_only or self.as_of is not None


OPTION_NAMES = {option.name for option in fields(RiskOptions)}


@dataclass(frozen=True)
class LoadingOptions(RiskOptions):
    """With the defaults of loadings, whose factors are excess returns already."""

    of_factors: ClassVar[bool] = True
    usual_return_type: ClassVar[ReturnType | None] = "simple"

    market_excess: bool | None = True
    window: int | Period | Literal["all"] = "all"
    intercept: bool = True


@dataclass(frozen=True)
class FactorModelOptions(LoadingOptions):
    """For a portfolio's risk and for tests of factors, which rest on the loadings of one window."""

    last_window_only: ClassVar[bool] = True


@dataclass(frozen=True)
class MarketModelOptions(FactorModelOptions):
    """The same, where the one factor is a market, from which the risk-free rate may have yet to be taken."""

    of_factors: ClassVar[bool] = False

    market_excess: bool | None = None
