"""Tests of a factor model: Fama and MacBeth's premia with Shanken's correction, and the GRS test of the alphas."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.numerics.significance import two_sided_p
from betaline.engine.risk.regressions import usable
from betaline.engine.risk.samples import ReturnSample
from betaline.errors import Notice, invalid, listing

_RANK_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Premia:
    """Each array has the intercept, and then one value for each factor."""

    estimates: Floats
    errors: Floats
    shanken_errors: Floats

    @property
    def p_values(self) -> Floats:
        """2Φ(−|λ| ÷ se), by Shanken's errors: (1 + factors,)."""
        return two_sided_p(self.estimates / self.shanken_errors, np.inf)


@dataclass(frozen=True)
class FTest:
    """NaN where the test is undefined."""

    statistic: float = np.nan
    p_value: float = np.nan


@dataclass(frozen=True)
class FactorTests:
    """`shared` marks the sample's periods in which every asset and factor has a return."""

    premia: Premia
    grs: FTest
    shared: Bools
    notices: list[Notice]


@dataclass(frozen=True)
class TimeSeriesFit:
    """Each asset's least squares rₜ = α + βᵀxₜ + eₜ over all the periods."""

    alphas: Floats  # (assets,)
    loadings: Floats  # (assets, factors)
    residuals: Floats  # (assets, periods)


@np.errstate(all="ignore")
def factor_tests(sample: ReturnSample) -> FactorTests:
    """Both tests, on the periods of a sample of one window that all of its assets share."""
    regressions = sample.regressions
    excess = sample.returns - regressions.rate
    present = usable(excess)
    shared = np.asarray(present.all(axis=0) & usable(regressions.regressors).all(axis=0))
    factors = regressions.regressors[:, shared]
    gaps = np.count_nonzero(~usable(sample.returns), axis=1)
    gapped = [sample.panel.names[asset] for asset in np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]]
    advice = f" The most gaps are in {listing(gapped)}. Leave such assets out with `assets`." if gapped else ""
    sharing = f"The assets and factors share {shared.sum()} of {len(shared)} periods"
    if shared.sum() < len(factors) + 2:
        raise invalid("too_little_data", f"{sharing}, and the tests need {len(factors) + 2}.{advice}", field="assets")
    excess = excess[:, shared]
    fit = time_series_fit(excess, factors)
    premia = fama_macbeth(excess, factors, fit.loadings)
    grs = grs_test(fit, factors)
    notices = [] if shared.all() else [Notice("periods_dropped", f"{sharing}, and only those were used.{advice}")]
    notices += _undefined_grs(grs, len(excess), int(shared.sum()), len(factors))
    return FactorTests(premia, grs, shared, notices)


def time_series_fit(excess: Floats, factors: Floats) -> TimeSeriesFit:
    """Least squares of `excess` (assets, periods) on an intercept and `factors` (factors, periods)."""
    centered = factors - factors.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(factors, axis=1, keepdims=True)
    if not sizes.all() or _least_singular_value(centered / sizes) < _RANK_TOLERANCE:
        detail = "A factor is constant, or a combination of the others, in the periods that the assets share."
        raise invalid("collinear_factors", detail, field="factors")
    loadings = excess @ np.linalg.pinv(centered / sizes) / sizes.T
    alphas = excess.mean(axis=1) - loadings @ factors.mean(axis=1)
    return TimeSeriesFit(alphas, loadings, excess - alphas[:, None] - loadings @ factors)


def fama_macbeth(excess: Floats, factors: Floats, loadings: Floats) -> Premia:
    """The means λ of each period's cross-section of `excess` (assets, T) on an intercept and `loadings` (assets, K).

    V is the slopes' sample covariance over T, as in Fama and MacBeth (1973). Shanken's (1992) covariance, which allows
    for the error of the loadings, is (1 + c)(V − F/T) + F/T, where F is the sample covariance of `factors` (K, T),
    0 for the intercept, and c = λᵀF⁻¹λ.
    """
    assets, periods = excess.shape
    if assets <= len(factors):
        detail = f"A cross-section on {len(factors)} factor(s) needs more than the {assets} asset(s) given."
        raise invalid("too_little_data", detail, field="assets")
    deviations = factors.std(axis=1, ddof=1)
    spread = (loadings - loadings.mean(axis=0)) * deviations  # in units of returns, whatever the factors' are
    if _least_singular_value(spread) <= _RANK_TOLERANCE * np.linalg.norm(excess) / np.sqrt(periods):
        detail = "The loadings do not vary across assets, or only together, so the premia cannot be told apart."
        raise invalid("loadings_constant", detail, field="assets")
    slopes = deviations[:, None] * (np.linalg.pinv(spread) @ (excess - excess.mean(axis=0)))
    slopes = np.vstack([excess.mean(axis=0) - loadings.mean(axis=0) @ slopes, slopes])
    estimates = slopes.mean(axis=1)
    variances = slopes.var(axis=1, ddof=1) / periods
    of_factors = np.append(0, np.square(deviations)) / periods
    c = _squared_ratio(estimates[1:], factors, periods - 1)
    shanken = (1 + c) * np.maximum(variances - of_factors, 0) + of_factors
    return Premia(estimates, np.sqrt(variances), np.sqrt(shanken))


def grs_test(fit: TimeSeriesFit, factors: Floats) -> FTest:
    """Gibbons, Ross and Shanken's (1989) test that all N alphas are 0: (T − N − K)/N × αᵀΣ⁻¹α / (1 + μᵀΩ⁻¹μ).

    Σ is the residuals' covariance and Ω that of the K `factors`, both with divisor T, and μ is the factors' mean. With
    normal errors it has the F distribution on N and T − N − K degrees of freedom.
    """
    assets, periods = fit.residuals.shape
    freedom = periods - assets - len(factors)
    if freedom <= 0:
        return FTest()
    sizes = np.linalg.norm(fit.residuals + fit.loadings @ factors, axis=1)
    if not sizes.all():
        return FTest()
    root = np.asarray(np.linalg.qr(fit.residuals.T / sizes, mode="r"))
    if np.abs(root.diagonal()).min() < _RANK_TOLERANCE:
        return FTest()
    of_alphas = periods * np.square(scipy.linalg.solve_triangular(root, fit.alphas / sizes, trans="T")).sum()
    statistic = freedom / assets * of_alphas / (1 + _squared_ratio(factors.mean(axis=1), factors, periods))
    return FTest(float(statistic), float(scipy.special.fdtrc(assets, freedom, statistic)))


def _squared_ratio(means: Floats, factors: Floats, divisor: int) -> float:
    """mᵀF⁻¹m, a squared Sharpe ratio, where F is the covariance of `factors` with this `divisor`."""
    centered = factors - factors.mean(axis=1, keepdims=True)
    return float(divisor * means @ np.linalg.solve(centered @ centered.T, means))


def _least_singular_value(matrix: Floats) -> float:
    return float(np.linalg.svd(matrix, compute_uv=False)[-1])


def _undefined_grs(grs: FTest, assets: int, periods: int, factors: int) -> Iterator[Notice]:
    if periods <= assets + factors:
        message = f"The GRS test needs more periods than assets and factors, {assets + factors}, and has {periods}."
        yield Notice("grs_undefined", message)
    elif np.isnan(grs.statistic):
        message = "The GRS test is undefined, as an asset is a combination of the factors and the other assets."
        yield Notice("grs_undefined", message)
