"""Clustered errors, against statsmodels and the formula written out."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.models.fit import fit
from betaline.engine.models.limits import Limits
from betaline.engine.models.predict import PredictionOptions, predict
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError, TooLargeError


def panel(rows=600, firms=40, years=25, seed=0):
    random = np.random.default_rng(seed)
    firm = random.integers(firms, size=rows)
    year = random.integers(years, size=rows)
    x = 3 + random.normal(size=rows) + random.normal(size=firms)[firm] + random.normal(size=years)[year]
    y = 0.3 * x + random.normal(size=rows) + random.normal(size=firms)[firm] + random.normal(size=years)[year]
    return {"y": y, "x": x, "firm": firm, "year": year}


def clustered(family="ols", cluster="firm", **options):
    return Method.of(family, covariance="cluster", cluster=cluster, **options)


def codes(model):
    return [notice.code for notice in model.notices]


def two_way_covariance(design, rows):
    groups = np.c_[rows["firm"], rows["year"]]
    return sm.OLS(rows["y"], design).fit(cov_type="cluster", cov_kwds={"groups": groups}).cov_params()


def test_weighted_least_squares_and_its_intervals_equal_statsmodels():
    rows = panel() | {"w": np.arange(600) % 5 + 1.0}
    reference = sm.WLS(rows["y"], sm.add_constant(rows["x"]), rows["w"])
    expected = reference.fit(cov_type="cluster", cov_kwds={"groups": rows["firm"]}, use_t=True)

    model = fit("y ~ . - year", rows, clustered(weights="w"))
    found = predict(model, {"x": [0]}, PredictionOptions(interval="confidence"))

    assert model.encoding.names == ["Intercept", "x"]
    assert_allclose(model.estimate.std_errors[0], expected.bse)
    assert_allclose([found.lower[0], found.upper[0]], expected.conf_int()[0])
    assert not model.notices


@pytest.mark.parametrize("size", [{}, {"rows": 70_000, "firms": 9000, "years": 30}])
def test_two_columns_equal_statsmodels(size):
    rows = panel(**size)
    estimate = fit("y ~ x", rows, clustered(cluster=["firm", "year"])).estimate
    assert_allclose(estimate.std_errors[0] ** 2, two_way_covariance(sm.add_constant(rows["x"]), rows).diagonal())
    assert estimate.degrees_of_freedom == size.get("years", 25) - 1


@pytest.mark.parametrize(
    ("method", "family", "target"),
    [
        ({"family": "poisson"}, sm.families.Poisson(), lambda y: np.floor(np.exp(y / 2))),
        ({"family": "gamma"}, sm.families.Gamma(sm.families.links.Log()), np.exp),
        ({"family": "logistic", "link": "probit"}, sm.families.Binomial(sm.families.links.Probit()), lambda y: y > 1),
    ],
)
def test_a_glm_takes_the_expected_information_and_only_the_factor_for_clusters(method, family, target):
    rows = panel()
    rows["y"] = target(rows["y"]).astype(float)
    reference = sm.GLM(rows["y"], sm.add_constant(rows["x"]), family)
    coefficients = reference.fit(tol=1e-13, tol_criterion="params").params
    bread = np.linalg.inv(reference.hessian(coefficients, scale=1, observed=False))
    scores = reference.score_obs(coefficients, scale=1)
    sums = np.array([scores[rows["firm"] == firm].sum(axis=0) for firm in range(40)])

    estimate = fit("y ~ x", rows, clustered(**method)).estimate

    assert_allclose(estimate.std_errors[0] ** 2, (bread @ sums.T @ sums @ bread).diagonal() * 40 / 39, rtol=1e-6)
    assert estimate.degrees_of_freedom == (39 if method["family"] == "gamma" else np.inf)


def test_clusters_of_one_row_give_whites_errors_for_several_classes_and_many_levels():
    rows = panel(3000) | {"row": np.arange(3000)}
    rows["y"] = np.random.default_rng(0).integers(3, size=3000)
    each = fit("y ~ x + C(firm)", rows, clustered("softmax", "row")).estimate
    white = fit("y ~ x + C(firm)", rows, Method.of("softmax", covariance="hc0")).estimate
    assert_allclose(each.std_errors, white.std_errors * np.sqrt(3000 / 2999))


def test_a_cluster_is_one_across_partitions_however_they_code_and_spell_it():
    class Stretch:
        def __init__(self, start, spell):
            self.first_row = start + 1
            self.rows = 200
            part = {name: values[start : start + 200] for name, values in rows.items()}
            labels = {name: Categorical.of(map(spell, part[name].tolist())) for name in ("firm", "year")}
            self.frame = Frame(200, {"x": part["x"], "y": part["y"]}, labels)

    rows = panel()
    stretches = [Stretch(0, int), Stretch(200, str), Stretch(400, float)]
    method = clustered(cluster=["firm", "year"])
    streamed = fit("y ~ x", Dataset(stretches, lambda _, stretch: stretch.frame), method)
    assert_allclose(streamed.estimate.std_errors, fit("y ~ x", rows, method).estimate.std_errors)


def test_a_covariance_that_is_not_positive_definite_is_repaired():
    rows = panel(200, firms=20, years=5)
    design = np.c_[np.ones(200), rows["x"], np.eye(5)[rows["year"], 1:]]
    eigenvalues, directions = np.linalg.eigh(two_way_covariance(design, rows))
    assert eigenvalues[0] < 0

    model = fit("y ~ x + C(year)", rows, clustered(cluster=["firm", "year"]))

    assert codes(model) == ["few_clusters", "covariance_repaired"]
    assert_allclose(model.estimate.std_errors[0] ** 2, directions**2 @ np.maximum(eigenvalues, 0))


def test_a_repair_keeps_the_digits_of_a_column_in_large_units():
    rows = panel(200, firms=20, years=5)

    def errors(unit):
        model = fit("y ~ x + C(year)", rows | {"x": rows["x"] * unit}, clustered(cluster=["firm", "year"]))
        return model.estimate.std_errors[0, 1] * unit

    assert_allclose(errors(1e12), errors(1e4), rtol=1e-5)


@pytest.mark.parametrize(("formula", "cluster"), [("y ~ 1", ["f", "t"]), ("y ~ C(f)", "f")])
def test_a_variance_that_is_not_positive_gives_no_error(formula, cluster):
    rows = {"y": [1.1, -0.7, -0.9, 1.3], "f": [1, 1, 2, 2], "t": [1, 2, 1, 2]}
    model = fit(formula, rows, clustered(cluster=cluster))
    assert np.isnan(model.estimate.std_errors).all()
    assert model.estimate.factor is None
    assert "covariance_undefined" in codes(model)


def test_a_missing_cluster_is_named_by_row_and_column():
    with pytest.raises(InvalidInputError) as raised:
        fit("y ~ 1", {"y": [1, 2, 4, 3], "firm": ["a", "b", None, "a"]}, clustered())
    assert [(fault.row, fault.column) for fault in raised.value.faults] == [(3, "firm")]


def test_a_single_cluster_among_the_rows_used_is_refused():
    with pytest.raises(InvalidInputError, match=r"firm.*two or more clusters"):
        fit("y ~ 1", {"y": [1, 2, 4, None], "firm": ["a", "a", "a", "b"]}, clustered())


@pytest.mark.parametrize("cluster", [None, [], ["a", "a"], ["a", "b", "c"]])
def test_it_takes_one_column_or_two(cluster):
    with pytest.raises(InvalidInputError, match="one column, or two"):
        clustered(cluster=cluster)


@pytest.mark.parametrize("mean", [3, 1e9])
def test_columns_that_lie_as_one_matrix_give_the_same_errors(mean):
    rows = panel(70_000, firms=900)
    matrix = np.stack([rows["x"] + mean, rows["year"] * 1.0])
    labels = {"firm": Categorical(rows["firm"].astype(np.int32), list(range(1000)))}
    frame = Frame(70_000, {"y": rows["y"], "a": matrix[0], "b": matrix[1]}, labels)
    in_place = fit("y ~ a + b", frame, clustered()).estimate
    built = fit("y ~ I(a + 0) + b", frame, clustered()).estimate
    assert_allclose(in_place.std_errors, built.std_errors, rtol=1e-9)
    assert in_place.statistics["clusters"] == 900


def test_the_memory_limit_counts_the_sums_of_clusters():
    random = np.random.default_rng(0)
    rows = {f"x{column}": random.normal(size=40_000) for column in range(20)} | {"y": random.normal(size=40_000)}
    limits = Limits(max_memory_bytes=25 * 2**20)
    few = fit("y ~ .", rows | {"firm": np.arange(40_000) % 100}, clustered(), limits)
    assert few.estimate.statistics["clusters"] == 100
    with pytest.raises(TooLargeError, match="MAX_MEMORY_BYTES"):
        fit("y ~ .", rows | {"firm": np.arange(40_000)}, clustered(), limits)
