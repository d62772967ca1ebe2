"""Variants of the plain beta: Dimson's lags, Welch's clipping, up and down betas, and shrinkage towards a prior."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.engine.risk.options import RiskOptions, Side
from betaline.engine.risk.regressions import WindowFits
from betaline.errors import Notice, invalid, listing

_LEAST_SLOPE = -2
_GREATEST_SLOPE = 4
_MARKET_NAME = re.compile(r"(mkt|market|rm)([\W_]*rf)?")


def with_lags(returns: Floats, lags: int, leads: int = 0) -> Floats:
    """Regressors for Dimson's (1979) beta, the sum of the slopes on xₜ, on its `lags` and on its `leads`.

    Σbⱼxₜ₋ⱼ = (Σbⱼ)xₜ + Σbⱼ(xₜ₋ⱼ − xₜ), so beside each lag less xₜ, the coefficient of xₜ is that sum, with its own
    standard error. `returns` is (factors, dates), and the result (factors × (1 + lags + leads), dates), with NaN where
    a lag or lead lies beyond the dates.
    """
    dates = returns.shape[1]
    padded = np.pad(returns, ((0, 0), (lags, leads)), constant_values=np.nan)
    starts = [*reversed(range(lags)), *range(lags + 1, lags + leads + 1)]
    return np.vstack([returns, *(padded[:, start : start + dates] - returns for start in starts)])


@dataclass(frozen=True)
class Shrinkage:
    """`slopes` is (factors, assets, windows), and so is each of the `priors`. `prior` is their summary."""

    slopes: Floats
    priors: dict[str, Floats]
    prior: dict[str, float | str]


def shrink(fits: WindowFits, factors: int, options: RiskOptions, notices: list[Notice]) -> Shrinkage | None:
    """Draw the slopes on the first `factors` regressors towards a prior, as `options.adjust` asks."""
    if options.adjust == "blume":
        return blume(fits.estimates[:factors], 1.0 if options.prior_mean is None else options.prior_mean)
    if options.adjust is None:
        return None
    shrinkage = vasicek(fits.estimates[:factors], fits.errors[:factors], options.prior_mean, options.prior_variance)
    if (np.isfinite(fits.estimates[:factors]) & np.isnan(shrinkage.priors["prior_variance"])).any():
        message = "Some windows have only one asset, so no prior and no adjusted figure."
        notices.append(Notice("prior_undefined", message))
    return shrinkage


def blume(slopes: Floats, prior_mean: float) -> Shrinkage:
    """⅔β + ⅓m for `slopes` of any shape: the customary rounding of Blume's (1971) regression on earlier betas."""
    return Shrinkage((2 * slopes + prior_mean) / 3, {}, {"mean": prior_mean, "weight": 1 / 3})


def vasicek(slopes: Floats, errors: Floats, prior_mean: float | None, prior_variance: float | None) -> Shrinkage:
    """Vasicek's (1973) posterior mean (vβ + se²m) / (v + se²), under a normal prior of mean m and variance v.

    Arrays are (factors, assets, windows). An m or v that is not given is the mean or sample variance across assets.
    """
    if slopes.shape[1] < 2 and (prior_mean is None or prior_variance is None):
        detail = "Vasicek's prior comes from several assets. For one, give `prior_mean` and `prior_variance`."
        raise invalid("invalid_request", detail, field="prior_variance")
    present = np.isfinite(slopes)
    counts = present.sum(axis=1, keepdims=True)
    mean = slopes.sum(axis=1, where=present, keepdims=True) / counts
    squares = np.square(slopes - mean).sum(axis=1, where=present, keepdims=True)
    variance = squares / np.where(counts > 1, counts - 1, np.nan)
    mean = mean if prior_mean is None else np.array(prior_mean)
    variance = variance if prior_variance is None else np.array(prior_variance)
    noise = np.square(errors)
    pull = np.where(noise == 0, 0, noise / (variance + noise))
    prior = {"mean": mean, "variance": variance}
    varying = "each window's cross-section: see the rows"
    return Shrinkage(
        slopes + pull * (mean - slopes),
        {f"prior_{name}": np.broadcast_to(values, slopes.shape) for name, values in prior.items()},
        {name: float(values.item()) if values.size == 1 else varying for name, values in prior.items()},
    )


def winsorize(returns: Floats, market: Floats, rate: Floats) -> Floats:
    """Clip each excess return r − f to between −2x and 4x, and add the rate f back, as in Welch's (2022) beta.

    `returns` is (assets, dates). `market`, the excess return x, and `rate` are (dates,). What is missing stays so.
    """
    limits = np.sort([_LEAST_SLOPE * market, _GREATEST_SLOPE * market], axis=0) + rate
    return np.asarray(np.clip(returns, limits[0], limits[1]))


def market_among(factors: Sequence[str], field: str) -> int:
    """The position of the market: the only factor, or the only one that is named like `Mkt-RF` or `market`."""
    named = [at for at, name in enumerate(factors) if _MARKET_NAME.fullmatch(name.strip().casefold())]
    if len(factors) > 1 and len(named) != 1:
        detail = f"`{field}` needs to know which of {listing(factors)} is the market. Name that one Mkt-RF or market."
        raise invalid("option_not_applicable", detail, field=field)
    return named[0] if named else 0


def on_side(regressors: Floats, market: Floats, side: Side) -> Floats:
    """`regressors` (regressors, dates), missing where the `market`'s excess return is 0 or on the other side of it."""
    return np.where(market > 0 if side == "up" else market < 0, regressors, np.nan)
