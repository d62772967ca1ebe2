"""The choices that betas and loadings offer, under the names that a request gives them."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from betaline.engine.risk.calendars import Frequency, Period
from betaline.engine.risk.series import ReturnType
from betaline.errors import invalid

CovarianceName = Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"]


@dataclass(frozen=True)
class RiskOptions:
    """With the defaults of betas. An option that is None is settled from the data, as docs/risk.md describes."""

    of_factors: ClassVar[bool] = False

    start: str | int | None = None
    end: str | int | None = None
    return_type: ReturnType | None = None
    frequency: Frequency | None = None
    periods_per_year: float | None = None
    risk_free_rate: float | None = None
    market_excess: bool | None = None
    window: int | Period | Literal["all"] = 22
    step: int | Period | None = None
    expanding: bool = False
    anchor: Literal["start", "end"] = "start"
    min_observations: int | None = None
    intercept: bool = False
    dimson_lags: int = 0
    estimator: Literal["ols", "huber", "tls"] = "ols"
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
            ("dimson_lags", self.dimson_lags and self.estimator == "tls", "the estimator ols or huber"),
        ):
            if is_idle:
                raise invalid("option_not_applicable", f"`{name}` needs {needed}.", field=name)


@dataclass(frozen=True)
class LoadingOptions(RiskOptions):
    """With the defaults of loadings, whose factors are excess returns already."""

    of_factors: ClassVar[bool] = True

    market_excess: bool | None = True
    window: int | Period | Literal["all"] = "all"
    intercept: bool = True
