"""The covariance that holds if the model is right: φ H⁻¹, as R's `vcov`."""

import numpy as np

from betaline.engine.data.source import Source
from betaline.engine.glm.covariances import Covariance, CovarianceEstimate, EstimatingEquations


class Classical(Covariance):
    """C = φ (XᵀWX)⁻¹, which holds where the distribution's variance is right and rows are independent."""

    name = "classical"
    is_robust = False

    def estimate(self, source: Source, equations: EstimatingEquations) -> CovarianceEstimate:
        """F = √φ B, with the shape of the bread B."""
        return CovarianceEstimate(equations.bread * np.sqrt(equations.dispersion))
