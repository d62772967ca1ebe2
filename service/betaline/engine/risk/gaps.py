"""Fill the gaps in holdings' returns, so that one short history does not cost the whole book its worst days."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.risk.book_sample import require_estimates
from betaline.engine.risk.estimation import Estimates, fit_sample
from betaline.engine.risk.regressions import Regressions, usable
from betaline.engine.risk.samples import Sample
from betaline.errors import Notice, listing


def fitted_returns(found: Estimates) -> Floats:
    """fₜ + α + βᵀxₜ for each asset and date: (assets, dates). What is missing on the right counts as 0."""
    regressions = found.regressions
    estimates = np.nan_to_num(found.fits.estimates[:, :, 0])
    fitted: Floats = estimates[: len(regressions.regressors)].T @ known(regressions.regressors)
    fitted += known(regressions.rate)
    if regressions.intercept:
        fitted += estimates[-1, :, None]
    return fitted


def known(values: Floats) -> Floats:
    """With 0 for what is missing."""
    return np.where(usable(values), values, 0)


def open_dates(regressions: Regressions) -> Bools:
    """The dates on which the factors and the rate are known, so that a residual is defined."""
    return np.asarray(usable(regressions.regressors).all(axis=0) & usable(regressions.rate))


def filled_returns(found: Estimates, fitted: Floats) -> Floats:
    """The returns (assets, dates), where an asset's k-th missing one is the `fitted` one plus its k-th residual.

    Residuals are taken in date order, and again from the first when they run out. Fitted returns alone would hide the
    asset's specific risk, and random draws would make the answer differ from run to run.
    """
    returns = found.sample.returns
    present = usable(returns)
    gapped = np.flatnonzero(~present.all(axis=1))
    if not len(gapped):
        return returns
    observed = present[gapped] & open_dates(found.regressions)
    residuals = np.append((returns[gapped] - fitted[gapped])[observed], 0)  # the 0 serves an asset that has none
    counts = observed.sum(axis=1)
    rows, dates = np.nonzero(~present[gapped])
    ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(len(gapped)))[rows]
    places = np.where(counts[rows] > 0, (np.cumsum(counts) - counts)[rows] + ranks % np.maximum(counts, 1)[rows], -1)
    filled = returns.copy()
    filled[gapped[rows], dates] = fitted[gapped[rows], dates] + residuals[places]
    return filled


def without_gaps(sample: Sample, held: Bools) -> tuple[Floats, Ints]:
    """The filled returns, and each asset's count of gaps. Only the assets that have gaps are fitted."""
    gaps = count_gaps(sample.returns)
    rows = np.flatnonzero(gaps)
    if not len(rows):
        return sample.returns, gaps
    returns = sample.returns.copy()
    gapped = replace(
        sample,
        options=replace(sample.options, adjust=None, prior_mean=None, prior_variance=None),
        panel=replace(sample.panel, names=[sample.panel.names[row] for row in rows], assets=sample.panel.assets[rows]),
        returns=returns[rows],
        regressions=replace(sample.regressions, assets=sample.regressions.assets[rows]),
    )
    found = fit_sample(gapped)
    require_estimates(found, held[rows])
    returns[rows] = filled_returns(found, fitted_returns(found))
    return returns, gaps * held


def count_gaps(returns: Floats) -> Ints:
    """For each asset. A sum of squares finds the few that have any, without an array as large as `returns`."""
    gaps = np.zeros(len(returns), dtype=np.int64)
    suspect = np.flatnonzero(~usable(np.einsum("at,at->a", returns, returns)))
    gaps[suspect] = np.count_nonzero(~usable(returns[suspect]), axis=1)
    return gaps


def gaps_notice(names: Sequence[str], gaps: Ints, filled_with: str) -> Iterator[Notice]:
    """Name the assets with the most `gaps` first."""
    if gaps.any():
        worst_first = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
        message = f"{gaps.sum()} missing return(s) of {listing([names[row] for row in worst_first])} were filled with "
        yield Notice("history_incomplete", f"{message}{filled_with}.")
