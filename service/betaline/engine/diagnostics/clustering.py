"""Rows of one cluster are related, so together they tell less than as many independent rows would."""

import numpy as np

from betaline.engine.diagnostics.sample import Sample
from betaline.engine.numerics.arrays import Floats, ratio


def cluster_effect(sample: Sample, values: Floats) -> float:
    """Kish's design effect: how many times the variance of Σ u exceeds that of independent rows. It is at least 1.

    With u the centred `values`, (rows,), it is Σ over clusters of (Σ u)², over Σ u². Two columns' excesses add up.
    """
    centered = values - values.mean()
    effect = 1.0
    for labels in sample.source.groups.values():
        totals = np.bincount(labels.codes[sample.observations.positions], centered)
        effect += float(np.fmax(ratio(totals @ totals, centered @ centered) - 1, 0))
    return effect
