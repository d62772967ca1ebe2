"""Weights on labels and on whole counts say how much a row matters, and are no trials."""

import numpy as np
import pytest

from betaline.engine.diagnostics.design_effects import design_effects
from tests.engine.diagnostics.support import (
    assumptions_of,
    findings,
    findings_of,
    sample_of,
    simulate,
    unusual_kinds,
)

WEIGHTS = {
    "events": lambda table: np.where(table.y > 0, 12.0, 1),
    "others": lambda table: np.where(table.y > 0, 1, 200.0),
    "survey": lambda table: 500 * np.exp(table.a / 2),
}


def rare_events(seed, bend=0.0):
    table = simulate("ols", 5000, seed)
    noise = np.random.default_rng(seed + 1000).logistic(size=len(table))
    return table.assign(y=(table.a - 0.5 * table.b + bend * table.b**2 + noise > 3).astype(int))


@pytest.mark.parametrize("kind", WEIGHTS)
def test_a_sound_weighted_classifier_rarely_gets_a_finding(kind):
    tables = [rare_events(seed).assign(w=WEIGHTS[kind]).sort_values("a") for seed in range(10)]
    flagged = [found for table in tables if (found := findings("logistic", table, weights="w"))]
    assert len(flagged) <= 1, flagged


def test_sound_weighted_counts_get_no_finding():
    table = simulate("poisson", 2000, 0).assign(w=WEIGHTS["survey"])
    assert findings("poisson", table, weights="w") == {}


def test_sound_new_rows_get_no_finding():
    table, new = (rare_events(seed).assign(w=WEIGHTS["events"]) for seed in (0, 1))
    sample = sample_of("logistic", "y ~ a + b", table, new, weights="w")
    assert findings_of(sample) == {}


def test_defects_still_show_under_class_weights():
    table = rare_events(0, bend=0.7).assign(w=WEIGHTS["events"])
    found = findings("logistic", table, weights="w")
    assert "poly(b, 2)" in found["nonlinearity"]
    assert "miscalibration" in found


def test_equal_weights_change_no_test():
    table = rare_events(0).assign(w=40)
    plain, weighted = (sample_of("logistic", "y ~ a + b", table, **fields) for fields in ({}, {"weights": "w"}))
    np.testing.assert_allclose(assumptions_of(weighted), assumptions_of(plain), rtol=1e-6)
    assert list(unusual_kinds(weighted).items()) == list(unusual_kinds(plain).items())


def test_design_effects_give_the_variance_of_a_weighted_residual():
    events = (np.random.default_rng(0).random(200_000) < 0.1).astype(float)
    weights = np.where(events > 0, 12.0, 1)
    chances = np.full(len(events), np.average(events, weights=weights))
    modelled = weights * chances * (1 - chances) * design_effects(chances, events, weights)
    assert modelled.mean() == pytest.approx(np.var(weights * (events - chances)))
