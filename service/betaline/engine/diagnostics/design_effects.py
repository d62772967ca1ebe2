"""Design effects: how much less weighted or clustered rows tell than as many independent trials would."""

from collections.abc import Iterable

import numpy as np

from betaline.engine.numerics.arrays import Bools, Floats, Ints, ratio


def class_weights(events: Floats | Bools, weights: Floats) -> Floats:
    """The mean weight of the other rows, then that of the events. A class that is absent takes the overall mean."""
    classes = [weights[events == value] for value in (0, 1)]
    return np.array([each.mean() if len(each) else weights.mean() for each in classes])


def design_effects(
    probabilities: Floats, events: Floats | Bools, weights: Floats, means: Floats | None = None
) -> Floats:
    """How many times the variance of w (y − p) exceeds the w p (1 − p) that w trials would have. All are (rows,).

    A weight is taken as its class's mean weight, c₀ or c₁, times a part u that does not depend on the outcome. The
    weighted rows hold events at the rate p, which gives u (c₁ (1 − p) + c₀ p). Without weights that is 1.
    Where these are only some of the rows, `means` are the `class_weights` of all.
    """
    means = class_weights(events, weights) if means is None else means
    own_parts = weights / means[events.astype(np.intp)]
    return np.asarray(own_parts * (means[1] + (means[0] - means[1]) * probabilities))


def cluster_effect(clusters: Iterable[Ints], values: Floats) -> float:
    """Kish's design effect: how many times the variance of Σ u exceeds that of independent rows. It is at least 1.

    With u the centred `values`, (rows,), it is Σ over clusters of (Σ u)², over Σ u². Two columns' excesses add up.
    """
    centered = values - values.mean()
    effect = 1.0
    for codes in clusters:
        totals = np.bincount(codes, centered)
        effect += float(np.fmax(ratio(totals @ totals, centered @ centered) - 1, 0))
    return effect
