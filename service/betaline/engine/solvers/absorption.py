"""Fit η = Xb + Da + offset by Newton's method, with the effects a eliminated from each step.

Each sweep works on the columns X̃ = X − DΓ that the last one left, and corrects Γ. So rounding errors do not build up,
and by Frisch, Waugh and Lovell's theorem the last X̃ gives the coefficients' covariance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block, RowBuilder, Source
from betaline.engine.data.within import WithinRows, incidence
from betaline.engine.glm.distributions import Glm
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.solvers.basis import Basis, basis_from_gram
from betaline.engine.solvers.level_equations import LevelEquations
from betaline.errors import invalid

_MOST_SWEEPS = 100
_BLOCK_CELLS = 100_000
_CONVERGED = 1e-13  # of the deviance, which a step would gain
_DEVIANCE_KNOWN = 1e-8  # after a step that gains less, the deviance is known to 12 digits
_PLAIN_SHARE = 1e-5  # of a sum of squares; where less is left after a subtraction, it is measured again


@dataclass(frozen=True)
class Panel:
    """The rows' levels `codes` (effects, rows), in the order of a sweep. `codes_of` finds those of a builder."""

    codes: Ints
    sizes: Sequence[int]
    codes_of: Callable[[RowBuilder], Ints]


@dataclass(frozen=True)
class WithinFit:
    """η = X̃ `slopes` + D `level_offsets` + offset, where X̃ is the shifted columns less D `column_means`.

    The shapes are (width,), (levels,) and (levels, width). `basis` is that of X̃, which never holds the intercept.
    """

    slopes: Floats
    level_offsets: Floats
    column_means: Floats | None = None
    basis: Basis | None = None
    deviance: float = np.inf
    converged: bool = False

    @property
    def explained(self) -> Ints:
        """The intercept, and the columns that depend on the effects and on other columns."""
        every = np.arange(len(self.slopes))
        return every[:1] if self.basis is None else np.setdiff1d(every, self.basis.kept)

    def rows(self, source: Source, panel: Panel, least_block_rows: int = 0) -> Source:
        """The source with the columns X̃, and the effects in its offset."""
        change = partial(_within, self, panel.codes_of, source.center, least_block_rows)
        return source.changed(change, intercept=False, shift=None, with_offset=True)


def _within(
    fit: WithinFit, codes_of: Callable[[RowBuilder], Ints], center: Floats, least_block_rows: int, source: MemorySource
) -> MemorySource:
    rows = WithinRows(source.builder, codes_of(source.builder), center, fit.column_means, fit.explained)
    return replace(rows.source(source, fit.level_offsets), least_block_rows=least_block_rows)


@dataclass(frozen=True)
class _Sums:
    """For the columns V = (z, X̃₁, X̃₂, …), where the working residual z takes the intercept's place.

    `gram` is VᵀWV (width, width), and `by_level` is DᵀWV (levels, width). `weights` lists each block's W.
    """

    deviance: float
    gram: Floats
    by_level: Floats
    weights: list[Floats]

    def __add__(self, other: "_Sums") -> "_Sums":
        gram, by_level = self.gram + other.gram, self.by_level + other.by_level
        return _Sums(self.deviance + other.deviance, gram, by_level, self.weights + other.weights)


def _measure(glm: Glm, slopes: Floats, levels: int, block: Block) -> _Sums:
    eta = block.predictor(slopes[None])
    terms = glm.fisher.terms(eta, block.y)
    curvature = np.maximum(terms.curvature, 1e-150)
    weights = block.weights if glm.quadratic else block.weigh(curvature)
    block.x.dense[0] = -terms.gradient[0] / curvature
    codes = cast(WithinRows, block.builder).codes[:, block.rows]
    by_level = incidence(codes, levels, weights).T @ block.x.dense.T
    gram = block.x.gram(weights)
    deviance = gram[0, 0] if glm.quadratic else block.weigh(glm.deviance(eta, block.y)).sum()
    return _Sums(float(deviance), gram, by_level, [] if weights is None else [weights])


def fit_within(
    source: Source, glm: Glm, panel: Panel, level_offsets: Floats, order: Ints, tolerance: float = _CONVERGED
) -> tuple[WithinFit, LevelEquations]:
    """From no slopes and these (levels,) effects. `order` lists the columns, from the one to keep first."""
    levels = len(level_offsets)
    fit = before = WithinFit(np.zeros(source.width), level_offsets)
    equations = sizes = None
    for _ in range(_MOST_SWEEPS):
        sums = (
            replace(fit, basis=None)
            .rows(source, panel, max(levels, _BLOCK_CELLS // source.width))
            .sweep(partial(_measure, glm, fit.slopes, levels))
        )
        if not (np.isfinite(sums.gram).all() and (glm.quadratic or sums.deviance <= before.deviance * (1 + 1e-9))):
            if equations is None:
                raise invalid("out_of_range", "Some values are too large to square. Rescale the data.")
            fit = _between(before, fit)
            continue
        if equations is None or not glm.quadratic:
            equations = LevelEquations(panel.codes, panel.sizes, np.concatenate(sums.weights) if sums.weights else None)
        squares = sums.gram.diagonal()
        means = equations.solve(sums.by_level, squares)
        gram = sums.gram - sums.by_level.T @ means
        gram = (gram + gram.T) / 2
        effect_steps, pulls = means[:, 0].copy(), gram[0].copy()
        means[:, 0] = gram[0] = gram[:, 0] = 0
        is_first = sizes is None
        sizes = np.sqrt(squares) if sizes is None else sizes
        if fit.basis is None:
            basis = _basis(gram, sizes, source.center, equations, order)
            is_plain = basis.rank == source.width - 1 and _is_plain(basis, sizes)
        else:
            basis = _among(fit.basis, gram)
            is_plain = True
        slope_steps = basis.whitener @ (pulls @ basis.whitener)
        gain = float(pulls @ slope_steps + effect_steps @ sums.by_level[:, 0])
        before = WithinFit(
            fit.slopes,
            fit.level_offsets + means @ fit.slopes,
            means if fit.column_means is None else fit.column_means + means,
            basis if is_plain or not is_first else None,
            sums.deviance,
        )
        fit = replace(before, slopes=fit.slopes + slope_steps, level_offsets=before.level_offsets + effect_steps)
        if fit.basis is None and not glm.quadratic:
            fit = replace(before, deviance=np.inf)
        elif glm.quadratic:
            if not is_first or (is_plain and gain < (1 - _PLAIN_SHARE) * sums.deviance):
                return replace(fit, converged=equations.converged), equations
            fit = replace(fit, slopes=0 * fit.slopes, basis=None)
        elif gain <= tolerance * (sums.deviance + 1e-8 * equations.totals.sum()):
            return replace(fit, deviance=sums.deviance - gain, converged=equations.converged), equations
    assert equations is not None
    return before, equations


def _between(before: WithinFit, after: WithinFit) -> WithinFit:
    """Half of a step that made the fit worse."""
    slopes, level_offsets = (before.slopes + after.slopes) / 2, (before.level_offsets + after.level_offsets) / 2
    return replace(after, slopes=slopes, level_offsets=level_offsets)


def _basis(gram: Floats, sizes: Floats, center: Floats, equations: LevelEquations, order: Ints) -> Basis:
    """A column is explained if under 1e-8 of its spread is left, or no more than the rounding error of its values."""
    rounding = 1e-9 * np.abs(center) * np.sqrt(equations.totals.sum())
    norms = np.maximum(np.sqrt(np.maximum(gram.diagonal(), 0)), 1e-3 * sizes + rounding)
    return basis_from_gram(gram, norms, order)


def _is_plain(basis: Basis, sizes: Floats) -> bool:
    return bool((np.square(basis.whitener * sizes[:, None]).sum(axis=1) < 1 / _PLAIN_SHARE).all())


def _among(basis: Basis, gram: Floats) -> Basis:
    """The same columns under other weights. One that separation has left with no weight takes no further step."""
    is_kept = np.isin(np.arange(len(gram)), basis.kept)
    gram = gram * np.outer(is_kept, is_kept)
    found = basis_from_gram(gram, np.sqrt(np.maximum(gram.diagonal(), 0)), np.arange(len(gram)))
    return replace(basis, whitener=found.whitener)


def fit_effects_alone(targets: MemorySource, glm: Glm, panel: Panel) -> WithinFit:
    """Of rows that have only an intercept. It starts from means halfway between each target and its level's mean."""
    y, codes, levels = targets.y, panel.codes, sum(panel.sizes)
    weights = np.ones(len(y)) if targets.weights is None else targets.weights
    finest = codes[int(np.argmax(panel.sizes))]
    eta = glm.link.apply((y + np.bincount(finest, weights * y)[finest] / np.bincount(finest, weights)[finest]) / 2)
    weights = weights * glm.information(eta)
    net = eta if targets.offset is None else eta - targets.offset
    sums = incidence(codes, levels, weights).T @ net[:, None]
    roughly = 1e18 * weights @ net**2  # three digits will do
    start = LevelEquations(codes, panel.sizes, weights).solve(sums, np.array([roughly]))[:, 0]
    return fit_within(targets, glm, replace(panel, codes_of=lambda _: codes), start, np.arange(1), _DEVIANCE_KNOWN)[0]
