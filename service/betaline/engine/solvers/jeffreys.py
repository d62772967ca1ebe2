"""Maximum likelihood under Jeffreys' penalty: minimise the binomial loss − ½ log |I|, for the information I.

This is Firth's (1993) estimate under the logit. It is finite under any of our links, even where the classes are
separated (Kosmidis and Firth 2021).
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.glm.distributions.binomial import BinomialGlm
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.basis import Basis
from betaline.engine.solvers.cross_products import CrossProducts
from betaline.engine.solvers.likelihood import LikelihoodFit, well_scaled
from betaline.engine.solvers.newton import search_line, solve_positive
from betaline.engine.solvers.objective import Coordinates, Sums

_MAX_ITERATIONS = 300
_MEMORY = 12


@dataclass(frozen=True)
class JeffreysObjective:
    """Weights count as trials, and are not rescaled: the more of them, the less the penalty matters.

    A point costs two sweeps. Its Hessian is only a guide: it takes the leverages as fixed.
    """

    source: Source
    glm: BinomialGlm
    coordinates: Coordinates

    @property
    def rows(self) -> int:
        return self.source.rows

    def evaluate(self, point: Floats, *, hessian: bool) -> Sums:
        """The loss less ½ log det I at a `point` (size,), for the information I. It is infinite if I is singular."""
        factor = self.factor(point)
        if factor is None:
            return Sums(np.inf, np.zeros_like(point), None)
        by_column = np.zeros((self.coordinates.width, len(point)))
        by_column[self.coordinates.kept] = factor / self.coordinates.scales[:, None]
        measure = partial(_adjusted_sums, self.glm, self.coordinates.coefficients(point), by_column, hessian)
        sums = self.coordinates.restate(self.source.sweep(measure), 1)
        return Sums(sums.loss + float(np.log(factor.diagonal()).sum()), sums.gradient, sums.hessian)

    def factor(self, point: Floats) -> Floats | None:
        """The triangular F with F Fᵀ = I⁻¹, so that −½ log |I| = Σ log Fⱼⱼ; None where I is singular."""
        information = self.source.sweep(partial(_information, self.glm, self.coordinates.coefficients(point)))
        kept = self.coordinates.kept
        scales = self.coordinates.scales
        try:
            return np.linalg.inv(np.linalg.cholesky(information[np.ix_(kept, kept)] / np.outer(scales, scales)).T)
        except np.linalg.LinAlgError:
            return None


def _information(glm: BinomialGlm, coefficients: Floats, block: Block) -> Floats:
    """I = Σ w ω xxᵀ, where ω = F′² / (F (1 − F)) for the link's distribution function F."""
    return block.x.gram(block.weigh(glm.information(block.predictor(coefficients)[0])))


def _adjusted_sums(glm: BinomialGlm, coefficients: Floats, factor: Floats, with_hessian: bool, block: Block) -> Sums:
    """The loss, with the derivatives of the loss and the penalty together.

    The penalty's gradient is −½ Σ h (log ω)′ x, for the leverages h = w ω xᵀI⁻¹x. With the hazards a = F′ / F and
    b = F′ / (1 − F), (log ω)′ = 2F″ / F′ − a + b. Its curvature is taken as that of h more trials in each row.
    """
    link = glm.link
    eta = block.predictor(coefficients)[0]
    terms = glm.terms(eta[None], block.y)
    information = glm.information(eta)
    leverages = block.weigh(information) * np.square(block.x.times(factor.T)).sum(axis=0)
    log_density = link.log_density(eta)
    rise = np.exp(log_density - link.log_inverse(eta))
    fall = np.exp(log_density - link.log_complement(eta))
    pull = np.where(leverages > 0, leverages * (link.log_density_slope(eta) + (fall - rise) / 2), 0)
    gradient = block.x.project(block.weigh(terms.gradient) - pull).ravel()
    hessian = block.x.gram(block.weigh(terms.curvature) + leverages * information) if with_hessian else None
    return Sums(float(block.weigh(terms.loss).sum()), gradient, hessian)


def maximize_with_jeffreys(source: Source, glm: BinomialGlm, products: CrossProducts, basis: Basis) -> LikelihoodFit:
    """Newton's method, in which the last few steps tell what the Hessian lacks. `factor` is that of I⁻¹."""
    plain, point, to_columns = well_scaled(source, glm, products, basis)
    objective = JeffreysObjective(plain.source, glm, plain.coordinates)
    sums = objective.evaluate(point, hessian=True)
    secants: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    converged = not len(point)
    for _ in range(_MAX_ITERATIONS):
        if converged or sums.hessian is None:
            break
        step = -solve_positive(_corrected(sums.hessian, secants), sums.gradient)
        decrement = -float(sums.gradient @ step)
        size = abs(sums.loss) + 1
        if converged := decrement <= 1e-20 * size:
            point = point + step
        elif moved := search_line(objective, point, step, sums.loss + 1e-11 * size, decrement):
            change = moved[1].gradient - sums.gradient
            if decrement < 0.1 and change @ step > 0:  # further out, the curvature soon changes
                secants.append((moved[0] - point, change))
            else:
                secants.clear()
            point, sums = moved
        else:
            break
    factor = objective.factor(point)
    return LikelihoodFit(
        coefficients=(to_columns @ point)[None],
        factor=to_columns * np.nan if factor is None else to_columns @ factor,
        unbounded=np.zeros((1, source.width), dtype=bool),
        separating_directions=np.zeros((0, source.width)),
        converged=converged,
    )


def _corrected(hessian: Floats, secants: Iterable[tuple[Floats, Floats]]) -> Floats:
    """BFGS's update for each step s that changed the gradient by y: H + yyᵀ / yᵀs − HssᵀH / sᵀHs."""
    for step, change in secants:
        expected = hessian @ step
        hessian = (
            hessian + np.outer(change, change) / (change @ step) - np.outer(expected, expected) / (expected @ step)
        )
    return hessian
