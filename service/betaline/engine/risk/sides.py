"""Up and down betas, from the periods in which the market beat the risk-free rate, or fell short of it."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from betaline.engine.numerics.arrays import Floats
from betaline.errors import invalid, listing

Side = Literal["up", "down"]

_MARKET_NAME = re.compile(r"(mkt|market|rm)([\W_]*rf)?")


def market_among(factors: Sequence[str], field: str) -> int:
    """The position of the market: the only factor, or the only one that is named like `Mkt-RF` or `market`."""
    named = [at for at, name in enumerate(factors) if _MARKET_NAME.fullmatch(name.strip().casefold())]
    if len(factors) > 1 and len(named) != 1:
        detail = f"`{field}` needs to know which of {listing(factors)} is the market. Name that one Mkt-RF or market."
        raise invalid("option_not_applicable", detail, field=field)
    return named[0] if named else 0


def on_side(regressors: Floats, market: Floats, side: Side) -> Floats:
    """`regressors` (regressors, dates), missing where the `market`'s excess return is 0 or on the other side of it."""
    return np.where(market > 0 if side == "up" else market < 0, regressors, np.nan)
