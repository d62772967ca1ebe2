"""The coefficients of a model's groups, side by side, and their average."""

import re
from dataclasses import fields

import numpy as np
import scipy

from betaline.engine.data.frame import Input, level_name, spells_a_number
from betaline.engine.fitting.options import CONFIDENCE
from betaline.engine.glm.covariances.newey_west import HAC_LAGS
from betaline.engine.models.coefficients import CoefficientTable
from betaline.engine.models.model import Model
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.segments import Segments
from betaline.engine.models.withheld import stated_coefficients
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.numerics.significance import two_sided_p
from betaline.engine.options import inapplicable

_YEAR_FIRST = re.compile(r"[0-9]+|[0-9]{4}[-/.:+ 0-9TZQWMH]+")


@np.errstate(all="ignore")
def group_coefficients(model: Model, groups: Ints) -> dict[str, Floats]:
    """Each figure of a `CoefficientTable`, as (groups, outputs, width). The groups must have fits."""
    segments = model.segments
    assert segments is not None
    shape = len(groups), *model.coefficients.shape
    figures = {each.name: np.full(shape, np.nan) for each in fields(CoefficientTable)}
    places = segments.places[groups]
    for row in np.flatnonzero(places < 0):
        for name, values in vars(stated_coefficients(model.of_group(int(groups[row])))).items():
            figures[name][row] = values
    if (batch := segments.batch) is None:
        return figures
    at = places[places >= 0]
    values, errors = batch.coefficients[at], batch.std_errors(at, intercept=model.encoding.intercept)
    statistic = values / errors
    tail = (1 - model.recipe.options[CONFIDENCE]) / 2
    if model.predictor.loss.estimates_dispersion:
        freedom = batch.statistics["df_residual"][at, None]
        distinct, kinds = np.unique(freedom, return_inverse=True)
        p_values = 2 * scipy.special.stdtr(freedom, -np.abs(statistic))
        margin = -scipy.special.stdtrit(distinct, tail)[kinds.reshape(-1, 1)] * errors
    else:
        p_values, margin = two_sided_p(statistic, np.inf), -scipy.special.ndtri(tail) * errors
    scale = batch.statistics["target_deviation"][at, None] if "target_deviation" in batch.statistics else 1
    standardized = np.where(batch.deviations[at] > 0, values * batch.deviations[at] / scale, np.nan)
    ratios = np.exp(values) if model.predictor.gives_ratios else np.full_like(values, np.nan)
    table = CoefficientTable(
        values, errors, statistic, p_values, values - margin, values + margin, standardized, ratios
    )
    for name, each in vars(table).items():
        figures[name][places >= 0, 0] = each
    return figures


@np.errstate(all="ignore")
def average_coefficients(model: Model) -> dict[str, Floats]:
    """Fama and MacBeth's (1973) estimates, each (outputs, width): the mean over the G groups that have a coefficient.

    Its error is their deviation over √G, and its test has G − 1 degrees of freedom. With L `hac_lags`, the variance is
    Σᵢ Σⱼ max(1 − |i − j| / (L + 1), 0) dᵢdⱼ / G², for the differences d from the mean and the groups in their order,
    which is R's `NeweyWest(lm(b ~ 1), lag = L, prewhite = FALSE)`.
    """
    segments = model.segments
    assert segments is not None
    values = np.full((segments.count, *model.coefficients.shape), np.nan)
    if segments.batch is not None:
        values[segments.batch.groups, 0] = segments.batch.coefficients
    for group, estimate in segments.singles.items():
        is_separated = any(notice.code == "separation" for notice in estimate.notices)
        values[group] = np.where(estimate.unbounded & is_separated, np.nan, estimate.coefficients)
    counts = np.isfinite(values).sum(axis=0)
    means = np.nansum(values, axis=0) / counts
    gaps = np.nan_to_num(values - means)
    if lags := average_lags(model.recipe, segments):
        # Bartlett's kernel is the sum of squares of moving sums over L + 1 groups.
        running = np.cumsum(np.pad(gaps, ((1, 0), (0, 0), (0, 0))), axis=0)
        ends = np.arange(1, len(gaps) + lags + 1)
        moving = running[np.minimum(ends, len(gaps))] - running[np.maximum(ends - lags - 1, 0)]
        variances = np.square(moving).sum(axis=0) / (lags + 1) / counts**2
    else:
        variances = np.square(gaps).sum(axis=0) / (counts - 1) / counts
    errors = np.where(counts > 1, np.sqrt(variances), np.nan)
    statistic = np.where(errors > 0, means / errors, np.nan)
    p_values = 2 * scipy.special.stdtr(counts - 1, -np.abs(statistic))
    return {"estimate": means, "std_error": errors, "statistic": statistic, "p_value": p_values, "groups": counts}


def average_lags(recipe: Recipe, segments: Segments) -> int:
    """The `hac_lags` of the average, which need groups that are periods.

    Where they are not, the lags are refused, unless each group's own covariance has a use for them.
    """
    lags = recipe.options[HAC_LAGS] or 0
    serves_groups = HAC_LAGS in recipe.covariance.own_options
    if not lags or (serves_groups and recipe.ordering.time not in (None, *recipe.by)):
        return 0
    if lags < segments.count and all(map(_sorts_in_time, segments.columns)):
        return lags
    if serves_groups:
        return 0
    if lags >= segments.count:
        raise inapplicable(HAC_LAGS.name, f"must be below the {segments.count} groups")
    raise inapplicable(HAC_LAGS.name, "needs groups in order, so `by` must hold numbers or dates such as 2024-01-31")


def _sorts_in_time(column: Input) -> bool:
    levels = column.levels or ()
    names = list(map(level_name, levels))
    is_aligned = len(set(map(len, names))) == 1
    return all(map(spells_a_number, levels)) or (is_aligned and all(map(_YEAR_FIRST.fullmatch, names)))
