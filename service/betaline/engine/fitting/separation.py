"""What a fit says, and keeps, about coefficients that have no finite estimate."""

import numpy as np

from betaline.engine.fitting.estimate import Training
from betaline.engine.fitting.glm_options import FIRTH
from betaline.engine.fitting.options import MULTICLASS
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.errors import Notice, listing

_MOST_DIRECTIONS = 4


def separation_notice(training: Training, unbounded: Bools) -> Notice:
    """The warning that names the `unbounded` design columns, a mask of shape (width,)."""
    terms = listing([training.encoding.names[column] for column in np.flatnonzero(unbounded).tolist()], limit=20)
    is_binomial = training.classes == 2 or training.options[MULTICLASS] is not None
    takes_firth = is_binomial and FIRTH.needs(training.options) is None
    first_remedy = "Refit with family=logistic and firth=true, add" if takes_firth else "Add"
    message = (
        f"Some rows are predicted perfectly, so these terms have no finite estimate: {terms}. The model predicts from "
        f"where the search stopped. {first_remedy} a small `penalty`, merge rare levels, or remove the terms."
    )
    return Notice("separation", message)


def condensed(directions: Floats) -> Floats:
    """A few random mixtures of these (directions, width). A row that any of those moves, these move too."""
    if len(directions) <= _MOST_DIRECTIONS:
        return directions
    return np.random.default_rng(0).normal(size=(_MOST_DIRECTIONS, len(directions))) @ directions
