"""Whether a fit's counts varied more than a Poisson's would."""

import math
from collections.abc import Mapping

import numpy as np
import scipy

from betaline.engine.numerics.arrays import Floats, ratio

_LEVEL = 0.01


def is_excessive(dispersion: float, freedom: float) -> bool:
    """Large enough to matter, and too large for chance."""
    return bool(dispersion > 1.5 and scipy.special.chdtrc(freedom, dispersion * freedom) < _LEVEL)


def excess_dispersion(statistics: Mapping[str, float], rows: int) -> float | None:
    """Pearson's χ² over its degrees of freedom, where that is excessive.

    A penalised fit has no degrees of freedom, so its rows stand in, which errs low. Small expected counts inflate the
    χ² by chance, so a stored score test has a veto.
    """
    if statistics.get("dispersion_p_value", 0) >= _LEVEL:
        return None
    freedom = statistics.get("df_residual", math.nan)
    dispersion = statistics.get("dispersion", math.nan)
    if math.isnan(freedom) and rows:
        freedom = rows
        dispersion = statistics.get("pearson", math.nan) / rows
    return dispersion if is_excessive(dispersion, freedom) else None


def score_sums(
    residuals: Floats,
    variances: Floats,
    leverage: Floats | float,
    trials: Floats | float = np.inf,
    asymmetry: Floats | float = 1.0,
) -> Floats:
    """What `score_test` needs, as five sums that add up over blocks. Arrays are (rows,), on the scale of the counts.

    With residual r, variance V, leverage h, n trials and s = 1 − 2p (for a Poisson, n = ∞ and s = 1), a row's score is
    r² − s r − V + h V (1 − 1/n), as in Dean's and Tarone's tests. A lone event adds nothing to it, however unlikely,
    which is where Pearson's χ² fails. Scores are divided by max(V, 1), so large counts weigh as they do in that χ².
    """
    scales = np.maximum(variances, 1)
    shares = variances / scales
    pairs = np.maximum(1 - 1 / trials, 0)
    triples = np.maximum(1 - 2 / trials, 0)
    scores = (residuals**2 - asymmetry * residuals - variances * (1 - leverage * pairs)) / scales
    free = shares * pairs * (1 - leverage)
    variance = 2 * free @ shares
    third_of_steps = 4 * free @ (shares * asymmetry**2 / scales)
    third_cumulant = third_of_steps + 8 * free @ (shares**2 * triples)
    return np.array([scores.sum(), variance, third_cumulant, third_of_steps, free.sum()])


def score_test(sums: Floats) -> tuple[float, float]:
    """The one-sided p-value of overdispersion, and the dispersion less 1, from `score_sums`.

    The total score is referred to the gamma distribution with the same three cumulants, with a continuity correction.
    """
    total, variance, third_cumulant, third_of_steps, freedom = sums.tolist()
    if not variance > 0:
        return (0.0, np.inf) if total > 1 else (1.0, 0.0)
    # Rare events move the sum in steps of 2. Half a step comes off, as far as such steps are what skews it.
    corrected = total - (third_of_steps / third_cumulant if third_cumulant > 0 else 1)
    scale = max(third_cumulant / (2 * variance), 1e-3)
    shape = variance / scale**2
    return float(scipy.special.gammaincc(shape, max(shape + corrected / scale, 0))), ratio(total, freedom)
