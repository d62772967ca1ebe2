"""A portfolio's risk under a factor model, and on the window's own returns. No assets × assets matrix is formed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.decay import decay_weights
from betaline.engine.risk.estimation import Estimates
from betaline.engine.risk.regressions import Status, usable
from betaline.errors import Fault, InvalidInputError, Notice, invalid, listing, quoted


@dataclass(frozen=True)
class FactorModel:
    """Σ = BFBᵀ + D, the covariance of the assets' returns in one period."""

    loadings: Floats  # B: (assets, factors)
    factor_covariance: Floats  # F: (factors, factors)
    residual_variances: Floats  # the diagonal of D: (assets,)


@dataclass(frozen=True)
class Decomposition:
    """Contributions are undefined, and so NaN, where the volatility is 0."""

    volatility: float
    factor_volatility: float
    specific_volatility: float
    exposures: Floats  # (factors,)
    factor_contributions: Floats  # (factors,)
    contributions: Floats  # (assets,)


@dataclass(frozen=True)
class Tail:
    """Both are losses, so positive where money is lost."""

    value_at_risk: float
    expected_shortfall: float


@dataclass(frozen=True)
class PortfolioRisk:
    """`losses` has one for each of the window's periods that is `covered`: in which every holding has a return."""

    level: float
    decomposition: Decomposition
    normal: Tail
    historical: Tail
    covered: Bools
    losses: Floats
    gapless_share: float  # of the gross value, in holdings that have a return in every period
    notices: list[Notice]


@np.errstate(all="ignore")
def portfolio_risk(found: Estimates, values: Floats, level: float) -> PortfolioRisk:
    """The risk of holding `values` (assets,) of the assets that were `found` in one window."""
    held = values != 0
    _require_estimates(found, held)
    decomposition = decompose(factor_model(found), values)
    present = usable(found.sample.returns) | ~held[:, None]
    covered = np.asarray(present.all(axis=0))
    losses = -np.einsum("a,at->t", values, np.where(present & held[:, None], found.sample.returns, 0))[covered]
    gaps = np.count_nonzero(~present, axis=1)
    gapless_share = float(np.abs(values[gaps == 0]).sum() / np.abs(values).sum())
    notices = [*_incomplete_history(found, gaps, covered, gapless_share), *_short_history(len(losses), level)]
    normal = normal_tail(decomposition.volatility, level)
    historical = historical_tail(losses, level)
    return PortfolioRisk(level, decomposition, normal, historical, covered, losses, gapless_share, notices)


def factor_model(found: Estimates) -> FactorModel:
    """Of the one window. Loadings are the adjusted ones, if any. An asset with no estimate has zeros."""
    count = len(found.panel.factor_names)
    factors = found.regressions.regressors[:count]
    weights = _weights(found) * usable(factors).all(axis=0)
    covariance = np.cov(factors[:, weights > 0], aweights=weights[weights > 0]).reshape(count, count)
    variances = np.square(found.fits.volatility[:, 0])
    if found.options.estimator == "winsorized":
        variances = variances * _unclipping(found)
    return FactorModel(np.nan_to_num(_loadings(found)), covariance, np.nan_to_num(variances))


def decompose(model: FactorModel, values: Floats) -> Decomposition:
    """σ = √(wᵀΣw), with the exposures e = Bᵀw, and Euler's contributions eₖ(Fe)ₖ/σ and wᵢ(Σw)ᵢ/σ.

    Σw = B(Fe) + Dw, so the work is linear in the assets. The assets' contributions add up to σ, and the factors' to
    the factor variance eᵀFe over σ.
    """
    exposures = values @ model.loadings
    with_factors = model.factor_covariance @ exposures
    specific = model.residual_variances * values
    factor_variance = max(float(exposures @ with_factors), 0)
    specific_variance = float(values @ specific)
    volatility = float(np.sqrt(factor_variance + specific_variance))
    divisor = volatility or np.nan
    return Decomposition(
        volatility=volatility,
        factor_volatility=float(np.sqrt(factor_variance)),
        specific_volatility=float(np.sqrt(specific_variance)),
        exposures=exposures,
        factor_contributions=exposures * with_factors / divisor,
        contributions=values * (model.loadings @ with_factors + specific) / divisor,
    )


def normal_tail(volatility: float, level: float) -> Tail:
    """zσ and σφ(z)/(1 − level), where z is the normal quantile at `level`. The mean return is taken to be 0."""
    z = float(scipy.special.ndtri(level))
    density = float(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
    return Tail(z * volatility, volatility * density / (1 - level))


def historical_tail(losses: Floats, level: float) -> Tail:
    """The quantile of `losses` at `level`, as R's default kind, and the mean of the losses at or beyond it."""
    if not len(losses):
        return Tail(np.nan, np.nan)
    ordered = np.sort(losses)
    position = round((len(ordered) - 1) * level, 9)  # a quantile that is one of the losses must not round past it
    quantile = float(np.interp(position, np.arange(len(ordered)), ordered))
    return Tail(quantile, float(ordered[ordered >= min(quantile, ordered[-1])].mean()))


def _loadings(found: Estimates) -> Floats:
    slopes = found.shrinkage.slopes if found.shrinkage else found.fits.estimates[: len(found.panel.factor_names)]
    return slopes[:, :, 0].T


def _weights(found: Estimates) -> Floats:
    return decay_weights(np.arange(len(found.panel.days))[::-1], found.options.half_life or np.inf)


def _unclipping(found: Estimates) -> Floats:
    """Σwe² of the returns as they were, over that of the clipped ones: clipping steadies a beta but removes no risk."""
    regressions = found.regressions
    estimates = found.fits.estimates[:, :, 0]
    fitted = estimates[: len(regressions.regressors)].T @ regressions.regressors + regressions.rate
    if regressions.intercept:
        fitted += estimates[-1, :, None]
    raw, clipped = (
        np.nansum(_weights(found) * np.square(returns - fitted), axis=1)
        for returns in (found.sample.returns, regressions.assets)
    )
    return np.asarray(raw / clipped)


def _require_estimates(found: Estimates, held: Bools) -> None:
    lacking = np.flatnonzero(held & ~np.isfinite(_loadings(found)).all(axis=1)).tolist()
    if not lacking:
        if len(found.panel.days) < 2:
            raise invalid("too_little_data", "The factors' covariance needs at least 2 returns.", field="window")
        return
    names = [found.panel.names[asset] for asset in lacking]
    faults = [
        Fault(f"{quoted(name)} {_cause(found, asset)}", "holdings", name)
        for name, asset in zip(names[:20], lacking, strict=False)
    ]
    span = f"from {found.panel.date(0)} to {found.panel.date(-1)}"
    detail = f"There is no estimate for {listing(names)} in the window {span}: {faults[0].message}."
    raise InvalidInputError("holding_not_estimated", detail, faults)


def _cause(found: Estimates, asset: int) -> str:
    status = Status(found.fits.status[asset, 0])
    count = found.fits.counts[asset, 0]
    needed = found.regressions.min_observations[0]
    if status == Status.ok:
        return "has no prior to be adjusted towards"
    if status != Status.too_few_observations:
        return f"has the status {status.name}"
    if count >= needed:
        return "has too few returns that count under this `half_life`"
    return f"has {count} return(s), and needs {needed} (`min_observations`)"


def _incomplete_history(found: Estimates, gaps: Ints, covered: Bools, gapless_share: float) -> Iterator[Notice]:
    if covered.all():
        return
    worst_first = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
    message = (
        f"The historical figures cover {covered.sum()} of the window's {len(covered)} periods ({covered.mean():.1%}): "
        f"those in which every holding has a return. Holdings with gaps are {1 - gapless_share:.1%} of the gross "
        f"value: {listing([found.panel.names[asset] for asset in worst_first])}."
    )
    yield Notice("history_incomplete", message)


def _short_history(periods: int, level: float) -> Iterator[Notice]:
    needed = int(np.ceil(round(1 / (1 - level), 6)))
    if periods < needed:
        message = (
            f"A loss beyond the level {level:g} comes once in {needed} periods, and the historical figures rest on "
            f"{periods}, so they are likely to understate the risk. Lengthen `window`, or lower `level`."
        )
        yield Notice("window_too_short", message)
