"""Maximum likelihood without a penalty."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.solvers.basis import Basis
from betaline.engine.solvers.closing import ClosingSums, deviance_and_pearson_at
from betaline.engine.solvers.cross_products import CrossProducts
from betaline.engine.solvers.newton import Minimum, magnitude, may_diverge, newton, solve_positive
from betaline.engine.solvers.objective import Coordinates, Sums, SweptObjective, loss_sums
from betaline.engine.solvers.warm_start import remoteness, sample_of, warm_start

# The `remoteness` at which a Hessian is as good as the minimum's own, to seven digits at worst and usually to nine.
_SETTLED = 1e-15


@dataclass(frozen=True)
class LikelihoodFit:
    """All in terms of the shifted columns. `coefficients` are (outputs, width).

    `factor` is an (outputs × width, rank) matrix F for which F Fᵀ is the inverse of the expected information.
    """

    coefficients: Floats
    factor: Floats
    unbounded: Bools  # the caller's coefficients that have no finite estimate
    separating_directions: Floats  # (directions, width): those in which an output's coefficients have no bound
    converged: bool
    closing: ClosingSums | None = None  # where the last sweep has added them up already
    held: Bools | None = None  # (outputs, width): the coefficients that ended on a bound, if any was reached


def maximize_likelihood(
    source: Source,
    loss: Loss,
    products: CrossProducts,
    basis: Basis,
    sample: Source | None = None,
    near: Floats | None = None,
) -> LikelihoodFit:
    """Minimise Σ w loss(y, Xb + offset) by Newton's method, from the null model or from `near` the answer.

    `products` and `basis` may be those of the `sample`, if that has full rank and is well conditioned.
    """
    may_sample_start = near is None and source.rereads and source.intercept and not source.has_offset
    if may_sample_start and sample is not None:
        near = _null_model(sample, loss)  # spares a sweep; with an offset, it might not be valid for every row
    objective, start, to_columns = well_scaled(source, loss, products, basis, near)
    is_sampled_start = may_sample_start and sample is not None
    sample = sample or sample_of(objective.source, start.size)
    objective, minimum, closing = _minimize(objective, start, sample, is_sampled_start=is_sampled_start)

    def in_columns(vectors: Floats) -> Floats:
        return np.asarray(to_columns @ vectors.reshape(loss.outputs, basis.rank, vectors.shape[1]))

    scales = np.sqrt(products.squares / products.weight)
    fit = described_minimum(source, objective, minimum, in_columns(minimum.point[:, None])[:, :, 0], in_columns, scales)
    return replace(fit, closing=None if basis.ill_conditioned else closing)  # those would be of other columns


def described_minimum(
    source: Source,
    objective: SweptObjective,
    minimum: Minimum,
    coefficients: Floats,
    in_columns: Callable[[Floats], Floats],
    scales: Floats,
) -> LikelihoodFit:
    """With its covariance and any separation. `scales` (width,) are the sizes of the source's columns.

    `in_columns` maps (size, k) directions among the objective's coordinates to outputs × width × k among those columns.
    """
    loss = objective.loss
    factor, flat = _invert_curvature(objective, minimum)
    unbounded = np.zeros((loss.outputs, source.width), dtype=bool)
    directions = in_columns(flat).reshape(loss.outputs, source.width, flat.shape[1]).transpose(2, 0, 1)
    for direction in directions:
        movement = np.abs(source.unshift(direction)) * np.where(scales > 0, scales, 1)
        unbounded |= movement > 1e-6 * np.abs(direction * scales).max()
    factor = in_columns(factor).reshape(loss.outputs * source.width, factor.shape[1])
    return LikelihoodFit(
        coefficients=coefficients,
        factor=factor * np.sqrt(source.rows / source.total_weight),  # the objective's weights have a mean of 1
        unbounded=unbounded,
        separating_directions=directions.reshape(len(directions) * loss.outputs, source.width),
        converged=minimum.converged or minimum.far_point is not None,
    )


def _null_model(source: Source, loss: Loss) -> Floats:
    coordinates = Coordinates.plain(source.width, loss.outputs)
    return coordinates.coefficients(SweptObjective(source, loss, coordinates).start())


def well_scaled(
    source: Source, loss: Loss, products: CrossProducts, basis: Basis, near: Floats | None = None
) -> tuple[SweptObjective, Floats, Floats]:
    """The loss on independent columns of unit size, a start, and the (width, rank) map back to shifted columns."""
    scales = np.sqrt(products.squares / products.weight)
    kept_scales = scales[basis.kept]
    objective = SweptObjective(source, loss, Coordinates(source.width, basis.kept, kept_scales, loss.outputs))
    start = objective.start() if near is None else objective.coordinates.point(near)
    to_columns = np.eye(source.width)[:, basis.kept] / kept_scales
    if basis.ill_conditioned:
        # Hessians of nearly dependent columns would be lost to rounding, so work with orthonormal ones.
        whitener = basis.whitener * np.sqrt(products.weight)
        start = np.linalg.solve(whitener[basis.kept], (start.reshape(loss.outputs, -1) / kept_scales).T).T
        coordinates = Coordinates.plain(basis.rank, loss.outputs)
        objective = SweptObjective(source.whitened(whitener), loss, coordinates)
        to_columns = whitener
    return objective, start.ravel(), to_columns


def _minimize(
    objective: SweptObjective, start: Floats, sample: Source | None, *, is_sampled_start: bool
) -> tuple[SweptObjective, Minimum, ClosingSums | None]:
    """The minimum, the objective whose Hessian it holds, and any closing sums.

    A warm start tends to land on the minimum. One sweep then confirms that, and adds up all that the inference
    needs. The expected Hessian serves for both.
    """
    point = warm_start(objective, start, sample, tolerance=_SETTLED)
    if sample is None or point is start:
        # A sample that is no guide may have had no events, and so a null model far from that of all the rows.
        return objective, newton(objective, objective.start() if is_sampled_start else start), None
    expected = replace(objective, loss=objective.loss.fisher)
    for _ in range(2):
        sums, closing = _last_sweep(expected, point)
        assert sums.hessian is not None
        step = -solve_positive(sums.hessian, sums.gradient)
        decrement = -float(sums.gradient @ step)
        distance = remoteness(replace(objective, source=sample), step, decrement / magnitude(sums, sums.hessian))
        if not (distance < 1e-8 and np.isfinite(sums.loss)) or may_diverge(objective.rows, step, decrement):
            break
        point = point + step
        # The step would lower the deviance by the decrement, which shows in a fit that is nearly exact.
        deviance = closing.deviance * objective.rows / closing.products.weight
        if distance <= _SETTLED and decrement <= 1e-12 * deviance:
            return expected, Minimum(point, sums, converged=True), closing
    return objective, newton(objective, point), None


def _last_sweep(objective: SweptObjective, point: Floats) -> tuple[Sums, ClosingSums]:
    measure = partial(_measure_all, objective.loss, objective.coordinates.coefficients(point))
    sums, closing = objective.source.deferring_shift().sweep(measure, _add_pairs)
    return objective.restate(sums), closing


def _measure_all(loss: Loss, coefficients: Floats, block: Block) -> tuple[Sums, ClosingSums]:
    eta = block.predictor(coefficients)
    closing = ClosingSums.of(loss, eta, block)  # first, while the columns are in the processor's cache
    return loss_sums(loss, eta, True, block), closing


def _add_pairs(first: tuple[Sums, ClosingSums], second: tuple[Sums, ClosingSums]) -> tuple[Sums, ClosingSums]:
    return first[0] + second[0], first[1] + second[1]


def _invert_curvature(objective: SweptObjective, minimum: Minimum) -> tuple[Floats, Floats]:
    """A factor of the inverse of the expected Hessian, and the directions in which the data set no bound."""
    hessian = minimum.sums.hessian
    expected = replace(objective, loss=objective.loss.fisher)
    if expected.loss is not objective.loss and minimum.far_point is None:
        hessian = expected.evaluate(minimum.point, hessian=True).hessian
    assert hessian is not None
    if minimum.far_point is None:
        try:
            return np.linalg.inv(np.linalg.cholesky(hessian).T), hessian[:, :0]
        except np.linalg.LinAlgError:
            pass
    else:
        # Far out, separated rows weigh nothing, and the directions that only they informed have no curvature.
        hessian = expected.evaluate(minimum.far_point, hessian=True).hessian
        assert hessian is not None
    curvatures, directions = np.linalg.eigh(np.nan_to_num(hessian))
    flat = curvatures <= 1e-12 * max(curvatures[-1], 0 if objective.loss.sets_own_scale else 1)
    flat[0] = True
    return directions[:, ~flat] / np.sqrt(curvatures[~flat]), directions[:, flat]


def measure_fit(loss: Loss, coefficients: Floats, block: Block) -> Floats:
    """A block's deviance and Pearson's χ²."""
    return deviance_and_pearson_at(loss, block.predictor(coefficients), block)


def deviance_and_pearson(source: Source, loss: Loss, coefficients: Floats) -> tuple[float, float]:
    """`measure_fit` over all the rows, for (outputs, width) coefficients of the shifted columns."""
    deviance, pearson = source.sweep(partial(measure_fit, loss, coefficients))
    return float(deviance), float(pearson)


def null_deviance(source: Source, loss: Loss) -> float:
    """The deviance of the intercept and the offset alone: R's `null.deviance`."""
    constant = source.constant()
    coordinates = Coordinates.plain(constant.width, loss.outputs)
    objective = SweptObjective(constant, loss, coordinates)
    point = objective.start()
    if source.has_offset or not source.sweep_targets(lambda targets: targets.y.any(), operator.or_):
        point = newton(objective, point).point
    return constant.sweep(partial(measure_deviance, loss, coordinates.coefficients(point)))


def measure_deviance(loss: Loss, coefficients: Floats, block: Block) -> float:
    """A block's Σ w d(y, μ) alone."""
    return float(block.weigh(loss.deviance(block.predictor(coefficients), block.y)).sum())
