"""A scorecard's points: the log odds on a scale that its users have chosen."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.engine.predictors import Predictor


@dataclass(frozen=True)
class PointScale:
    """A row gets `base` points at `odds` to 1 against the event, and `double` more each time that those odds double."""

    base: float
    odds: float
    double: float

    def points(self, log_odds: Floats) -> Floats:
        """base + double × log₂(exp(−η) / odds), for the log odds η of the event."""
        return np.asarray(self.base - self.double * (log_odds + np.log(self.odds)) / np.log(2))


def scores_are_log_odds(predictor: Predictor) -> bool:
    """Of the links for probabilities, only the logit makes exp(coefficient) a ratio."""
    return predictor.classes == 2 and predictor.glm is not None and predictor.glm.link.gives_ratios
