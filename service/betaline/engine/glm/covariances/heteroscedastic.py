"""White's covariances, which hold under unequal variances (MacKinnon and White 1985, R's `sandwich::vcovHC`)."""

from functools import partial
from typing import ClassVar

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.glm.covariances import EstimatingEquations, Sandwich
from betaline.engine.numerics.arrays import Floats
from betaline.errors import invalid

_SAFE_LOSS = 1e4


class HC0(Sandwich):
    """M = Σᵢ gᵢgᵢᵀ, over the rows' gradients."""

    name = "hc0"
    leverage_power: ClassVar[float] = 0

    def meat(self, source: Source, equations: EstimatingEquations) -> Floats:
        """Σ sᵢ sᵢᵀ / (1 − hᵢ)ᵖ for scores s, leverages h and the `leverage_power` p, of shape (rank, rank)."""
        if self.leverage_power and equations.loss.outputs > 1:
            detail = f"{self.name} needs a leverage, which several classes do not have. Use hc0 or hc1."
            raise invalid("option_not_applicable", detail, field="covariance")
        if not self.leverage_power and equations.loss.outputs == 1:
            # Whitening the sum is quicker than whitening each row, and serves unless digits cancel in it.
            gram = source.deferring_shift().sweep(partial(_gram_of_gradients, equations))
            meat: Floats = equations.bread.T @ gram @ equations.bread
            if (np.square(np.sqrt(gram.diagonal()) @ np.abs(equations.bread)) < _SAFE_LOSS * meat.diagonal()).all():
                return meat
        return source.sweep(partial(_outer_products, equations, self.leverage_power))


def _gram_of_gradients(equations: EstimatingEquations, block: Block) -> Floats:
    gradient = equations.loss.rough_gradient(block.predictor(equations.coefficients), block.y)[0]
    return block.x.gram(np.square(block.weigh(gradient)))


def _outer_products(equations: EstimatingEquations, leverage_power: float, block: Block) -> Floats:
    scores = equations.scores(block, leverage_power)
    return scores @ scores.T


class HC1(HC0):
    """HC0 times n / (n − k), for n rows and k coefficients of each output."""

    name = "hc1"

    def meat(self, source: Source, equations: EstimatingEquations) -> Floats:
        """HC0's, times n / (n − k)."""
        freedom = equations.freedom(source.rows).unspanned
        return np.asarray(super().meat(source, equations) * np.divide(source.rows, freedom))


class HC2(HC0):
    """M = Σᵢ gᵢgᵢᵀ / (1 − hᵢ), for the leverages h."""

    name = "hc2"
    needs_leverage = True
    leverage_power = 0.5


class HC3(HC0):
    """M = Σᵢ gᵢgᵢᵀ / (1 − hᵢ)², which is close to the jackknife."""

    name = "hc3"
    needs_leverage = True
    leverage_power = 1
