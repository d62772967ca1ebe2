"""A table's entries add up to the model's own score."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.rating_table import rating_table
from betaline.engine.diagnostics.table_axes import round_values
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method

TERMS = [
    "g", 'C(h, ref="v")', "g:h", "g * x", "h:log(x)", "lump(g, 90)", 'merge(g, ab=c("a", "b"))', "x + I(x^2)",
    "ns(x, df=3)", "bs(x, df=4):h", "bins(x, 4)", "cut(x, c(0, 3, 7, 20)) * h", "monotone(z)", "I(x > 4.3)",
    "impute(z) + is_missing(z)", 'impute(k, "none")', "bins(z, 3)", 'I(g == "a")', "I(x / (5 + impute(z)))", "g:h:x",
]  # fmt: skip
EVIDENCE = ["woe(g)", "woe(k)", "woe(bins(z, 3))", "woe(bins(x, 3)):h", "woe(lump(g, 90))"]


def rows(seed, count=400):
    """The numbers are whole, so that each is among the values listed."""
    rng = np.random.default_rng(seed)
    return {
        "g": rng.choice(list("abcd"), count, p=[0.4, 0.3, 0.15, 0.15]).tolist(),
        "h": rng.choice(list("uv"), count).tolist(),
        "k": rng.choice(["p", "q", None], count).tolist(),
        "x": rng.integers(1, 11, count).astype(float),
        "z": np.where(rng.random(count) < 0.1, np.nan, rng.integers(-3, 4, count)),
        "claims": rng.poisson(2, count).astype(float),
        "bad": rng.integers(0, 2, count),
    }


def check_adds_up(model, data):
    table = rating_table(model)
    frame = frame_of(data, model.needs)
    entries = [factor.scores[tuple(axis.place(frame) for axis in factor.axes)] for factor in table.factors]
    np.testing.assert_allclose(table.base + sum(entries), predict(model, frame).link[0], atol=1e-9, equal_nan=False)
    for factor in table.factors:
        for at, axis in enumerate(factor.axes):
            assert axis.reference is None or not np.nan_to_num(factor.scores.take(axis.reference, at)).any()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True), st.booleans(), st.integers(0, 99))
def test_relativities_multiply_to_the_prediction(terms, intercept, seed):
    data = rows(seed)
    check_adds_up(fit(f"claims ~ {' + '.join(terms)} + {int(intercept)}", data, Method.of("poisson")), data)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sampled_from(EVIDENCE), st.sampled_from(TERMS + EVIDENCE), st.integers(0, 99))
def test_points_add_up_to_the_score(first, second, seed):
    data = rows(seed)
    check_adds_up(fit(f"bad ~ {first} + {second}", data, Method.of("logistic")), data)


@pytest.mark.parametrize("formula", ["claims ~ x + (1 | g)", "claims ~ h + (1 | g:h)", "claims ~ x | g + h"])
def test_effects_of_groups_are_listed(formula):
    data = rows(1)
    data["claims"] += 3 * (np.array(data["g"]) == "b")
    check_adds_up(fit(formula, data, Method.of("poisson")), data)


def test_a_cell_that_has_no_prediction_has_no_entry():
    data = rows(2)
    data["h"] = ["u" if g == "c" else h for g, h in zip(data["g"], data["h"], strict=True)]
    model = fit("claims ~ g * h + x", data, Method.of("poisson"))
    crossed = rating_table(model).factors[-1]
    g, h = zip(*crossed.cells, strict=True)
    served = predict(model, {"g": g, "h": h, "x": [2.0] * 8}, PredictionOptions(on_invalid="null"))
    assert np.isfinite(crossed.scores).ravel().tolist() == served.valid.tolist() != [True] * 8


@pytest.mark.parametrize(
    ("low", "high", "whole", "first_three", "last"),
    [(18, 88, True, [15, 20, 25], 90), (0.013, 0.61, False, [0, 0.05, 0.1], 0.65), (0, 1, True, [0, 1], 1)],
)
def test_round_values_cover_the_range(low, high, whole, first_three, last):
    values = round_values(low, high, whole=whole).tolist()
    assert (values[:3], values[-1]) == (first_three, last)
