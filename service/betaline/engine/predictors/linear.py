"""One linear predictor under a link: μ = g⁻¹(xᵀb)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.source import RowBuilder
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.distributions.binomial import BinomialGlm
from betaline.engine.numerics import compensated
from betaline.engine.numerics.arrays import Bools, Floats, RowIndex
from betaline.engine.predictors import Predictor, StoredPredictor, shape_faults


@dataclass(frozen=True)
class LinearPredictor(Predictor):
    """`remainders` (design columns,) extend the coefficients' precision in an ill-conditioned fit."""

    likelihood: Glm
    remainders: Floats | None = None

    @property
    def classes(self) -> int:
        return 0

    @property
    def glm(self) -> Glm:
        return self.likelihood

    @property
    def loss(self) -> Glm:
        return self.likelihood

    @property
    def adds_in_order(self) -> bool:
        return self.remainders is None

    @property
    def gives_ratios(self) -> bool:
        return self.glm.link.gives_ratios

    def scores(self, design: RowBuilder, rows: RowIndex) -> Floats:
        if self.remainders is None:
            return super().scores(design, rows)
        high, _ = compensated.combine_rows(design.exact_matrix(rows), (self.effective[0], self.remainders))
        return high[None]

    def in_range(self, scores: Floats) -> Bools:
        return np.asarray(np.isfinite(scores[0]) & np.isfinite(self.means(scores)))

    def eta(self, scores: Floats) -> Floats:
        return np.asarray(scores[0])

    def class_scores(self, scores: Floats) -> Floats:
        return scores[:0]

    def stored(self) -> StoredPredictor:
        return StoredPredictor(self.glm.link.name, self.coefficients, self.classes, remainders=self.remainders)

    def faults(self, width: int) -> Iterator[str]:
        if self.outputs != 1:
            yield "`coefficients` has the wrong number of rows"
        yield from shape_faults("remainders", self.remainders, (width,), width)


@dataclass(frozen=True)
class BinaryPredictor(LinearPredictor):
    """The mean is the probability of the event."""

    likelihood: BinomialGlm

    @property
    def classes(self) -> int:
        return 2

    def in_range(self, scores: Floats) -> Bools:
        return np.asarray(np.isfinite(scores[0]))

    def class_scores(self, scores: Floats) -> Floats:
        link = self.likelihood.link
        return np.concatenate([link.log_complement(scores), link.log_inverse(scores)])

    def probabilities(self, scores: Floats) -> Floats:
        link = self.likelihood.link
        return np.concatenate([link.complement(scores), link.inverse(scores)])


def linear_predictor(coefficients: Floats, glm: Glm, remainders: Floats | None = None) -> LinearPredictor:
    if isinstance(glm, BinomialGlm):
        return BinaryPredictor(coefficients, glm, remainders)
    return LinearPredictor(coefficients, glm, remainders)
