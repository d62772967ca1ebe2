"""Columns at mean 0 and deviation 1, for families that search from a small or random start."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.data.source import Source
from betaline.engine.fitting.decomposition import sample_deviations
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.cross_products import cross_products


@dataclass(frozen=True)
class Scaling:
    """A standardised column is (shifted column − mean) × factor. A constant one has the factor 0."""

    means: Floats
    factors: Floats
    deviations: Floats

    @classmethod
    def of(cls, source: Source) -> "Scaling":
        """Standardises each column as (x − mean) / deviation or, with no intercept, by its root mean square."""
        products = cross_products(source, with_gram=False)
        scales = products.deviations(source.center) if source.intercept else np.sqrt(products.squares / products.weight)
        means = products.means * source.intercept
        factors = 1 / np.where(scales > 0, scales, np.inf)
        if source.intercept:
            means[0] = 0
            factors[0] = 1
        return cls(means, factors, sample_deviations(source, products))

    def coefficients(self, standardised: Floats) -> Floats:
        """From (outputs, width) coefficients of the standardised columns to those of the shifted ones."""
        coefficients = standardised * self.factors
        coefficients[:, 0] -= coefficients @ self.means
        return coefficients

    def gradient(self, by_coefficient: Floats) -> Floats:
        """The chain rule for `coefficients`: from derivatives by its result to derivatives by its argument."""
        return np.asarray((by_coefficient - by_coefficient[:, :1] * self.means) * self.factors)
