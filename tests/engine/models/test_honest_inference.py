"""Errors and tests that hold under sampling weights, overdispersion, weights of evidence and dependent columns."""

import numpy as np
import pandas as pd
import pytest
import scipy
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.effects import marginal_effects
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.term_tests import drop_one_tests
from betaline.errors import InvalidInputError
from tests.engine.support import figures, fitted, predicted, refusal, undefined_terms


def rows_of(seed=0, count=400, levels=8):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    rows = {"x": x, "z": rng.normal(size=count), "w": rng.uniform(0.2, 3, count)}
    for name, size in {"g": levels, "h": 3, "firm": 40}.items():
        rows[name] = np.char.add(name, rng.integers(size, size=count).astype(str)).astype(object)
    rows["event"] = 1.0 * (rng.random(count) < scipy.special.expit(x - 1))
    rows["kind"] = np.digitize(x + rng.logistic(size=count), [-1, 1]).astype(str).astype(object)
    rows["count"] = 1.0 * rng.negative_binomial(2, 2 / (2 + np.exp(1.5 + x / 3)))
    rows["y"] = x + rng.normal(size=count) * np.exp(x / 2)
    return rows


def sample_of(model, rows):
    return Sample.of(model, frame_of(rows, model.recipe.needs))


def term_tests(model, rows):
    return {test.term: test for test in drop_one_tests(sample_of(model, rows))}


def codes(result):
    return [notice.code for notice in result.notices]


ROWS = rows_of()


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("logistic", "event ~ x + woe(g)", {}),
        ("logistic", "event ~ x + z + woe(g)", {"select": "bic"}),
        ("softmax", "kind ~ x + h", {}),
        ("poisson", "count ~ x + h", {}),
        ("negative_binomial", "count ~ x + h", {}),
        ("ols", "y ~ x + h", {}),
        ("gamma", "exp(y) ~ x", {}),
        ("qda", "kind ~ x + z", {}),
    ],
)
def test_the_scale_of_sampling_weights_changes_nothing(family, formula, fields):
    tables = [ROWS | {"w": ROWS["w"] * scale} for scale in (1, 1000)]
    first, second = (fitted(family, formula, rows, weights="w", weights_kind="sampling", **fields) for rows in tables)
    for key in ("estimate", "std_error", "p_value"):
        assert_allclose(figures(first, key), figures(second, key), rtol=1e-6, atol=1e-12)
    assert dict(first.estimate.statistics) == pytest.approx(dict(second.estimate.statistics), nan_ok=True)
    if first.classes is None:
        ends = [predicted(*each, interval="prediction").upper for each in zip((first, second), tables, strict=True)]
        assert_allclose(*ends, rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "formula", "weights", "fields", "kind"),
    [
        ("logistic", "event ~ x", ROWS["w"], {}, "sampling"),
        ("logistic", "event ~ x", 20 - 19 * ROWS["event"], {}, "sampling"),
        ("logistic", "I(y > 0) ~ x", 1.0 + (ROWS["y"] > 0), {}, "sampling"),
        ("softmax", "kind ~ x", 1.0 + (ROWS["kind"] == "1"), {}, "sampling"),
        ("poisson", "count ~ x", np.full(400, 1000.0), {}, "sampling"),
        ("negative_binomial", "count ~ x", ROWS["w"], {}, "sampling"),
        ("logistic", "event ~ x", np.ones(400), {}, "counts"),
        ("logistic", "event ~ x", np.ceil(ROWS["w"]), {}, "counts"),
        ("logistic", "event ~ x", ROWS["w"], {"dispersion": "fixed"}, "counts"),
        ("logistic", "event ~ x", ROWS["w"], {"weights_kind": "counts"}, "counts"),
        ("logistic", "event ~ x", ROWS["w"], {"penalty": 0.1}, "counts"),
        ("logistic", "event ~ x", ROWS["w"], {"firth": True}, "counts"),
        ("logistic", "I(event / 2) ~ x", np.full(400, 2.0), {}, "counts"),
        ("poisson", "I(count / w) ~ x", ROWS["w"], {}, "counts"),
        ("ols", "y ~ x", ROWS["w"], {}, "counts"),
    ],
)
def test_which_weights_are_sampling_weights_by_default(family, formula, weights, fields, kind):
    recipe = fitted(family, formula, ROWS | {"v": weights}, weights="v", **fields).recipe
    assert recipe.has_sampling_weights == (kind == "sampling")
    assert recipe.covariance.name == ("hc0" if kind == "sampling" else "classical")


def test_a_named_covariance_holds_under_sampling_weights_and_those_need_a_column():
    model = fitted("logistic", "event ~ x", ROWS | {"w": np.full(400, 1000.0)}, weights="w", covariance="classical")
    assert_allclose(figures(model, "std_error"), figures(fitted("logistic", "event ~ x", ROWS), "std_error"))
    assert refusal("logistic", "event ~ x", ROWS, weights_kind="sampling").code == "option_not_applicable"


def test_an_overdispersed_poisson_has_the_spread_of_a_quasi_poisson_and_its_own_likelihood():
    usual, fixed, quasi = (
        fitted("poisson", "count ~ x + h", ROWS, dispersion=each) for each in (None, "fixed", "estimated")
    )
    for key in ("std_error", "p_value", "ci_low"):
        assert_allclose(figures(usual, key), figures(quasi, key), rtol=1e-9)
    assert figures(fixed, "std_error")[1] < 0.7 * figures(usual, "std_error")[1]
    assert usual.estimate.statistics["aic"] == fixed.estimate.statistics["aic"]
    assert "overdispersion" in codes(usual)
    ours, theirs = (predicted(model, ROWS, interval="prediction", counts=[0, 9]) for model in (usual, quasi))
    assert_allclose(ours.upper, theirs.upper)
    assert_allclose(ours.count_probabilities, theirs.count_probabilities)
    assert term_tests(usual, ROWS)["h"].p_value == pytest.approx(term_tests(quasi, ROWS)["h"].p_value)


def test_under_a_sandwich_only_the_spread_of_new_counts_is_widened():
    usual, fixed, quasi = (
        fitted("poisson", "count ~ x", ROWS, covariance="hc0", dispersion=each) for each in (None, "fixed", "estimated")
    )
    assert_allclose(figures(usual, "p_value"), figures(fixed, "p_value"))
    assert_allclose(*(predicted(model, ROWS, interval="prediction").upper for model in (usual, quasi)))


def test_a_weight_of_evidence_has_a_score_test_and_the_degrees_of_freedom_of_its_levels():
    model = fitted("logistic", "event ~ x + woe(g)", ROWS)
    table = pd.DataFrame(ROWS)
    p = smf.logit("event ~ x", table).fit(disp=0).predict()
    by_level = pd.DataFrame({"miss": table.event - p, "variance": p * (1 - p)}).groupby(table.g).sum()
    expected = scipy.stats.chi2.sf((by_level.miss**2 / by_level.variance).sum(), 7)
    test = term_tests(model, ROWS)["woe(g)"]
    assert (test.test, test.df) == ("score", 7)
    assert_allclose([figures(model, "p_value")[2], test.p_value], expected, rtol=1e-7)
    assert undefined_terms(model, "ci_low") == ["woe(g)"]
    assert model.estimate.statistics["aic"] == pytest.approx(model.estimate.statistics["deviance"] + 2 * 9)
    assert [each.term for each in marginal_effects(sample_of(model, ROWS)) if each.std_error > 0] == ["x"]


@pytest.mark.parametrize("fields", [{"covariance": "hc0"}, {"covariance": "cluster", "cluster": "firm"}])
def test_the_robust_score_test_is_booses(fields):
    table = pd.DataFrame(ROWS)
    p = smf.logit("event ~ x", table).fit(disp=0).predict()
    x = sm.add_constant(ROWS["x"])
    levels = pd.get_dummies(table.h, drop_first=True).to_numpy(float)
    scores = pd.DataFrame(sm.WLS(levels, x, weights=p * (1 - p)).fit().resid * (ROWS["event"] - p)[:, None])
    if "cluster" in fields:
        scores = scores.groupby(table.firm).sum()
    total = scores.sum().to_numpy()
    expected = total @ np.linalg.solve(scores.T @ scores, total) * (39 / 40 if "cluster" in fields else 1)
    assert figures(fitted("logistic", "event ~ x + woe(h)", ROWS, **fields), "statistic")[2] == pytest.approx(expected)


@pytest.mark.parametrize("weights", [None, "v", "u"])
def test_noise_in_many_thin_levels_is_neither_significant_nor_selected(weights):
    tables = [rows_of(seed, levels=60) for seed in range(30)]
    tables = [rows | {"v": 20 - 19 * rows["event"], "u": np.exp(rows["z"])} for rows in tables]
    models = [fitted("logistic", "event ~ x + woe(g)", rows, weights=weights) for rows in tables]
    assert sum(figures(model, "p_value")[2] < 0.05 for model in models) <= 4
    chosen = fitted("logistic", "event ~ x + woe(g)", tables[0], weights=weights, select="bic")
    assert "woe(g)" not in chosen.encoding.names


def test_the_robust_score_test_finds_an_effect_in_thin_levels():
    rows = rows_of(count=1200, levels=150)
    is_risky = np.array([int(name[1:]) % 3 == 0 for name in rows["g"]])
    rows["event"] = np.maximum(rows["event"], is_risky & (rows["z"] > 0))
    assert figures(fitted("logistic", "event ~ x + woe(g)", rows, weights="w"), "p_value")[2] < 1e-3


@pytest.mark.parametrize("family", ["ols", "huber", "lad", "poisson"])
def test_a_category_is_kept_whole_beside_the_terms_that_it_explains(family):
    number = np.array([int(name[1:]) for name in ROWS["g"]])
    rows = ROWS | {"size": number**2.0, "region": np.where(number < 4, "east", "west").astype(object)}
    model = fitted(family, "count ~ size + region + x + g", rows)
    assert undefined_terms(model, "estimate") == ["size", "region[west]"]
    message = next(notice.message for notice in model.notices if notice.code == "collinear")
    assert "'size', 'region[west]' (explained by 'g')" in message
    changed = rows | {"size": rows["size"] + (np.arange(400) == 5)}
    assert np.flatnonzero(~predicted(model, changed, on_invalid="null").valid).tolist() == [5]
    for use in (predicted, sample_of):
        with pytest.raises(InvalidInputError) as raised:
            use(model, changed)
        assert raised.value.code == "not_estimable"


def test_main_effects_are_tested_without_their_interactions():
    expected = sm.stats.anova_lm(smf.ols("y ~ x * h + g", pd.DataFrame(ROWS)).fit(), typ=2)["PR(>F)"]
    tests = term_tests(fitted("ols", "y ~ x * h + g", ROWS), ROWS)
    assert_allclose([test.p_value for test in tests.values()], expected[list(tests)], rtol=1e-7)


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("ols", "y ~ x * h", {"covariance": "hc3"}),
        ("logistic", "event ~ x * h", {}),
        ("softmax", "kind ~ x * h", {"covariance": "cluster", "cluster": "firm"}),
    ],
)
def test_no_test_depends_on_the_reference_level(family, formula, fields):
    tables = [ROWS, ROWS | {"h": np.where(ROWS["h"] == "h0", "last", ROWS["h"])}]
    first, second = (term_tests(fitted(family, formula, rows, **fields), rows) for rows in tables)
    assert_allclose(*([test.statistic for test in tests.values()] for tests in (first, second)), rtol=1e-6)
    assert all(test.test.startswith("robust") == bool(fields) for test in first.values())


def test_a_clustered_softmax_has_clustered_tests():
    model = fitted("softmax", "kind ~ x + z", ROWS, covariance="cluster", cluster="firm")
    x = np.column_stack([np.ones(400), ROWS["x"], ROWS["z"]])
    reference = sm.MNLogit(ROWS["kind"].astype(int), x).fit(disp=0)
    estimates = reference.params.ravel(order="F")
    totals = pd.DataFrame(reference.model.score_obs(estimates)).groupby(ROWS["firm"]).sum().to_numpy()
    bread = np.linalg.inv(reference.model.hessian(estimates))
    covariance = (bread @ totals.T @ totals @ bread * 40 / 39)[2::3, 2::3]
    expected = estimates[2::3] @ np.linalg.solve(covariance, estimates[2::3])
    assert term_tests(model, ROWS)["z"].statistic == pytest.approx(expected, rel=1e-5)


def test_f_uses_the_models_covariance():
    expected = smf.ols("y ~ x + h", pd.DataFrame(ROWS)).fit(cov_type="HC1", use_t=True)
    statistics = fitted("ols", "y ~ x + h", ROWS, covariance="hc1").estimate.statistics
    assert_allclose([statistics["f_statistic"], statistics["f_p_value"]], [expected.fvalue, expected.f_pvalue])


@pytest.mark.parametrize("covariance", ["hc0", "hc3", "hac", "cluster"])
@pytest.mark.parametrize(("family", "target"), [("ols", "y"), ("poisson", "I(count + 1)")])
def test_what_rests_on_a_lone_row_has_no_robust_error(family, target, covariance):
    rows = ROWS | {"day": 1.0 * (np.arange(400) == 7)}
    fields = {"covariance": covariance, "cluster": "firm" if covariance == "cluster" else None}
    model = fitted(family, f"{target} ~ x + day", rows, **fields)
    assert undefined_terms(model, "std_error") == ["day"]
    assert "covariance_undefined" in codes(model)
    assert [name for name, test in term_tests(model, rows).items() if np.isnan(test.p_value)] == ["day"]
    assert np.flatnonzero(np.isnan(predicted(model, rows, interval="prediction").upper)).tolist() == [7]


@pytest.mark.parametrize("seed", range(8))
def test_a_lone_row_is_found_among_many_large_counts(seed):
    rows = rows_of(seed, count=9000) | {"day": 1.0 * (np.arange(9000) == 7)}
    model = fitted("poisson", "I(40 * count + 1) ~ x + day", rows, weights="w")
    assert undefined_terms(model, "std_error") == ["day"]
