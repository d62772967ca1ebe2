"""What a fit says, and keeps, about coefficients that have no finite estimate."""

from collections.abc import Sequence

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats
from betaline.errors import Notice, listing

_MOST_ESCAPES = 4


def separation_notice(names: Sequence[str], unbounded: Bools) -> Notice:
    terms = listing([names[column] for column in np.flatnonzero(unbounded).tolist()], limit=20)
    message = (
        f"Some rows are predicted perfectly, so these terms have no finite estimate: {terms}. Their values are only "
        "where the search stopped. Add a small `penalty`, merge rare levels, or remove the terms."
    )
    return Notice("separation", message)


def condensed(escapes: Floats) -> Floats:
    """A few random mixtures of the (directions, width) escapes. A row that any of those moves, these move too."""
    if len(escapes) <= _MOST_ESCAPES:
        return escapes
    return np.random.default_rng(0).normal(size=(_MOST_ESCAPES, len(escapes))) @ escapes
