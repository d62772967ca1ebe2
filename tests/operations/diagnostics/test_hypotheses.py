"""Linear hypotheses, against statsmodels and against the tests of the coefficients themselves."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from tests.support import assert_same, codes, mixed_data, path_of

DATA = mixed_data().assign(firm=np.arange(300) % 25, b=lambda rows: (rows.b - 3e5) / 1e4)
HYPOTHESES = ["a = -b", "2 * (g[mid] - `g[top]`) + (Intercept) / 4 = 1 + a"]
WEIGHTS, VALUES = np.array([[0, 0, 0, 1, 1], [0.25, 2, -2, -1, 0]]), np.array([0, 1])  # statsmodels puts g first


def asked(api, model, *hypotheses):
    return api.ok(f"{path_of(model)}/hypotheses", hypotheses=list(hypotheses))


@pytest.mark.parametrize(
    ("family", "target", "fields", "theirs"),
    [
        ("ols", "amount", {}, {}),
        ("ols", "amount", {"covariance": "hc3"}, {"cov_type": "HC3", "use_t": True}),
        (
            "ols",
            "amount",
            {"covariance": "cluster", "cluster": "firm"},
            {"cov_type": "cluster", "cov_kwds": {"groups": DATA.firm}, "use_t": True},
        ),
        ("logistic", "event", {}, {"disp": False}),
    ],
)
def test_they_agree_with_statsmodels(api, family, target, fields, theirs):
    formula = f"{target} ~ a + b + g"
    found = asked(api, api.fit(family, formula, DATA, keep_data=False, **fields), *HYPOTHESES)["tests"]
    reference = (smf.ols if family == "ols" else smf.logit)(formula, DATA).fit(**theirs)
    assert [row["name"] for row in found] == [*HYPOTHESES, "joint"]
    for row, rows in zip(found, ([0], [1], [0, 1]), strict=True):
        expected = reference.wald_test((WEIGHTS[rows], VALUES[rows]), scalar=True)
        assert (row["statistic"], row["p_value"]) == pytest.approx((expected.statistic, expected.pvalue), rel=1e-6)
    assert [row["estimate"] for row in found[:2]] == pytest.approx(WEIGHTS @ reference.params - VALUES)
    assert [row["std_error"] for row in found[:2]] == pytest.approx(reference.t_test(WEIGHTS).sd)


def test_a_softmax_is_tested_across_its_classes(api):
    model = api.fit("softmax", "kind ~ a + b", DATA)
    found = asked(api, model, "bee:a = cat:a", "bee:Intercept = 1")["tests"]
    reference = smf.mnlogit("y ~ a + b", DATA.assign(y=DATA.kind.map({"ant": 0, "bee": 1, "cat": 2}))).fit(disp=False)
    weights = np.array([[0, 1, 0, 0, -1, 0], [1, 0, 0, 0, 0, 0]])
    gaps = weights @ reference.params.to_numpy().ravel("F") - [0, 1]
    covariance = weights @ reference.cov_params().to_numpy() @ weights.T
    assert found[-1]["statistic"] == pytest.approx(gaps @ np.linalg.solve(covariance, gaps), rel=1e-6)
    assert "bee:a" in api.refused(f"{path_of(model)}/hypotheses", hypotheses=["a = 0"])["detail"]


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("ols", "amount ~ a + log(w):g | firm", {"covariance": "cluster", "cluster": "firm"}),
        ("poisson", "count ~ a + b | firm", {}),
        ("ols", "amount ~ a + (1 | g)", {}),
        ("poisson", "I(5 * count) ~ a + cut(b, c(-Inf, 0, Inf))", {}),
        ("quantile", "amount ~ a + I(b^2)", {}),
        ("huber", "amount ~ a", {}),
        ("logistic", "event ~ a", {"firth": True}),
        ("softmax", "kind ~ a + b", {"covariance": "hc0", "weights": "w"}),
        ("softmax", "kind ~ a + b", {"bounds": {"b": [0, None]}}),
    ],
)
def test_a_term_alone_has_the_test_of_its_coefficient(api, family, formula, fields):
    model = api.fit(family, formula, DATA, **fields)
    rows = model["coefficients"]
    names = [f"`{row['class']}:{row['term']}`" if "class" in row else f"`{row['term']}`" for row in rows]
    for found, row in zip(asked(api, model, *names)["tests"], rows, strict=False):
        for figure in ("estimate", "std_error", "p_value"):
            assert found[figure] == (row[figure] and pytest.approx(row[figure], rel=1e-6))


@pytest.mark.parametrize(
    ("formula", "fields", "hypotheses", "code"),
    [
        ("event ~ a + b", {"select": "aic"}, ["a = 0"], "after_selection"),
        ("event ~ a + woe(g)", {}, ["woe(g) = 1"], "test_undefined"),
        ("event ~ a + b", {"bounds": {"a": [None, 0]}}, ["a = b"], "test_undefined"),
        ("event ~ a + b + w", {"covariance": "cluster", "cluster": "g"}, ["a", "b", "w"], "test_undefined"),
    ],
)
def test_what_cannot_be_tested_is_null_with_a_reason(api, formula, fields, hypotheses, code):
    answer = asked(api, api.fit("logistic", formula, DATA, **fields), *hypotheses)
    assert answer["tests"][-1]["p_value"] is None
    assert code in codes(answer)


def test_a_model_for_each_group_is_tested_in_one(api):
    path = f"{path_of(api.fit('ols', 'amount ~ a + b', DATA, by='g'))}/hypotheses"
    alone = asked(api, api.fit("ols", "amount ~ a + b", DATA[DATA.g == "mid"]), "a + Intercept = 9")
    assert_same(api.ok(path, hypotheses=["a + Intercept = 9"], group="mid")["tests"], alone["tests"])
    assert "group" in api.refused(path, hypotheses=["a"])["detail"]


def test_refusals_and_a_table(api):
    path = f"{path_of(api.fit('ols', 'amount ~ a + b + w + I(2 * a) | firm', DATA))}/hypotheses"
    for hypotheses, says in [
        (["a = b", "b = w", "0.3*w = 0.3*a"], "repeats"),
        (["a = 1", "b = 2", "a + b = 4"], "contradicts"),
        (["a = a"], "restricts no term"),
        (["a * b = 1"], "by a number"),
        (["a / 0 = 1"], "divided by 0"),
        (["a > 0"], "one equation"),
        (["a = "], "a term or a number"),
        (["(" * 99 + "a"], "too deeply"),
        (["Intercept = 0"], "no term"),
        (["I(2*a) = 0"], "no estimate"),
    ]:
        assert says in api.refused(path, hypotheses=hypotheses)["detail"]
    assert api.client.post(f"{path}?format=csv", json={"hypotheses": ["a = b", "w"]}).text.count("\n") == 4
    ridge = api.fit("ridge", "amount ~ a", DATA, penalty=1)
    assert api.refused(f"{path_of(ridge)}/hypotheses", hypotheses=["a"])["code"] == "option_not_applicable"
