"""Least squares in which older returns count for less: w = 0.5^(age ÷ half-life).

The weights say how relevant a return is, not how precise. So the errors are those of a weighted estimate from returns
of equal variance, and not those of R's `lm(weights=)`, whose intervals are too narrow here.
"""

from dataclasses import dataclass

import numpy as np

from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.risk.windows import Windows


def decay_weights(ages: Ints, half_life: float) -> Floats:
    """0.5^(age ÷ half-life), in the shape of `ages`, which count periods back from a window's last return."""
    return np.asarray(np.exp2(-ages / half_life))


def decayed_sums(windows: Windows, half_life: float, values: Floats) -> Floats:
    """Σwₜvₜ over each window: from (…, dates) to (…, windows).

    Runs of 1, 2, 4, … segments are built by doubling, and a window is the runs that the bits of its span name. So a
    sum adds its own window's values and no others, and no weight exceeds 1, however short the half-life.
    """
    edges = windows.edges
    ends = edges[1:]
    ages = np.repeat(ends, np.diff(edges)) - 1 - np.arange(edges[0], edges[-1])
    runs = values[..., edges[0] : edges[-1]]
    if ages.any():
        runs = np.add.reduceat(runs * decay_weights(ages, half_life), edges[:-1] - edges[0], axis=-1)

    def add_earlier(sums: Floats, earlier: Floats, segments: int) -> None:
        kept = len(ends) - segments
        sums[..., segments:] += earlier[..., :kept] * decay_weights(ends[segments:] - ends[:kept], half_life)

    span = len(ends) if windows.expanding else windows.span
    sums = np.zeros(runs.shape)
    runs = runs.copy()
    for bit in range(span.bit_length()):
        length = 1 << bit
        if span & length:
            add_earlier(sums, runs, span & (length - 1))
        if 2 * length <= span:
            add_earlier(runs, runs, length)
    return sums[..., windows.firsts + windows.span - 1]


@dataclass(frozen=True)
class DecayedInference:
    """`unit_errors` is (coefficients, assets or 1, windows), and the others are (assets or 1, windows)."""

    unit_errors: Floats  # √diag ABA
    residual_weight: Floats  # Σw − tr AB, by which Σwe² is divided
    effective_counts: Floats  # (Σw)² ÷ Σw²


def decayed_inference(
    windows: Windows, half_life: float, x: Floats, present: Floats, inverse: Floats, means: Floats | None
) -> DecayedInference:
    """The parts of the covariance s²ABA, with A = (XᵀWX)⁻¹, B = XᵀW²X and s² = Σwe² ÷ (Σw − tr AB).

    `x` is (regressors, assets or 1, dates), and 0 where `present` is. With an intercept, `means` are the regressors'
    weighted means, and `inverse` is the A of the regressors less those means.
    """
    weight = decayed_sums(windows, half_life, present)
    square_weight = decayed_sums(windows, half_life / 2, present)
    meat = decayed_sums(windows, half_life / 2, x[:, None] * x)
    if means is not None:
        sums = decayed_sums(windows, half_life / 2, x)
        centered_sums = sums - square_weight * means
        meat = meat - sums[:, None] * means - means[:, None] * centered_sums
    product = np.einsum("jk...,kl...->jl...", inverse, meat)
    variances = np.einsum("jk...,kj...->j...", product, inverse)
    trace = np.einsum("jj...->...", product)
    if means is not None:
        # α = ȳ − bᵀx̄ gives each return the weight w(1/Σw − gᵀ(x − x̄)), where g = Ax̄.
        g = np.einsum("jk...,k...->j...", inverse, means)
        alpha_variance = square_weight / weight**2 - 2 * (g * centered_sums).sum(axis=0) / weight
        alpha_variance += np.einsum("j...,jk...,k...->...", g, meat, g)
        variances = np.concatenate([variances, alpha_variance[None]])
        trace = trace + square_weight / weight
    return DecayedInference(np.sqrt(variances), weight - trace, weight**2 / square_weight)
