"""A scorecard's points: the log odds on a scale that its users have chosen."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.data.frame import Label, level_name, level_positions
from betaline.engine.models.model import Classes
from betaline.engine.numerics.arrays import Floats
from betaline.engine.predictors import Predictor
from betaline.errors import invalid, listing, quoted

_ABSENT_AND_PRESENT = (["0", "1"], ["false", "true"], ["no", "yes"])


@dataclass(frozen=True)
class PointScale:
    """A row gets `base` points at `odds` to 1 against the adverse class, and `double` more as those odds double."""

    base: float
    odds: float
    double: float

    def points(self, log_odds: Floats) -> Floats:
        """base + double × log₂(exp(−η) / odds), for the log odds η of the adverse class."""
        return np.asarray(self.base - self.double * (log_odds + np.log(self.odds)) / np.log(2))


def adverse_class(classes: Classes, asked: Label | None) -> int:
    """The position of the bad outcome among two labels. The order of labels such as good and bad does not tell it."""
    assert classes.positive is not None
    labels = listing(classes.labels)
    if asked is not None:
        position = level_positions(classes.labels).get(level_name(asked))
        if position is None:
            detail = f"`adverse` must be one of the model's classes, {labels}, and not {quoted(asked)}."
            raise invalid("unknown_level", detail, field="adverse")
        return position
    if classes.named or [level_name(classes.labels[at]).casefold() for at in classes.order] in _ABSENT_AND_PRESENT:
        return classes.positive
    detail = (
        f"Points and reasons depend on which of {labels} is the bad outcome. Name it in `adverse`, or fit the model "
        "with it as `positive_class`."
    )
    raise invalid("adverse_unknown", detail, field="adverse")


def scores_are_log_odds(predictor: Predictor) -> bool:
    """Of the links for probabilities, only the logit makes exp(coefficient) a ratio."""
    return predictor.classes == 2 and predictor.glm is not None and predictor.glm.link.gives_ratios
