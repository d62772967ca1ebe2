"""What a fit does about `bounds`: check their names, and say which coefficients they hold."""

from collections.abc import Iterator

import numpy as np

from betaline.engine.formula.encoding import Encoding
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.errors import Notice, invalid, listing


def check_bounds(encoding: Encoding) -> None:
    """Refuses a bound on anything but a coefficient."""
    known = set(encoding.stated_names)
    for name in encoding.bounded:
        if name not in known:
            raise invalid("unknown_term", encoding.absence(name), field="bounds")


def check_left_out(encoding: Encoding, kept: Ints) -> None:
    """A column that the fit leaves out counts as 0, which its bounds must allow."""
    low, high = encoding.bounds
    if len(excluded := np.setdiff1d(np.flatnonzero((low > 0) | (high < 0)), kept)):
        detail = (
            f"These terms are constant or depend on others, so they have no coefficient to hold within bounds: "
            f"{listing([encoding.names[column] for column in excluded])}. Remove the others, or use offset()."
        )
        raise invalid("not_estimable", detail, field="bounds")


def exactly_within(coefficients: Floats, bounds: Floats, held: Bools) -> Floats:
    """Undoes the rounding of a solver's scales, so that each `held` coefficient equals its bound: (outputs, width)."""
    low, high = bounds
    nearer = np.where(coefficients - low < high - coefficients, low, high)
    return np.asarray(np.where(held, nearer, coefficients.clip(low, high)))


def bound_notices(encoding: Encoding, coefficients: Floats) -> Iterator[Notice]:
    """Names the terms that the rows would take beyond their bounds. One that was fixed outright is no news."""
    low, high = encoding.bounds
    if len(columns := np.flatnonzero(encoding.held(coefficients).any(axis=0) & (low < high))):
        message = (
            f"These terms ended on a bound: {listing([encoding.names[column] for column in columns], limit=20)}. "
            "They have no errors, and any other errors and intervals take them as known."
        )
        yield Notice("on_bound", message)
