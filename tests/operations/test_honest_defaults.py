"""On simulated rows, default intervals cover, tests hold their level, and cross-validation foretells fresh rows.

Each bound is the nominal rate, give or take three standard errors of the simulation.
"""

import numpy as np
import pandas as pd
import pytest
import scipy

from betaline.engine.families import families
from betaline.engine.models.coefficients import coefficient_table
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from tests.engine.support import take
from tests.support import path_of

REPEATS = 100
SLOPE = 0.4
OPTIONS = {"pcr": {"components": 2}, "mlp": {"hidden_units": 2, "penalty": 0.05}}
LOG_LINK = ("poisson", "negative_binomial", "gamma", "tweedie")
WITH_COVARIANCES = [name for name, family in families().items() if "covariance" in family.accepts]
WITH_ERRORS = [*WITH_COVARIANCES, "huber", "lad", "quantile"]


def target(family, signal, random):
    """A target whose slope on the signal is 1 under the family's link. Counts are overdispersed, as real ones are."""
    rows = len(signal)
    if family in ("poisson", "negative_binomial"):
        return random.poisson(np.exp(2 + signal) * random.gamma(8, 1 / 8, rows) ** (family != "poisson") / 4) * 4
    if family == "gamma":
        return np.exp(signal) * random.gamma(4, 1 / 4, rows)
    if family == "tweedie":
        root = np.exp(signal / 2)
        return random.gamma(random.poisson(2 * root), root / 2)
    if families()[family].target in ("classes", "classes_or_shares"):
        return (signal + random.logistic(size=rows) > 0).astype(int)
    return signal + random.normal(size=rows)


def assert_rate(events, nominal):
    assert abs(np.mean(events) - nominal) <= 3 * np.sqrt(nominal * (1 - nominal) / np.size(events))


def assert_honest(formula, tables, method, truth):
    """The last two terms are one whose coefficient is `truth`, and noise."""
    found = [coefficient_table(fit(formula, table, method).estimate, 0.95) for table in tables]
    assert_rate([each.ci_low[0, -2] <= truth <= each.ci_high[0, -2] for each in found], 0.95)
    assert_rate([each.p_value[0, -1] < 0.05 for each in found], 0.05)


def simulated(rows_of):
    return (rows_of(np.random.default_rng(seed)) for seed in range(REPEATS))


@pytest.mark.parametrize("family", WITH_ERRORS)
def test_inference_beside_a_column_of_noise(family):
    def rows_of(random):
        x, noise = random.normal(size=(2, 500))
        return {"y": target(family, SLOPE * x, random), "x": x, "noise": noise}

    assert_honest("y ~ x + noise", simulated(rows_of), Method.of(family), SLOPE)


@pytest.mark.parametrize("family", WITH_COVARIANCES)
def test_inference_on_rows_that_repeat_within_groups(family):
    def rows_of(random):
        x, noise = random.normal(size=(2, 200))
        people = {"y": target(family, SLOPE * x, random), "x": x, "noise": noise, "id": np.arange(200)}
        return {name: np.repeat(values, 4) for name, values in people.items()}

    assert_honest("y ~ x + noise", simulated(rows_of), Method.of(family, covariance="cluster", cluster="id"), SLOPE)


@pytest.mark.parametrize("family", ["logistic", "softmax"])
def test_inference_under_class_weights(family):
    def rows_of(random):
        x, noise = random.normal(size=(2, 800))
        y = target(family, SLOPE * x - 1.5, random)
        return {"y": y, "x": x, "noise": noise, "w": np.where(y, 5000, 1000)}

    assert_honest("y ~ x + noise", simulated(rows_of), Method.of(family, weights="w"), SLOPE)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_inference_under_survey_weights(family):
    def rows_of(random):
        x, noise = random.normal(size=(2, 800))
        return {"y": target(family, SLOPE * x, random), "x": x, "noise": noise, "w": random.uniform(100, 900, 800)}

    assert_honest("y ~ x + noise", simulated(rows_of), Method.of(family, weights="w"), SLOPE)


def test_inference_on_lags_in_a_shuffled_panel():
    def rows_of(random):
        x, noise = random.normal(size=(2, 20, 16))
        y = SLOPE * np.roll(x, 1, axis=1) + random.normal(size=x.shape)
        firm, year = np.indices(x.shape)
        order = random.permutation(x.size)
        columns = {"y": y, "x": x, "noise": noise, "firm": firm, "year": 2000 + year}
        return {name: values.ravel()[order] for name, values in columns.items()}

    assert_honest("y ~ lag(x, 1) + noise", simulated(rows_of), Method.of("ols", time="year", panel=["firm"]), SLOPE)


def in_groups(family, random, groups, rows):
    """`noise` differs only between the groups, which have effects of their own. The counts are not overdispersed."""
    g, x = random.integers(0, groups, rows), random.normal(size=rows)
    signal = SLOPE * x + random.normal(0, 0.6, groups)[g]
    y = random.poisson(np.exp(2 + signal)) if family == "poisson" else target(family, signal, random)
    return {"y": y, "x": x, "noise": random.normal(size=groups)[g], "g": g}


@pytest.mark.parametrize("family", ["ols", "logistic", "poisson", "gamma"])
def test_inference_under_credibility_for_few_groups(family):
    tables = simulated(lambda random: in_groups(family, random, 8, 320))
    assert_honest("y ~ x + noise + (1 | g)", tables, Method.of(family), SLOPE)


@pytest.mark.parametrize("family", ["ols", "poisson", "gamma"])
@pytest.mark.parametrize("shift", [0, 1000], ids=["seen", "unseen"])
def test_prediction_intervals_under_credibility(family, shift):
    """Rows of one fit share its errors, so the error of the rate comes from its spread over the fits."""
    rates = []
    for seed in range(30):
        rows = pd.DataFrame(in_groups(family, np.random.default_rng(seed), 100, 800))
        later = rows[rows.g >= 50].assign(g=lambda table: table.g + shift) if shift else rows[1::2]
        model = fit("y ~ x + (1 | g)", dict(rows[rows.g < 50] if shift else rows[::2]), Method.of(family))
        found = predict(model, dict(later), PredictionOptions(interval="prediction"))
        rates.append(np.mean((found.lower <= later.y) & (later.y <= found.upper)))
    # Counts come in steps, and a skewed mixture is matched only in its moments, so those intervals are a little wide.
    excess = 0.02 * (family != "ols")
    assert -3 * scipy.stats.sem(rates) <= np.mean(rates) - 0.95 <= 3 * scipy.stats.sem(rates) + excess


def firms_over_years(family, random, firms=60, years=6):
    """Each firm's effect goes with its x, so a fit without the effects would be biased."""
    firm, year = np.indices((firms, years)).reshape(2, -1)
    effects = random.normal(0, 0.4, firms)[firm] + year / 10
    x, noise = random.normal(size=(2, len(firm))) + effects
    return {"y": target(family, SLOPE * x + effects, random), "x": x, "noise": noise, "firm": firm, "year": year}


@pytest.mark.parametrize("options", [{}, {"covariance": "hc1"}, {"covariance": "cluster", "cluster": "firm"}], ids=str)
@pytest.mark.parametrize("family", [name for name, family in families().items() if family.absorbs])
def test_inference_beside_absorbed_effects(family, options):
    tables = simulated(lambda random: firms_over_years(family, random))
    assert_honest("y ~ x + noise | firm + year", tables, Method.of(family, **options), SLOPE)


def test_prediction_intervals_allow_for_the_error_of_absorbed_effects():
    rows = firms_over_years("ols", np.random.default_rng(0), firms=2000, years=4)
    is_new = rows["year"] == rows["firm"] % 4
    model = fit("y ~ x | firm + year", take(rows, ~is_new), Method.of("ols"))
    found = predict(model, take(rows, is_new), PredictionOptions(interval="prediction"))
    assert_rate((found.lower <= rows["y"][is_new]) & (rows["y"][is_new] <= found.upper), 0.95)


def test_the_weight_of_evidence_of_noise_is_seldom_significant():
    def rows_of(random):
        x = random.normal(size=600)
        return {"y": target("logistic", x, random), "x": x, "zip": random.integers(0, 60, 600).astype(str)}

    models = [fit("y ~ x + woe(zip)", table, Method.of("logistic")) for table in simulated(rows_of)]
    assert_rate([coefficient_table(model.estimate, 0.95).p_value[0, -1] < 0.05 for model in models], 0.05)


def people(family, seed, count, visits=5):
    """Each person's visits are nearly alike, so a model that has seen one of them knows the rest."""
    random = np.random.default_rng(seed)
    traits = pd.DataFrame(random.normal(size=(count, 12))).add_prefix("x")
    traits["y"] = target(family, SLOPE * traits.x0.to_numpy(), random)
    return traits.assign(id=np.arange(count) + seed * 10_000).loc[np.repeat(np.arange(count), visits)]


def loss_of(evaluation):
    metrics = evaluation["metrics"]
    # An error rate jumps with each row that crosses the threshold, so it serves only where nothing else does.
    return next(metrics[name] for name in ("brier", "mae", "error_rate") if metrics.get(name) is not None)


@pytest.mark.parametrize("family", families())
def test_cross_validation_of_groups_is_harsher_than_folds_that_split_them(api, family):
    """Folds that split a person would score rows that the fit had seen, and flatter it as the training rows do."""
    count = 20 if family == "perceptron" else 40  # few enough to separate, so that it stops early
    table = people(family, 1, count, 4).assign(y=people(family, 2, count, 4).y.to_numpy())  # only memory predicts y
    if family == "tls":  # it is erratic unless the terms vary far more than the target's error
        table["y"] /= 10
    penalty = {"penalty": 0.01} if family in ("ridge", "lasso", "elastic_net") else {}
    options = OPTIONS.get(family, {}) | penalty
    grouped, split = (
        loss_of(api.get(f"{path_of(api.fit(family, 'y ~ .', rows, **fields, **options))}/evaluation", folds=4))
        for rows, fields in ((table, {"panel": ["id"]}), (table.drop(columns="id"), {}))
    )
    assert grouped > split


@pytest.mark.parametrize("family", ["ols", "ridge", "logistic", "poisson", "gamma"])
def test_cross_validation_of_groups_matches_fresh_groups(api, family):
    found = []
    for seed in range(1, 6):
        model = api.fit(family, "y ~ .", people(family, seed, 100).to_parquet(index=False), panel=["id"])
        fresh = api.ok(f"{path_of(model)}/evaluation", data=people(family, seed + 50, 1000, 1).to_parquet(index=False))
        found.append(loss_of(api.get(f"{path_of(model)}/evaluation", folds=8)) - loss_of(fresh))
    assert abs(np.mean(found)) <= 3 * scipy.stats.sem(found)


def test_cross_validation_in_time_does_not_trust_a_spurious_trend(api):
    random = np.random.default_rng(0)
    walks = pd.DataFrame(random.normal(size=(400, 9)).cumsum(axis=0)).add_prefix("x").rename(columns={"x8": "y"})
    dated = walks.assign(day=pd.date_range("2020-01-01", periods=400)).sample(frac=1, random_state=0)
    path = path_of(api.fit("ols", "y ~ .", dated.to_parquet(index=False), time="day"))
    training, held_out = (api.get(f"{path}/evaluation", **query)["metrics"]["rmse"] for query in ({}, {"folds": 5}))
    assert held_out > 2 * training


@pytest.mark.parametrize("family", ["ols", "logistic"])
def test_a_comparison_of_equally_good_models_on_groups_holds_its_level(api, family):
    def table(seed, count):
        random = np.random.default_rng(seed)
        a, b = random.normal(size=(2, count))
        each = pd.DataFrame({"y": target(family, (a + b) / 2, random), "a": a, "b": b, "id": np.arange(count)})
        return each.loc[np.repeat(each.index, 6)]

    training = table(0, 300)
    mirrored = pd.concat([training, training.rename(columns={"a": "b", "b": "a"})])
    names = [api.fit(family, f"y ~ {x}", mirrored, covariance="cluster", cluster="id")["name"] for x in "ab"]
    answers = [api.ok("/v1/comparisons", models=names, data=table(seed, 60)) for seed in range(1, 51)]
    for tests in zip(*(answer["differences"] for answer in answers), strict=True):
        assert_rate([test["p_value"] < 0.05 for test in tests], 0.05)
