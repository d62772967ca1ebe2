from itertools import combinations, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from betaline.engine.data.folds import Folds
from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.evaluation import evaluate
from betaline.engine.diagnostics.predictions import cross_validated_predictions, fitted_predictions
from betaline.engine.diagnostics.sample import Sample
from tests.engine.support import (
    assert_same_model,
    figures,
    fitted,
    in_partitions,
    notices,
    predicted,
    predictions,
    refusal,
    terms,
)


def simulate(rows, seed=0, slope=1.0):
    random = np.random.default_rng(seed)
    x, years = random.normal(size=rows), random.uniform(0.05, 2, rows)
    return {
        "x": x,
        "years": years,
        "y": (random.logistic(size=rows) < slope * x - 1).astype(int),
        "claims": random.poisson(years * np.exp(-slope * x / 2 - 1)),
    }


def learnt(model):
    return next(value for text, value in model.encoding.learnt.items() if text.startswith("monotone"))


def totals(breaks, x, *amounts):
    return [np.bincount(np.searchsorted(breaks, x), each) for each in amounts]


@pytest.mark.parametrize("seed", range(6))
def test_it_keeps_99_percent_of_the_information_of_the_best_of_all_monotone_bands(seed):
    rows = simulate(600, seed, slope=0.4)
    x, y = np.clip(np.round(2 * rows["x"]), -5, 5), rows["y"]

    def information(breaks):
        events, others = totals(breaks, x, y, 1 - y)
        steps = np.diff(events / (events + others))
        if (events + others).min() < 30 or not (events * others).all() or not ((steps > 0).all() or (steps < 0).all()):
            return -1
        p, q = events / y.sum(), others / (1 - y).sum()
        return (p - q) @ np.log(p / q)

    best = max(information(each) for count in range(10) for each in combinations(np.unique(x)[:-1], count))
    found = information(learnt(fitted("logistic", "y ~ monotone(x)", {"x": x, "y": y}))["breaks"])
    assert 0.99 * best <= found <= best + 1e-12


@pytest.mark.parametrize(
    ("formula", "fields"),
    [
        ("claims ~ monotone(x)", {"exposure": "years"}),
        ("claims ~ monotone(x) + offset(log(years * 1))", {}),
        ("I(claims / years) ~ monotone(x)", {"weights": "years"}),
    ],
)
def test_rates_fall_over_bands_of_a_twentieth_of_the_exposure_however_that_is_given(formula, fields):
    rows = simulate(4000)
    rows["years"] = rows["years"] * np.exp(-rows["x"] / 4)
    found = learnt(fitted("poisson", formula, rows, **fields))
    claims, years = totals(found["breaks"], rows["x"], rows["claims"], rows["years"])
    assert found["direction"] == "down"
    assert len(claims) > 3
    assert (np.diff(claims / years) < 0).all()
    assert years.min() >= 0.05 * years.sum()


def test_a_mean_of_any_sign_has_bands_and_several_classes_have_none():
    rows = simulate(500)
    model = fitted("ols", "z ~ monotone(x)", rows | {"z": rows["x"] + rows["y"] - 5})
    assert (np.diff(predictions(model, {"x": np.linspace(-2, 2, 5)})) > 0).all()
    assert refusal("softmax", "claims ~ monotone(x)", rows).code == "invalid_formula"


def test_a_direction_is_kept_against_the_data():
    model = fitted("logistic", 'y ~ monotone(x, "down")', simulate(2000, slope=2))
    assert (terms(model), notices(model)) == (["Intercept"], ["single_level"])
    assert '"up" or "down"' in str(refusal("logistic", "y ~ monotone(x, up)", simulate(50)))


def test_a_column_that_splits_the_classes_is_split_there():
    x = np.arange(100.0)
    assert learnt(fitted("logistic", "y ~ woe(monotone(x))", {"x": x, "y": x > 29}, penalty=0.1))["breaks"] == [29]


def test_missing_values_are_a_band_and_streaming_finds_the_same_bands():
    rows = simulate(3000)
    rows["x"][::40] = np.nan
    model = fitted("logistic", "y ~ monotone(x)", rows)
    assert terms(model)[-1] == "monotone(x)[missing]"
    assert_allclose(special.expit(predicted(model, {"x": [np.nan]}).link), rows["y"][::40].mean())
    assert all(low < high for low, high in pairwise([0, *figures(model)[1:-1]]))
    assert_same_model(fitted("logistic", "y ~ monotone(x)", in_partitions(rows, 700)), model, rows)


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("logistic", "y ~ monotone(x)", {}),
        ("logistic", "y ~ woe(monotone(x))", {}),
        ("poisson", "claims ~ monotone(x)", {"exposure": "years", "covariance": "hc0"}),
    ],
)
def test_on_noise_its_p_values_are_uniform(family, formula, fields):
    models = [fitted(family, formula, simulate(600, seed, slope=0), **fields) for seed in range(60)]
    p_values = [figures(model, "p_value")[-1] for model in models if len(terms(model)) > 1]
    assert len(p_values) > 50
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert figures(fitted(family, formula, simulate(2000), **fields), "p_value")[-1] < 1e-4


def test_each_break_counts_as_a_parameter_with_or_without_woe():
    for formula in ("y ~ monotone(x)", "y ~ woe(monotone(x))"):
        model = fitted("logistic", formula, simulate(1000))
        assert model.estimate.statistics["df_model"] == 2 * len(learnt(model)["breaks"])


def test_each_fold_learns_its_own_bands():
    random = np.random.default_rng(0)
    rows = {f"x{at}": random.normal(size=600) for at in range(12)} | {"y": random.integers(2, size=600)}
    rows["x0"][0] = np.nan  # which one fold never sees
    formula = "y ~ " + " + ".join(f"monotone(x{at})" for at in range(12))
    model = fitted("logistic", formula, rows, penalty=0.001)
    sample = Sample.of(model, frame_of(rows, model.recipe.needs))
    assert evaluate(model, fitted_predictions(sample)).metrics["auc"] > 0.65
    assert abs(evaluate(model, cross_validated_predictions(sample, Folds(5, 0, 2))).metrics["auc"] - 0.5) < 0.06
    assert np.abs(figures(fitted("logistic", formula, rows, penalty="cv"))[1:]).max() < 0.1
