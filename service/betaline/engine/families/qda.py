"""Quadratic discriminant analysis: each class is a Gaussian with a covariance of its own, as in `MASS::qda`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, RowBuilder
from betaline.engine.families import Family
from betaline.engine.fitting.decomposition import Decomposition, require_intercept
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.glm.distributions.binomial import LOGISTIC
from betaline.engine.numerics.arrays import RANK_TOLERANCE, Floats, Ints, RowIndex, ratio
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.options import Options
from betaline.engine.predictors import StoredPredictor, shape_faults
from betaline.engine.predictors.classifiers import Softmax
from betaline.engine.solvers.basis import join_triangles, triangle_of
from betaline.engine.solvers.likelihood import null_deviance
from betaline.errors import InvalidInputError, invalid, quoted

_MAX_PARAMETERS = 2_000_000
_LEAST_NEW_SPREAD = 1e-7  # the share of a column's spread that earlier ones must leave, as in R's `qr`


@dataclass(frozen=True)
class Gaussians(Softmax):
    """Class k scores cₖ − ‖Aₖ(x − μₖ)‖² / 2, where AₖᵀAₖ = Σₖ⁻¹ and cₖ = log πₖ − log |Σₖ| / 2 for the prior πₖ.

    Its `parameters` are the `means` μ (classes, design columns), the `constants` c (classes,), and the `whiteners` A,
    one above another (classes × rank, design columns). `coefficients` are NaN.
    """

    @property
    def has_coefficients(self) -> bool:
        return False

    @property
    def possible_outputs(self) -> tuple[int, ...]:
        return (self.classes,)

    def scores(self, design: RowBuilder, rows: RowIndex) -> Floats:
        return self.discriminants(design.matrix(rows).to_dense())

    def discriminants(self, x: Floats) -> Floats:
        """From (design columns, rows) to (classes, rows). Sums run in order, so no row depends on its batch."""
        whiteners = np.split(self.parameters["whiteners"], self.classes)
        distances = np.zeros((self.classes, x.shape[1]))
        for position, mean in enumerate(self.parameters["means"]):
            for coordinate in Matrix(x - mean[:, None]).times_in_order(whiteners[position]):
                distances[position] += coordinate**2
        return self.parameters["constants"][:, None] - distances / 2

    def faults(self, width: int) -> Iterator[str]:
        yield from super().faults(width)
        shapes = {"means": (self.classes, width), "constants": (self.classes,), "whiteners": (None, width)}
        for name, shape in shapes.items():
            values = self.parameters.get(name)
            if values is None or not np.isfinite(values).all():
                yield f"`{name}` is missing from `parameters`, or is not finite"
            yield from shape_faults(name, values, shape, width)
        if len(self.parameters.get("whiteners", ())) % max(self.classes, 1):
            yield "`whiteners` needs as many rows for each class"


def _restore(stored: StoredPredictor, options: Options) -> Gaussians:
    return Gaussians(stored.coefficients, stored.classes, stored.parameters)


def fit(training: Training) -> Estimate:
    """A class of total weight nₖ has the prior nₖ / n, its rows' mean μₖ, and Σₖ = Σ w (x − μₖ)(x − μₖ)ᵀ / (nₖ − 1).

    All come from the triangular factor of its rows [1 X], whose first row holds √nₖ [1 μₖ], and whose other rows are
    the factor of the centred columns.
    """
    require_intercept(training)
    source = training.source
    classes = training.classes
    if classes * source.width**2 > _MAX_PARAMETERS:
        detail = f"The classes' covariances would hold over {_MAX_PARAMETERS} numbers. Use fewer terms, or lda."
        raise invalid("too_many_columns", detail, field="formula")
    decomposition = Decomposition.of(training)
    kept = decomposition.basis.kept
    if len(kept) == 1:
        raise invalid("invalid_formula", "qda needs at least one term that varies.", field="formula")
    triangles = source.sweep(partial(_class_triangles, kept, classes), _join_by_class)
    means = np.zeros((classes, source.width))
    whiteners = np.zeros((classes, len(kept) - 1, source.width))
    constants = np.zeros(classes)
    for position, triangle in enumerate(triangles):
        _check_class(training, position, kept, triangle)
        weight = triangle[0, 0] ** 2
        root = triangle[1:, 1:] / np.sqrt(weight - 1)  # rootᵀ root = Σ
        means[position, kept] = triangle[0] / triangle[0, 0] + source.center[kept]
        whiteners[position][:, kept[1:]] = np.linalg.inv(root).T * np.sign(root.diagonal())[:, None]
        constants[position] = np.log(weight / source.total_weight) - np.log(np.abs(root.diagonal())).sum()
    parameters = {"means": means, "whiteners": np.vstack(list(whiteners)), "constants": constants}
    predictor = Gaussians(np.full_like(means, np.nan), classes, parameters)
    deviance = source.sweep(partial(_deviance, predictor, source.center))
    null = null_deviance(source, predictor.loss)
    statistics = {"deviance": deviance, "null_deviance": null, "pseudo_r_squared": 1 - ratio(deviance, null)}
    return replace(decomposition.estimate(predictor.coefficients, lambda _: predictor), statistics=statistics)


def _class_triangles(kept: Ints, classes: int, block: Block) -> list[Floats]:
    rows = block.x.to_dense()[kept].T
    if block.weights is not None:
        rows = rows * np.sqrt(block.weights)[:, None]
    return [triangle_of(rows[block.y == position]) for position in range(classes)]


def _join_by_class(first: list[Floats], second: list[Floats]) -> list[Floats]:
    return list(map(join_triangles, first, second))


def _check_class(training: Training, position: int, kept: Ints, triangle: Floats) -> None:
    """Refuses a class whose covariance is singular."""

    def singular(reason: str) -> InvalidInputError:
        detail = (
            f"The class {quoted(training.labels[position])} has a singular covariance: {reason}. "
            "Remove terms, merge classes, or use lda or softmax."
        )
        return invalid("no_solution", detail, field="family")

    if len(triangle) < len(kept):
        raise singular(f"it has {len(triangle)} row(s), and needs at least {len(kept)}")
    weight = triangle[0, 0] ** 2
    if weight < len(kept) * (1 - 1e-12):
        raise singular(f"its weights, which count as rows, add up to {weight:.3g}, and it needs at least {len(kept)}")
    spreads = np.linalg.norm(triangle[1:], axis=0)
    sizes = np.linalg.norm(triangle, axis=0) + np.sqrt(weight) * np.abs(training.source.center[kept])
    for column in range(1, len(kept)):
        term = quoted(training.encoding.names[kept[column]])
        rounding = RANK_TOLERANCE * sizes[column]
        if spreads[column] <= rounding:
            raise singular(f"{term} does not vary in it")
        if abs(triangle[column, column]) <= _LEAST_NEW_SPREAD * spreads[column] + rounding:
            raise singular(f"in it, {term} depends on earlier terms")


def _deviance(predictor: Gaussians, center: Floats, block: Block) -> float:
    scores = predictor.discriminants(block.x.to_dense() + center[:, None])
    return float(block.weigh(predictor.deviance(scores, block.y)).sum())


FAMILY = Family(fit, "classes", lambda _: LOGISTIC, roles=("weights", "positive_class"), streams=True, restore=_restore)
