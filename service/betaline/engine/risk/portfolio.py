"""A book's risk in one window: under a factor model, and on the window's own returns.

No assets × assets matrix is formed, so time and memory are linear in the assets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Floats
from betaline.engine.risk.book_sample import loadings_of
from betaline.engine.risk.decay import decay_weights
from betaline.engine.risk.estimation import Estimates
from betaline.engine.risk.gaps import filled_returns, fitted_returns, known, open_dates
from betaline.engine.risk.regressions import usable
from betaline.engine.risk.tails import FilteredTail, Tail, fewest_periods, filtered_tail, historical_tail, normal_tail
from betaline.errors import Notice, invalid, listing, quoted
from betaline.runtime.allowance import reserve_memory

_ROUNDING = 1e-15  # of the gross value: a profit this small is what is left of positions that cancel
_REPEATED = 1e-7  # the share of a hedge's moves that the other hedges must leave unexplained
_ARRAYS_PER_GROUP = 8


@dataclass(frozen=True)
class FactorModel:
    """Σ = BFBᵀ + S, the covariance of the assets' returns in one period, where S = EEᵀ."""

    loadings: Floats  # B: (assets, factors)
    factor_covariance: Floats  # F: (factors, factors)
    residuals: Floats  # E: (assets, dates), scaled so that each row's squares add up to its variance
    returns: Floats  # (assets, dates), with the gaps filled
    factor_returns: Floats  # (factors, dates)


@dataclass(frozen=True)
class VolatilityParts:
    """A book's volatility, and what each factor and asset adds to it. Contributions are NaN where it is 0."""

    volatility: float
    factor_volatility: float
    specific_volatility: float
    exposures: Floats  # (factors,)
    factor_contributions: Floats  # (factors,)
    marginals: Floats  # (assets,): the contribution of each unit of value


@dataclass(frozen=True)
class PortfolioRisk:
    """A book's risk over one period. Each tail holds a single history."""

    decomposition: VolatilityParts
    profits: Floats  # (dates,)
    filtered: FilteredTail
    normal: Tail
    historical: Tail
    shortfall_marginals: Floats  # (assets,): what each unit of value adds to the filtered expected shortfall


@np.errstate(all="ignore")
def factor_model(found: Estimates) -> FactorModel:
    """Σ = BFBᵀ + S from the fits of one window. B has the adjusted loadings, if any, and 0 where there is no estimate.

    S has the fits' residual variances on its diagonal, and the correlations of the residuals, gaps filled, elsewhere.
    Without gaps or a half-life, that is Σeₜeₜᵀ ÷ (T − k).
    """
    regressions = found.regressions
    count = len(found.panel.factor_names)
    factors = regressions.regressors[:count]
    ages = np.arange(len(found.panel.days))[::-1]
    decay = decay_weights(ages, found.options.half_life or np.inf)
    weights = decay * usable(factors).all(axis=0)
    covariance = np.cov(factors[:, weights > 0], aweights=weights[weights > 0]).reshape(count, count)

    fitted = fitted_returns(found)
    returns = filled_returns(found, fitted)
    weights = decay * open_dates(regressions)
    variances = np.square(found.fits.volatility[:, 0])
    if found.options.estimator == "winsorized":  # clipping steadies a beta, but removes no risk
        raw, clipped = (np.square(each - fitted) for each in (found.sample.returns, regressions.assets))
        variances = variances * np.nansum(weights * raw, axis=1) / np.nansum(weights * clipped, axis=1)
    residuals = np.subtract(returns, fitted, out=fitted)
    residuals *= np.sqrt(weights)
    scales = np.sqrt(variances / np.einsum("at,at->a", residuals, residuals))
    residuals *= np.where(np.isfinite(scales), scales, 0)[:, None]
    return FactorModel(np.nan_to_num(loadings_of(found)), covariance, residuals, returns, known(factors))


@np.errstate(all="ignore")
def portfolio_risk(model: FactorModel, values: Floats, level: float, decay: float) -> PortfolioRisk:
    """The volatility of holding `values` w (assets,), and the tails of its profits pₜ = Σwᵢrᵢₜ."""
    decomposition = decompose(model, values)
    profits = profits_of(values[None], model.returns)
    filtered = filtered_tail(profits, level, decay)
    return PortfolioRisk(
        decomposition=decomposition,
        profits=profits[0],
        filtered=filtered,
        normal=normal_tail(decomposition.volatility, level),
        historical=historical_tail(-profits, level),
        shortfall_marginals=-(model.returns @ filtered.weights[0]) if profits.any() else np.zeros(len(values)),
    )


def profits_of(books: "Floats | scipy.sparse.csr_array", returns: Floats) -> Floats:
    """pₜ = Σwᵢrᵢₜ: from `books` (books, assets) and `returns` (assets, dates) to (books, dates)."""
    profits: Floats = books @ returns
    profits[np.abs(profits) <= _ROUNDING * abs(books).sum(axis=1)[:, None]] = 0
    return profits


def decompose(model: FactorModel, values: Floats, in_factors: Floats | float = 0) -> VolatilityParts:
    """σ = √(wᵀΣw), with the exposures e = Bᵀw, and Euler's contributions eₖ(Fe)ₖ/σ and wᵢ(Σw)ᵢ/σ.

    Σw = B(Fe) + E(Eᵀw). The assets' contributions add up to σ, and the factors' to the factor variance eᵀFe over σ.
    What is held `in_factors` themselves adds to e.
    """
    exposures = values @ model.loadings + in_factors
    with_factors = model.factor_covariance @ exposures
    specific = values @ model.residuals
    factor_variance = max(float(exposures @ with_factors), 0)
    specific_variance = float(specific @ specific)
    if np.sqrt(factor_variance + specific_variance) <= _ROUNDING * np.abs(values).sum():
        factor_variance = specific_variance = 0
    volatility = float(np.sqrt(factor_variance + specific_variance))
    divisor = volatility or np.nan
    return VolatilityParts(
        volatility=volatility,
        factor_volatility=float(np.sqrt(factor_variance)),
        specific_volatility=float(np.sqrt(specific_variance)),
        exposures=exposures,
        factor_contributions=exposures * with_factors / divisor,
        marginals=(model.loadings @ with_factors + model.residuals @ specific) / divisor,
    )


def group_tails(model: FactorModel, books: "scipy.sparse.csr_array", level: float, decay: float) -> Tail:
    """The filtered figures of each of `books` (groups, assets) alone."""
    reserve_memory("groups", _ARRAYS_PER_GROUP * 8 * books.shape[0] * model.returns.shape[1])
    return filtered_tail(profits_of(books, model.returns), level, decay).tail


def hedge(model: FactorModel, values: Floats, rows: Sequence[int], names: Sequence[str]) -> tuple[Floats, float]:
    """The value to add of each hedge, (hedges,), and the volatility of the hedged book.

    The values are −b from the least squares pₜ = a + bᵀhₜ. `rows` number the assets and then the factors.
    """
    count = len(values)
    returns = np.array([model.returns[row] if row < count else model.factor_returns[row - count] for row in rows])
    sizes = _hedge_values(profits_of(values[None], model.returns)[0], returns, names)
    added = np.bincount(rows, sizes, count + len(model.factor_returns)).astype(float)
    return sizes, decompose(model, values + added[:count], added[count:]).volatility


def _hedge_values(profits: Floats, hedges: Floats, names: Sequence[str]) -> Floats:
    """−b from the least squares pₜ = a + bᵀhₜ, which leaves the least variance. `hedges` is (hedges, dates)."""
    if len(hedges) >= len(profits):
        detail = f"{len(hedges)} hedges need more than the window's {len(profits)} returns."
        raise invalid("too_little_data", detail, field="hedge_with")
    centered = (hedges - hedges.mean(axis=1, keepdims=True)).T
    q, r = np.linalg.qr(centered)
    sizes = np.linalg.norm(hedges, axis=1)
    for at in np.flatnonzero(np.abs(r.diagonal()) <= _REPEATED * sizes)[:1].tolist():
        shares = np.abs(np.linalg.solve(r[:at, :at], r[:at, at])) * sizes[:at]
        repeated = [names[other] for other in np.flatnonzero(shares > _REPEATED * sizes[at]).tolist()]
        cause = f"repeats {listing(repeated)}" if repeated else "does not move"
        detail = f"The hedge {quoted(names[at])} {cause} in this window, so its size is undefined. Leave it out."
        raise invalid("collinear_hedges", detail, field="hedge_with")
    return np.asarray(0.0 - np.linalg.solve(r, q.T @ profits))


def short_history(periods: int, level: float) -> Iterator[Notice]:
    """Warn if this many `periods` are too few for a quantile at `level`."""
    if periods < (needed := fewest_periods(level)):
        message = (
            f"The level {level:g} needs at least {needed} returns, and the window has {periods}, so only the normal "
            "figures are given. Lengthen `window`, or lower `level`."
        )
        yield Notice("window_too_short", message)
