"""Fit a formula's absorbed effects, as R's `fixest` does. The family then fits what they leave of the columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block, Source
from betaline.engine.data.within import WithinRows
from betaline.engine.fitting.absorbed import (
    CONNECTED,
    LARGEST_TABLE,
    AbsorbedEffects,
    Levels,
    absorbed_keys,
    absorbed_names,
    check_crossings,
)
from betaline.engine.fitting.decomposition import check_size, sample_deviations
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.linear import with_fit_statistics, with_wald_f
from betaline.engine.formula.design import Design
from betaline.engine.formula.encoding import Encoding
from betaline.engine.glm.covariances import Absorbed
from betaline.engine.glm.distributions import Glm
from betaline.engine.models.limits import Limits
from betaline.engine.models.recipe import Recipe
from betaline.engine.numerics.arrays import Bools, Floats, Ints, ratio
from betaline.engine.predictors.linear import linear_predictor
from betaline.engine.solvers.absorption import Panel, WithinFit, fit_effects_alone, fit_within
from betaline.engine.solvers.cross_products import cross_products
from betaline.engine.solvers.level_equations import LevelEquations, LevelVariances
from betaline.engine.solvers.likelihood import null_deviance
from betaline.errors import Notice, invalid, listing

_MOST_STORED_CELLS = 500_000
MOST_LEVERAGE_CELLS = 10_000_000


@dataclass(frozen=True)
class _Rows:
    """What is held of every row, even where the columns are streamed: each effect's `keys`, and each cluster's."""

    keys: list[Ints]
    clusters: list[Ints]
    targets: MemorySource

    @classmethod
    def of(cls, source: Source, clusters: tuple[str, ...], effects: int) -> "_Rows":
        parts = zip(*source.each_part(partial(_listed, clusters)), strict=True)
        y, weights, offset, *keys = [
            part[0] if part[0] is None or len(part) == 1 else np.concatenate(part) for part in parts
        ]
        assert y is not None
        targets = replace(MemorySource.of_targets(y, weights, intercept=True), offset=offset)
        return cls(cast(list[Ints], keys[:effects]), cast(list[Ints], keys[effects:]), targets)

    def take(self, rows: Bools) -> "_Rows":
        whole = self.targets
        weights, offset = (None if values is None else values[rows] for values in (whole.weights, whole.offset))
        targets = replace(whole, y=whole.y[rows], weights=weights, offset=offset)
        return _Rows([keys[rows] for keys in self.keys], [keys[rows] for keys in self.clusters], targets)


def _listed(clusters: tuple[str, ...], source: MemorySource) -> list[Floats | None]:
    labels = [source.groups[name].fingerprints[source.groups[name].codes] for name in clusters]
    columns = [source.y, source.weights, source.offset, *absorbed_keys(source.builder), *labels]
    return [None if values is None else source.used(cast(Floats, values)) for values in columns]


def fit_absorbing(recipe: Recipe, training: Training, limits: Limits) -> tuple[Estimate, Source]:
    """The estimate, and the rows that it used, with the effects in their offset."""
    encoding = training.encoding
    check_size(encoding.width)
    check_crossings(encoding)
    glm = recipe.family.glm(recipe.options)
    limits.check_memory(_bytes_needed(training.source.rows, [0] * len(encoding.absorbed), 0), "absorbed effects")
    rows = _Rows.of(training.source, recipe.covariance.groups, len(encoding.absorbed))
    rows, notices = _informative(rows, glm, encoding)
    levels = _levels_in(rows.keys)
    kept = 0 if glm.quadratic or training.source.rereads else encoding.width  # for the family's several sweeps
    limits.check_memory(_bytes_needed(rows.targets.rows, levels.sizes, encoding.width, kept), "absorbed effects")
    source = training.source
    if rows.targets.rows < source.rows:
        source = source.changed(partial(_with_levels, levels), count=rows.targets.rows, weight=None)
    codes = levels.codes(rows.keys)
    is_whole = isinstance(source, MemorySource) and source.index is None
    panel = Panel(codes, levels.sizes, (lambda _: codes) if is_whole else levels.of)

    start = np.zeros(sum(levels.sizes))
    start[levels.spans[0]] = rows.targets.typical_target()
    alone = WithinFit(np.zeros(1), start) if glm.quadratic else fit_effects_alone(rows.targets, glm, panel)
    fit, equations = fit_within(source, glm, panel, alone.level_offsets, encoding.preferred_columns)
    within = fit.rows(source, panel) if glm.quadratic else fit.rows(source, panel).keeping_blocks()
    variances = equations.variances(_MOST_STORED_CELLS)
    count = sum(levels.sizes) - len(levels.sizes) + 1
    absorbed = Absorbed(_nested(panel, rows.clusters), partial(_at, _for_leverage(recipe, equations, variances)))
    estimate = recipe.family.fit(
        replace(training, source=within, effects=count, absorbed=absorbed, start=fit.slopes[None])
    )

    free = equations.free_direction()
    is_connected = all(np.ptp(free[span]) < CONNECTED for span in levels.spans)
    assert fit.column_means is not None
    effects = AbsorbedEffects(levels, fit.level_offsets, fit.column_means, variances, None if is_connected else free)
    estimate = _in_own_columns(estimate, effects, source, rows.targets, panel)
    if estimate.factor is not None:  # averages over many rows have the error of the effects' mean
        of_mean = np.zeros((encoding.width, 1))
        of_mean[0] = np.sqrt(estimate.dispersion / equations.totals[levels.spans[0]].sum())
        estimate = replace(estimate, factor=np.hstack([estimate.factor, np.nan_to_num(of_mean)]))
    estimate = _with_statistics(estimate, rows.targets, glm, alone.deviance).with_statistics(df_effects=count)
    assert fit.basis is not None
    notices += _about_the_effects(encoding, fit, is_connected=is_connected)
    notices += [notice for notice in estimate.notices if notice.code != "collinear"]
    dependencies = fit.basis.dependencies[1:] if len(fit.explained) > 1 else None
    converged = estimate.converged and fit.converged
    estimate = replace(estimate, dependencies=dependencies, notices=tuple(notices), converged=converged)
    return estimate, source.changed(partial(_with_effects, estimate.absorbed), with_offset=True)


def _bytes_needed(rows: int, sizes: list[int], width: int, kept: int = 0) -> int:
    """A few numbers for each row and each pair of effects, and several copies of the sums for each level."""
    return 8 * (rows * (5 + kept + 2 * len(sizes) + len(sizes) ** 2) + 12 * sum(sizes) * width)


def _levels_in(keys: list[Ints]) -> Levels:
    return Levels(
        tuple(np.flatnonzero(np.bincount(row)) if row.max() < LARGEST_TABLE else np.unique(row) for row in keys)
    )


def _informative(rows: _Rows, glm: Glm, encoding: Encoding) -> tuple[_Rows, list[Notice]]:
    """Without the rows that their effects would fit exactly. Leaving some out can make others so."""
    is_inside = rows.targets.y > glm.distribution.mean_range[0]
    if all(_has_two_inside(keys, is_inside) for keys in rows.keys):
        return rows, []
    codes = _levels_in(rows.keys).codes(rows.keys)
    kept = np.ones(codes.shape[1], dtype=bool)
    counts = np.bincount(codes.ravel())
    insiders = counts.copy() if is_inside.all() else np.bincount(codes[:, is_inside].ravel(), minlength=len(counts))
    zeros = 0
    while (is_zero := (counts > 0) & (insiders == 0)).any() or (counts == 1).any():
        going = np.flatnonzero(kept & (is_zero if is_zero.any() else counts == 1)[codes].any(axis=0))
        zeros += len(going) if is_zero.any() else 0
        kept[going] = False
        counts -= np.bincount(codes[:, going].ravel(), minlength=len(counts))
        insiders -= np.bincount(codes[:, going[is_inside[going]]].ravel(), minlength=len(counts))
    names = listing(absorbed_names(encoding))
    if not kept.any():
        detail = f"Each row is alone in its level of {names}, or in one with only zeros, so none is left to fit."
        raise invalid("no_rows", f"{detail} Absorb a column whose levels have several rows.", field="formula")
    lone_rows = int(np.count_nonzero(~kept)) - zeros
    left_out = "row(s) were left out, as"
    consequence = "They say nothing of the other terms, and their levels have no predictions."
    found = {
        Notice("zero_levels", f"{zeros} {left_out} their level of {names} has only zeros. {consequence}"): zeros,
        Notice("singletons", f"{lone_rows} {left_out} each is alone in its level of {names}. {consequence}"): lone_rows,
    }
    return rows if kept.all() else rows.take(kept), [notice for notice, count in found.items() if count]


def _has_two_inside(keys: Ints, is_inside: Bools) -> bool:
    """Whether it is plain that every level stays."""
    if keys.max() >= LARGEST_TABLE:
        return False
    counts = np.bincount(keys)
    return bool(((counts if is_inside.all() else np.bincount(keys, is_inside))[counts > 0] > 1).all())


def _with_levels(levels: Levels, source: MemorySource) -> MemorySource:
    known = (levels.of(source.builder, source.positions) >= 0).all(axis=0)
    return source if known.all() else source.subset(np.flatnonzero(known))


def _with_effects(effects: AbsorbedEffects | None, source: MemorySource) -> MemorySource:
    assert effects is not None
    total = effects.total(cast(Design, source.builder))
    return replace(source, offset=total if source.offset is None else total + source.offset)


def _nested(panel: Panel, clusters: list[Ints]) -> int:
    """The levels, less 1, of each effect whose every level lies within one cluster."""

    def lies_within(codes: Ints, keys: Ints) -> bool:
        of_level = np.zeros(sum(panel.sizes), dtype=keys.dtype)
        of_level[codes] = keys
        return bool((of_level[codes] == keys).all())

    effects = zip(panel.codes, panel.sizes, strict=True)
    return sum(size - 1 for codes, size in effects if any(lies_within(codes, keys) for keys in clusters))


def _for_leverage(recipe: Recipe, equations: LevelEquations, stored: LevelVariances) -> LevelVariances:
    if not recipe.covariance.needs_leverage or equations.can_invert(_MOST_STORED_CELLS):
        return stored
    if not equations.can_invert(MOST_LEVERAGE_CELLS):
        detail = f"{recipe.covariance.name} needs each row's leverage, and these effects have too many levels for that."
        raise invalid("option_not_applicable", f"{detail} Use hc1 or cluster.", field="covariance")
    return equations.variances(MOST_LEVERAGE_CELLS)


def _at(variances: LevelVariances, block: Block) -> Floats:
    return variances.at(cast(WithinRows, block.builder).codes[:, block.rows])


def _in_own_columns(
    estimate: Estimate, effects: AbsorbedEffects, source: Source, targets: MemorySource, panel: Panel
) -> Estimate:
    """From the fit of X − center − DΓ to that of X. The intercept takes the mean of each effect."""
    slopes = estimate.predictor.effective[0]
    values = effects.values - effects.column_means @ slopes
    coefficients = estimate.coefficients.copy()
    coefficients[0, 0] = -slopes @ source.center
    for codes, span in zip(panel.codes, effects.levels.spans, strict=True):
        mean = np.average(values[span], weights=np.bincount(codes, targets.weights)[span])
        values[span] -= mean
        coefficients[0, 0] += mean
    errors = estimate.std_errors
    if errors is not None:
        errors = np.hstack([[[0.0]], errors[:, 1:]])  # NaN would mark the intercept as unbounded
    products = cross_products(source, with_gram=False)
    glm = estimate.predictor.glm
    assert glm is not None
    return replace(
        estimate,
        predictor=linear_predictor(coefficients, glm),
        absorbed=replace(effects, values=values),
        std_errors=errors,
        center=source.center,
        means=source.center + products.means,
        deviations=sample_deviations(source, products),
    )


def _with_statistics(estimate: Estimate, targets: MemorySource, glm: Glm, of_effects_alone: float) -> Estimate:
    """R² and the null deviance go by an intercept alone. The within R² and F go by the effects alone."""
    statistics = estimate.statistics
    deviance = statistics["deviance"]
    estimate = estimate.with_statistics(df_model=int(np.isfinite(estimate.coefficients[0, 1:]).sum()))
    if not glm.quadratic:
        null = null_deviance(targets, glm)
        return estimate.with_statistics(
            null_deviance=null,
            pseudo_r_squared=1 - ratio(deviance, null),
            within_r_squared=1 - ratio(deviance, of_effects_alone),
        )
    estimate = with_wald_f(with_fit_statistics(estimate, targets, deviance), targets)
    variance = ratio(estimate.statistics["null_deviance"], targets.rows - 1)
    adjusted = 1 - ratio(statistics["residual_std_error"] ** 2, variance)
    return estimate.with_statistics(within_r_squared=statistics["r_squared"], adj_r_squared=adjusted)


def _about_the_effects(encoding: Encoding, fit: WithinFit, *, is_connected: bool) -> Iterator[Notice]:
    names = listing(absorbed_names(encoding))
    if len(fit.explained) > 1:
        terms = listing([encoding.names[column] for column in fit.explained[1:].tolist()], limit=20)
        message = (
            f"These terms are explained by the effects of {names}, alone or with other terms, so they were dropped "
            f"and have no estimate: {terms}. Only what varies within the levels can be measured."
        )
        yield Notice("collinear", message)
    if not is_connected:
        message = (
            f"The levels of {names} fall into sets that no row connects, as where one effect is nested in another. "
            "The estimates hold, but a row that joins two sets has no prediction."
        )
        yield Notice("effects_unconnected", message)
