"""Whether a fit's counts varied more than a Poisson's would."""

import math
from collections.abc import Mapping

import scipy


def is_excessive(dispersion: float, freedom: float) -> bool:
    """Large enough to matter, and too large for chance."""
    return bool(dispersion > 1.5 and scipy.special.chdtrc(freedom, dispersion * freedom) < 0.01)


def excess_dispersion(statistics: Mapping[str, float], rows: int) -> float | None:
    """Pearson's χ² over its degrees of freedom, where that is excessive.

    A penalised fit has no degrees of freedom, so its rows stand in, which errs low. Where a model was stored without
    its χ², the deviance stands in.
    """
    freedom = statistics.get("df_residual", math.nan)
    dispersion = statistics.get("dispersion", math.nan)
    if math.isnan(freedom) and rows:
        freedom = rows
        dispersion = statistics.get("pearson", statistics.get("deviance", math.nan)) / rows
    return dispersion if is_excessive(dispersion, freedom) else None
