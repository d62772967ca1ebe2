"""Estimate the variances of groups' effects by restricted maximum likelihood (REML).

Group k has qₖ effects uₖ of variance φ / λₖ. With the penalised deviance D = Σ w d(y, μ) + Σ λₖ‖uₖ‖² at its minimum,
the saturated log-likelihood s, and p columns, the criterion to minimise is

    V = D / 2φ − s(φ) + ½ log |H| − ½ Σ qₖ log λₖ − (p / 2) log φ.

For least squares it is exact, and is that of lme4's `lmer`. Otherwise it is Laplace's approximation, as in Wood (2011)
and mgcv's `method = "REML"`. H is the matrix of `MixedEquations`, under the observed curvatures W.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block, Targets
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.loss import RowTerms
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.mixed_equations import Groups, Information, MixedEquations
from betaline.engine.solvers.quasi_newton import minimize_in_box
from betaline.runtime.threads import each

_NONE = 1e-8  # the variance that stands for 0, as a share of the error variance of a typical level's mean
_LARGEST = 23.0  # the logarithm of the greatest such share
_NUDGE = 1e-6  # for forward differences
_NEWTON_STEPS = 60
_LONGEST_MOVE = 4.0  # of an effect in one step, on the scale of a logarithm or of log odds
_START_ROUNDS = 6

Result = TypeVar("Result")


@dataclass(frozen=True)
class RemlFit:
    """`effects` are (levels,), and `variances` (groups,). `glm` has any shape that was estimated with them.

    `information` is the expected one, of the columns X × `whitener`. The ridges are `dispersion` / `variances`, but
    finite.
    """

    effects: Floats
    variances: Floats
    ridges: Floats
    glm: Glm
    information: Information
    whitener: Floats
    converged: bool


@dataclass(frozen=True)
class _Point:
    """The loss about some coefficients b and effects u. `eta`, `gradient` and `curvature` have a value for each row."""

    glm: Glm
    coefficients: Floats
    effects: Floats
    eta: Floats
    deviance: float
    gradient: Floats
    curvature: Floats
    by_columns: Floats  # Xᵀ gradient
    by_levels: Floats  # Zᵀ gradient
    information: Information

    def penalized(self, ridges: Floats) -> float:
        return self.deviance + float(ridges @ np.square(self.effects))


def _deviances(glm: Glm, terms: RowTerms, eta: Floats, y: Floats) -> Floats:
    """A loss may leave out a constant, which matters only where the dispersion or the shape is estimated."""
    return glm.deviance(eta[None], y) if glm.extra_parameters and not glm.quadratic else 2 * terms.loss


class _Rows:
    """Sweeps over the rows, for coefficients of the columns X × `whitener`, counted from the `start`."""

    def __init__(self, source: MemorySource, groups: Groups, start: Floats, whitener: Floats) -> None:
        self.groups = groups
        self.whitener = whitener
        self.targets = source.sweep_targets(lambda targets: targets)
        self._start = start
        self._blocks = list(source.blocks())
        self._stops = np.cumsum([len(block.y) for block in self._blocks]).tolist()

    def _each(self, measure: Callable[[Block, slice], Result]) -> Iterator[Result]:
        @np.errstate(all="ignore")
        def of_block(number: int) -> Result:
            block, stop = self._blocks[number], self._stops[number]
            return measure(block, slice(stop - len(block.y), stop))

        return iter(each(of_block, range(len(self._blocks))))

    def point(self, glm: Glm, coefficients: Floats, effects: Floats) -> _Point:
        eta, gradient, curvature = np.empty((3, self._stops[-1]))
        in_columns = (self._start + self.whitener @ coefficients)[None]
        groups = self.groups

        def measure(block: Block, rows: slice) -> tuple[float, Floats, Floats, Floats]:
            eta[rows] = block.predictor(in_columns)[0] + effects[groups.levels[:, rows]].sum(axis=0)
            terms = glm.terms(eta[None, rows], block.y)
            gradient[rows] = block.weigh(terms.gradient[0])
            curvature[rows] = block.weigh(terms.curvature)
            by_level = groups.column_totals(block.x, curvature[rows], rows)
            deviance = float(block.weigh(_deviances(glm, terms, eta[rows], block.y)).sum())
            return deviance, block.x.project(gradient[None, rows])[0], block.x.gram(curvature[rows]), by_level

        parts = self._each(measure)
        deviance, by_columns, gram, by_level = next(parts)
        for part in parts:
            deviance += part[0]
            by_columns += part[1]
            gram += part[2]
            by_level += part[3]
        whitener = self.whitener
        information = Information(
            whitener.T @ gram @ whitener, by_level @ whitener, groups.totals(curvature), groups.crossed(curvature)
        )
        slopes = by_columns @ whitener, groups.totals(gradient)
        return _Point(glm, coefficients, effects, eta, deviance, gradient, curvature, *slopes, information)

    def determinant_slopes(self, point: _Point, equations: MixedEquations) -> tuple[Floats, Floats, Floats]:
        """Each row's h = xᵀH⁻¹x, and the gradient of log |H| by b and by u, which is Σ h (dW/dη) x."""
        variances = equations.row_variances()
        pulls = np.empty_like(variances)
        factor = (self.whitener @ equations.factor).T

        def measure(block: Block, rows: slice) -> Floats:
            along = block.x.times(factor).T
            for levels in self.groups.levels[:, rows]:
                along = along + equations.level_factor.take(levels, axis=0)
            variances[rows] += np.einsum("ij,ij->i", along, along)
            eta = point.eta[rows]
            step = _NUDGE if point.glm.link.takes_any_score else _NUDGE * eta
            moved = block.weigh(point.glm.terms((eta + step)[None], block.y).curvature)
            pulls[rows] = variances[rows] * (moved - point.curvature[rows]) / step
            return np.asarray(block.x.project(pulls[None, rows])[0])

        by_columns = sum(self._each(measure)) @ self.whitener
        return variances, by_columns, self.groups.totals(pulls)

    def change_under(self, glm: Glm, point: _Point, variances: Floats, adjoint: tuple[Floats, Floats]) -> float:
        """How much D + log |H| changes under a slightly different shape, once b and u have followed it."""
        in_columns = (self.whitener @ adjoint[0])[None]

        def measure(block: Block, rows: slice) -> float:
            terms = glm.terms(point.eta[None, rows], block.y)
            along = block.x.times(in_columns)[0] + adjoint[1][self.groups.levels[:, rows]].sum(axis=0)
            direct = variances[rows] @ (block.weigh(terms.curvature) - point.curvature[rows])
            followed = along @ (block.weigh(terms.gradient[0]) - point.gradient[rows])
            return float(block.weigh(_deviances(glm, terms, point.eta[rows], block.y)).sum() + direct - followed)

        return sum(self._each(measure)) - point.deviance


class _Step:
    """Newton's step from a point, under these ridges. It lowers the penalised deviance by about `gain`."""

    def __init__(self, groups: Groups, point: _Point, ridges: Floats) -> None:
        self.point = point
        self.equations = MixedEquations(groups, point.information, ridges)
        by_levels = point.by_levels + self.equations.ridges * point.effects
        self.of_columns, self.of_levels = self.equations.solve(-point.by_columns, -by_levels)
        self.gain = -float(point.by_columns @ self.of_columns + by_levels @ self.of_levels)
        self.effects = point.effects + self.of_levels
        self.deviance = point.penalized(self.equations.ridges) - self.gain

    def criterion(self, dispersion: float) -> tuple[float, Floats]:
        """½ log |H| − ½ Σ qₖ log λₖ, and the gradient of V by each −log λₖ while W stays as it is."""
        equations = self.equations
        penalties = equations.groups.by_group(equations.ridges * np.square(self.effects))
        value = (equations.log_determinant - np.log(equations.ridges).sum()) / 2
        return float(value), (equations.freedom - penalties / dispersion) / 2


class _Search:
    """Each variance is searched as log(1 + its ratio to the error variance of a typical level's mean).

    On that scale 0 is within reach, and V has a curvature of about qₖ / 2. Where the distribution has a dispersion or a
    shape with no closed form, that is searched as one more coordinate.
    """

    def __init__(self, rows: _Rows, glm: Glm, point: _Point) -> None:
        self.rows = rows
        self.glm = glm
        self.point = point
        self.groups = rows.groups
        self.typical_weights = point.curvature.sum() / self.groups.sizes
        self.residual_freedom = len(point.eta) - len(point.coefficients)
        self.dispersion = 1.0
        self.has_settled = True
        self._pearson_excess = 0.0  # the working squares, less the deviance

    def ridges(self, place: Floats) -> Floats:
        return np.asarray(self.typical_weights / (np.expm1(place[: len(self.groups.sizes)]) + _NONE))

    def _by_place(self, gradient: Floats, place: Floats) -> Floats:
        own = place[: len(gradient)]
        return np.asarray(gradient * np.exp(own) / (np.expm1(own) + _NONE))

    def working(self, place: Floats) -> tuple[float, Floats]:
        """V and its gradient for the weighted least squares that stands in for the loss at the current point."""
        step = _Step(self.groups, self.point, self.ridges(place))
        squares = step.deviance + self._pearson_excess
        if self.glm.estimates_dispersion:
            self.dispersion = max(squares, 1e-300) / self.residual_freedom
        value, gradient = step.criterion(self.dispersion)
        value += (squares / self.dispersion + self.residual_freedom * np.log(self.dispersion)) / 2
        return value, self._by_place(gradient, place)

    def search_working(self, start: Floats, tolerance: float) -> tuple[Floats, bool]:
        point = self.point
        if not self.glm.quadratic:
            pearson = np.square(point.gradient) @ (1 / np.maximum(point.curvature, 1e-300))
            self._pearson_excess = float(pearson) - point.deviance
        return minimize_in_box(self.working, start, self.groups.sizes / 2, 0, _LARGEST, tolerance)

    def settle(self, glm: Glm, ridges: Floats, tolerance: float) -> _Step:
        """Minimise the penalised deviance from the current point, until a step would gain less than `tolerance`."""
        if self.point.glm != glm:
            self.point = self.rows.point(glm, self.point.coefficients, self.point.effects)
        for _ in range(_NEWTON_STEPS):
            step = _Step(self.groups, self.point, ridges)
            self.has_settled = step.gain <= tolerance * self.dispersion * self.groups.count
            if self.has_settled or not self._take(step):
                break
        return step

    def _take(self, step: _Step) -> bool:
        """As much of it as lowers the penalised deviance; False if none does."""
        point = step.point
        before = point.penalized(step.equations.ridges)
        is_bounded = point.glm.link.takes_any_score and not point.glm.quadratic
        longest = min(1, _LONGEST_MOVE / np.abs(step.of_levels).max(initial=1e-300)) if is_bounded else 1
        for share in longest * 0.5 ** np.arange(30):
            moved = point.coefficients + share * step.of_columns, point.effects + share * step.of_levels
            trial = self.rows.point(point.glm, *moved)
            if trial.penalized(step.equations.ridges) <= before + 1e-12 * abs(before):
                self.point = trial
                return True
        return False

    def likelihood(self, place: Floats) -> tuple[Glm, float | None]:
        """The loss and the dispersion at a place. None leaves the dispersion to its closed form D / (n − p)."""
        distribution = self.glm.distribution
        if len(place) == len(self.groups.sizes):
            return self.glm, None if distribution.estimates_dispersion else 1.0
        if distribution.estimates_dispersion:
            return self.glm, float(np.exp(place[-1]))
        (name,) = distribution.shape
        shape = {name: float(np.divide(self.rows.targets.y.mean(), np.expm1(place[-1])))}
        return distribution.as_fitted(shape).glm(self.glm.link), 1.0

    def _of_dispersion(self, glm: Glm, deviance: float, dispersion: float, *, is_searched: bool) -> float:
        """D / 2φ − s(φ) − (p / 2) log φ. Where φ has a closed form, s is −(n / 2) log φ."""
        saturated = glm.distribution.saturated_log_likelihood(self.rows.targets, dispersion) if is_searched else None
        if saturated is None:
            saturated = -len(self.point.eta) / 2 * np.log(dispersion)
        return float(deviance / (2 * dispersion) - saturated - len(self.point.coefficients) / 2 * np.log(dispersion))

    def laplace(self, place: Floats) -> tuple[float, Floats]:
        """V and its gradient, which allows for W moving with the estimates."""
        glm, given = self.likelihood(place)
        step = self.settle(glm, self.ridges(place), 1e-10)
        self.dispersion = given or step.deviance / self.residual_freedom
        is_searched = len(place) > len(self.groups.sizes)
        of_dispersion = self._of_dispersion(glm, step.deviance, self.dispersion, is_searched=is_searched)
        value, gradient = step.criterion(self.dispersion)
        variances, *slopes = self.rows.determinant_slopes(step.point, step.equations)
        value += of_dispersion + float(slopes[0] @ step.of_columns + slopes[1] @ step.of_levels) / 2
        adjoint = step.equations.solve(*slopes)
        gradient += self.groups.by_group(step.equations.ridges * adjoint[1] * step.effects) / 2
        gradient = self._by_place(gradient, place)
        if not is_searched:
            return value, gradient
        nudged, dispersion = self.likelihood(place + _NUDGE)
        change = self._of_dispersion(nudged, step.deviance, dispersion or 1.0, is_searched=True) - of_dispersion
        if nudged != glm:
            change += self.rows.change_under(nudged, step.point, variances, adjoint) / 2
        return value, np.append(gradient, change / _NUDGE)


def fit_reml(
    source: MemorySource,
    groups: Groups,
    glm: Glm,
    start: Floats,
    whitener: Floats,
    *,
    is_separated: bool,
    is_exact: bool,
) -> RemlFit:
    """`start` (width,) is the fit without the groups, and the columns X × `whitener` (width, rank) are independent.

    Where that fit `is_separated`, its coefficients stay as they are in the directions that have no bound. Where it
    `is_exact`, nothing is left for the groups to explain.
    """
    rows = _Rows(source, groups, start, whitener)
    point = rows.point(glm.fisher, np.zeros(whitener.shape[1]), np.zeros(groups.count))
    if is_separated:
        curvatures, directions = np.linalg.eigh(point.information.gram)
        rows.whitener = whitener @ directions[:, curvatures > 1e-6 * curvatures[-1]]
        point = rows.point(glm.fisher, np.zeros(rows.whitener.shape[1]), point.effects)
    search = _Search(rows, glm, point)
    if is_exact:
        none = np.zeros(len(groups.sizes))
        return RemlFit(point.effects, none, search.ridges(none), glm, point.information, rows.whitener, converged=True)
    place, converged = _search_exact(search) if glm.quadratic else _search_laplace(search, rows.targets)
    glm, dispersion = search.likelihood(place)
    ridges = search.ridges(place)
    step = _Step(groups, search.point, ridges) if glm.quadratic else search.settle(glm, ridges, 1e-10)
    # A group whose levels the terms explain has no say in V, so any variance would do for it.
    varies = (place[: len(ridges)] > 0) & (step.equations.freedom > 1e-6)
    effects = np.where(np.repeat(varies, groups.sizes), step.effects, 0)
    variances = np.where(varies, (dispersion or step.deviance / search.residual_freedom) / ridges, 0)
    point = step.point
    if glm.fisher != point.glm:
        point = rows.point(glm.fisher, point.coefficients + step.of_columns, effects)
    ridges = np.where(varies, ridges, search.ridges(0 * place))
    return RemlFit(effects, variances, ridges, glm, point.information, rows.whitener, converged and search.has_settled)


def _search_exact(search: _Search) -> tuple[Floats, bool]:
    """One sweep describes least squares. Its sums cancel where the groups explain nearly all, which takes another."""
    place, converged = search.search_working(np.ones(len(search.groups.sizes)), 1e-8)
    if search.dispersion * search.residual_freedom > 1e-3 * search.point.deviance:
        return place, converged
    search.settle(search.glm, search.ridges(place), 1e-6)
    search.has_settled = True
    return search.search_working(place, 1e-8)


def _search_laplace(search: _Search, targets: Targets) -> tuple[Floats, bool]:
    """A few rounds of penalised quasi-likelihood, which need few sweeps, give the start."""
    distribution = search.glm.distribution
    place, _ = search.search_working(np.ones(len(search.groups.sizes)), 1e-2)
    for _ in range(_START_ROUNDS):
        search.settle(search.glm.fisher, search.ridges(place), 1e-2)
        before, place = place, search.search_working(place, 1e-3)[0]
        if np.abs(place - before).max() < 1:
            break
    curvatures = search.groups.sizes / 2
    low, high = np.zeros(len(place)), np.full(len(place), _LARGEST)
    if distribution.estimates_shape or distribution.saturated_log_likelihood(targets, search.dispersion) is not None:
        if distribution.estimates_shape:
            (shape,) = distribution.shape.values()
            start, least = np.log1p(targets.y.mean() / shape), 0.0
        else:
            start, least = np.log(search.dispersion), -np.inf
        place, low, high = np.append(place, start), np.append(low, least), np.append(high, start + _LARGEST)
        curvatures = np.append(curvatures, np.count_nonzero(targets.y) / 2)
    return minimize_in_box(search.laplace, place, curvatures, low, high, 1e-5)
