"""The last sweep of a likelihood fit: all that its statistics need of the rows."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block, Source
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.cross_products import CrossProducts, block_moments

_LARGEST_TALLIED = 4096


@dataclass(frozen=True)
class ClosingSums:
    """`tally` is the weight of the targets 0, 1, 2 and so on; None where it cannot stand for the rows."""

    products: CrossProducts
    deviance: float
    pearson: float
    tally: Floats | None

    @classmethod
    def of(cls, loss: Loss, eta: Floats, block: Block) -> "ClosingSums":
        """A block's sums at the linear predictor `eta` (outputs, rows)."""
        deviance, pearson = deviance_and_pearson_at(loss, eta, block).tolist()
        return cls(block_moments(block), deviance, pearson, _tally(loss, block))

    def __add__(self, other: "ClosingSums") -> "ClosingSums":
        tally = None if self.tally is None or other.tally is None else _add_tallies(self.tally, other.tally)
        deviance = self.deviance + other.deviance
        return ClosingSums(self.products + other.products, deviance, self.pearson + other.pearson, tally)

    def targets(self, source: Source) -> Source:
        """Rows that have the source's null deviance and likelihood: if possible, one for each distinct target."""
        if self.tally is None:
            return source
        distinct = np.flatnonzero(self.tally)
        return MemorySource.of_targets(distinct.astype(float), self.tally[distinct], intercept=source.intercept)


def measure_closing(loss: Loss, coefficients: Floats, block: Block) -> ClosingSums:
    """A block's sums at η = Xb + offset, for (outputs, width) coefficients b."""
    return ClosingSums.of(loss, block.predictor(coefficients), block)


def deviance_and_pearson_at(loss: Loss, eta: Floats, block: Block) -> Floats:
    """A block's deviance Σ w d(y, μ), and Pearson's χ² = Σ w (y − μ)² / V(μ), or NaN where the loss has none."""
    squares = loss.pearson_squares(eta, block.y)
    pearson = np.nan if squares is None else block.weigh(squares).sum()
    return np.array([block.weigh(loss.deviance(eta, block.y)).sum(), pearson])


def _tally(loss: Loss, block: Block) -> Floats | None:
    """Only at a fixed dispersion is a weight the same as a number of rows."""
    if loss.estimates_dispersion or block.offset is not None:
        return None
    if not 0 <= block.y.min() <= block.y.max() <= _LARGEST_TALLIED:
        return None
    whole = block.y.astype(np.intp)
    return np.bincount(whole, block.weights).astype(float) if (whole == block.y).all() else None


def _add_tallies(first: Floats, second: Floats) -> Floats:
    total = np.zeros(max(len(first), len(second)))
    total[: len(first)] = first
    total[: len(second)] += second
    return total
