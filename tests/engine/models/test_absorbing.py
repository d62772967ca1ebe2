"""A fit with absorbed effects is the fit with a column for each level, and leaves out the rows that fixest does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.effects import marginal_effects
from betaline.engine.diagnostics.findings import Diagnosis
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.term_tests import drop_one_tests
from betaline.engine.models import absorbing
from betaline.engine.models.fit import fit
from betaline.engine.models.limits import Limits
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError
from tests.engine.support import notices, take

FAMILIES = [("ols", "y"), ("poisson", "count")]


def panel(rows=900, firms=40, seed=0):
    random = np.random.default_rng(seed)
    firm, year, site = (random.integers(0, count, rows) for count in (firms, 6, 9))
    x = random.normal(size=rows) + np.sin(firm)
    z = random.normal(1000, 1, rows)
    signal = 0.3 * x - 0.1 * (z - 1000) + np.cos(firm) / 2 + year / 10
    return {
        "firm": firm,
        "year": year,
        "site": site,
        "industry": firm // 2,
        "x": x,
        "z": z,
        "size": np.sin(firm),
        "w": random.integers(1, 4, rows) * 1.0,
        "shift": random.normal(0, 0.1, rows),
        "y": signal + random.normal(size=rows),
        "count": random.poisson(np.exp(1 + signal)) * 1.0,
    }


ROWS = panel()


def both(family, target, effects="firm + year", rows=ROWS, **options):
    dummies = " + ".join(":".join(f"C({name})" for name in each.split("^")) for each in effects.split(" + "))
    method = Method.of(family, **options)
    return fit(f"{target} ~ x + z | {effects}", rows, method), fit(f"{target} ~ x + z + {dummies}", rows, method)


def sample_of(model, rows=ROWS):
    return Sample.of(model, frame_of(rows, model.recipe.needs))


@pytest.mark.parametrize(("family", "target"), FAMILIES)
@pytest.mark.parametrize("effects", ["firm", "year + firm", "year + firm + site", "firm + year^site"])
@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "offset": "shift", "covariance": "hc1"}, {"covariance": "hc3"}], ids=str
)
def test_it_is_the_fit_with_dummies(family, target, effects, options):
    absorbed, dummies = both(family, target, effects, **options)
    assert_allclose(absorbed.coefficients[0, 1:], dummies.coefficients[0, 1:3], rtol=1e-8)
    assert_allclose(absorbed.estimate.std_errors[0, 1:], dummies.estimate.std_errors[0, 1:3], rtol=1e-6)
    for name in ("deviance", "null_deviance", "df_residual", "aic", "r_squared", "adj_r_squared", "pseudo_r_squared"):
        assert_allclose(*(each.estimate.statistics.get(name, 0) for each in (absorbed, dummies)), rtol=1e-8)
    asked = PredictionOptions(interval="confidence")
    ours, theirs = (predict(each, ROWS, asked) for each in (absorbed, dummies))
    assert_allclose(ours.values, theirs.values, atol=1e-7)
    if not options:
        assert_allclose(ours.upper, theirs.upper, atol=1e-6)


@pytest.mark.parametrize(("family", "target"), FAMILIES)
def test_diagnostics_are_those_of_the_fit_with_dummies(family, target):
    samples = list(map(sample_of, both(family, target)))
    ours, theirs = map(Diagnosis.of, samples)
    for name in ("leverage", "studentized", "cooks_distance"):
        assert_allclose(getattr(ours.residuals, name), getattr(theirs.residuals, name), rtol=1e-5, atol=1e-8)
    resets = [next(test for test in each.tests if test.name == "reset") for each in (ours, theirs)]
    assert_allclose(resets[0].statistic, resets[1].statistic, rtol=1e-5)
    assert_allclose(ours.collinearity.vif[1:], 1, atol=0.01)
    assert ours.findings == []
    tests = [[(test.df, test.statistic) for test in drop_one_tests(sample)[:2]] for sample in samples]
    assert_allclose(*tests, rtol=1e-6)
    effects = [[(each.estimates[0], each.std_error) for each in marginal_effects(sample)[:2]] for sample in samples]
    assert_allclose(*effects, rtol=1e-4)


@pytest.mark.parametrize(("family", "target"), FAMILIES)
def test_the_within_r_squared_goes_by_the_effects_alone(family, target):
    full, alone = (fit(f"{target} ~ {terms} | firm + year", ROWS, Method.of(family)) for terms in ("x", "1"))
    expected = 1 - full.estimate.statistics["deviance"] / alone.estimate.statistics["deviance"]
    assert_allclose(full.estimate.statistics["within_r_squared"], expected, rtol=1e-9)
    assert Diagnosis.of(sample_of(alone)).residuals.leverage.sum() == pytest.approx(45)


@pytest.mark.parametrize(("cluster", "k"), [("industry", 2 + 1 + 5), ("site", 2 + 1 + 39 + 5)])
def test_effects_nested_in_a_cluster_are_not_counted(cluster, k):
    absorbed, dummies = both("ols", "y", covariance="cluster", cluster=cluster)
    expected = dummies.estimate.std_errors[0, 1:3] * np.sqrt((900 - 47) / (900 - k))
    assert_allclose(absorbed.estimate.std_errors[0, 1:], expected, rtol=1e-8)
    assert "covariance_undefined" not in notices(absorbed)


@pytest.mark.parametrize(("family", "target"), FAMILIES)
def test_a_term_that_the_effects_explain_is_dropped_and_named(family, target):
    rows = ROWS | {"mixed": ROWS["x"] + 1e3 * ROWS["year"]}
    model = fit(f"{target} ~ size + x + mixed + z | firm + year", rows, Method.of(family))
    assert_allclose(model.coefficients[0, [2, 4]], both(family, target)[0].coefficients[0, 1:], rtol=1e-8)
    assert np.isnan(model.estimate.coefficients[0, [1, 3]]).all()
    assert "'size', 'mixed'" in next(notice.message for notice in model.notices if notice.code == "collinear")
    assert predict(model, rows).valid.all()
    moved = predict(model, rows | {"size": rows["size"] + 0.1}, PredictionOptions(on_invalid="null"))
    assert not moved.valid.any()


def test_rows_are_left_out_until_none_is_alone_or_in_a_level_of_zeros():
    # Firm 50 is alone, which leaves year 9 with a zero, and that leaves firm 51 alone.
    extra = {"firm": [50, 51, 51, 52, 52], "year": [9, 9, 0, 1, 2], "count": [3, 0, 2, 0, 0]}
    rows = {name: np.append(values, extra.get(name, values[:5])) for name, values in ROWS.items()}
    model, expected = (fit("count ~ x | firm + year", each, Method.of("poisson")) for each in (rows, ROWS))
    assert (model.rows.used, model.rows.dropped) == (900, 5)
    assert {"singletons", "zero_levels"} <= set(notices(model))
    assert_allclose(model.estimate.std_errors, expected.estimate.std_errors, rtol=1e-9)
    assert predict(model, rows, PredictionOptions(on_invalid="null")).valid.tolist() == [True] * 900 + [False] * 5
    assert sample_of(model, rows).count == 900


def test_a_row_that_joins_unconnected_sets_has_no_prediction():
    rows = ROWS | {"year": ROWS["year"] + 10 * (ROWS["firm"] >= 20)}
    absorbed, dummies = both("ols", "y", rows=rows)
    assert_allclose(absorbed.coefficients[0, 1:], dummies.coefficients[0, 1:3], rtol=1e-9)
    assert "effects_unconnected" in notices(absorbed)
    assert absorbed.estimate.statistics["df_residual"] == 900 - 2 - (40 + 12 - 1)
    new = {"x": [0, 0], "z": [1000, 1000], "firm": [1, 1], "year": [2, 12]}
    assert predict(absorbed, new, PredictionOptions(on_invalid="null")).valid.tolist() == [True, False]


@pytest.mark.parametrize(("family", "target"), FAMILIES)
def test_a_category_of_many_levels_can_stand_beside_the_effects(family, target):
    beside = fit(f"{target} ~ x + z + C(firm) | year", ROWS, Method.of(family))
    assert_allclose(beside.estimate.std_errors[0, 1:3], both(family, target)[0].estimate.std_errors[0, 1:], rtol=1e-6)
    assert drop_one_tests(sample_of(beside))[2].df == 39


def test_an_absorbed_column_may_have_more_levels_than_a_term():
    assert fit("y ~ x | firm", ROWS, Method.of("ols"), Limits(max_levels=10)).rows.used == 900
    for formula, most in (("y ~ x + C(firm) | year", 10), ("y ~ x | firm", 1)):
        with pytest.raises(InvalidInputError, match="BETALINE_MAX_LEVELS"):
            fit(formula, ROWS, Method.of("ols"), Limits(max_levels=most))


def test_a_long_chain_of_levels_converges():
    random = np.random.default_rng(0)
    worker = np.repeat(np.arange(1500), 4)
    firm = worker // 2 + (np.arange(6000) % 4 == 0)
    x = random.normal(size=6000) + firm / 100
    rows = {"worker": worker, "firm": firm, "x": x, "y": 2 * x + np.sqrt(firm) + np.sin(worker)}
    model = fit("y ~ x | worker + firm", rows, Method.of("ols"))
    assert model.estimate.converged
    assert "effects_unconnected" not in notices(model)
    assert_allclose(predict(model, rows).values, rows["y"], atol=1e-7)


def test_intervals_of_many_levels_are_near_the_exact_ones(monkeypatch):
    asked = PredictionOptions(interval="confidence")
    exact = predict(both("ols", "y")[0], ROWS, asked)
    monkeypatch.setattr(absorbing, "_MOST_STORED_CELLS", 0)
    rough = predict(both("ols", "y")[0], ROWS, asked)
    assert_allclose(rough.upper - rough.lower, exact.upper - exact.lower, rtol=0.1)


def test_a_term_that_separates_is_flagged():
    rows = ROWS | {"flag": (ROWS["count"] == 0) * (ROWS["x"] > 0) * 1.0}
    model = fit("count ~ x + flag | firm + year", rows, Method.of("poisson"))
    rest = fit("count ~ x | firm + year", take(rows, rows["flag"] == 0), Method.of("poisson"))
    assert "separation" in notices(model)
    flagged = ["separation" in notices(predict(model, take(rows, rows["flag"] == value))) for value in (0, 1)]
    assert flagged == [False, True]
    assert_allclose(model.coefficients[0, 1], rest.coefficients[0, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "method", "code"),
    [
        ("y ~ x | firm", Method.of("huber"), "invalid_formula"),
        ("count ~ x | firm", Method.of("poisson", penalty=0.1), "option_not_applicable"),
        ("y ~ x | firm", Method.of("ols", select="aic"), "option_not_applicable"),
        ("y ~ x | z", Method.of("ols"), "no_rows"),
    ],
)
def test_what_cannot_be_absorbed_is_refused(formula, method, code):
    with pytest.raises(InvalidInputError) as refused:
        fit(formula, ROWS, method)
    assert refused.value.code == code
