import copy

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.support import codes, new_name, path_of, problem_of

IMPORT = "/v1/models/import"


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event"), ("poisson", "count")])
def test_a_coefficient_table_can_be_pasted_back(api, data, family, target):
    fitted = api.fit(family, f"{target} ~ poly(a, 2) + log(w) * g", data)
    coefficients = {row["term"]: row["estimate"] for row in fitted["coefficients"]}
    given = api.ok(
        IMPORT, name=new_name(), family=family, coefficients=coefficients, levels={"g": ["low", "mid", "top"]}
    )
    key = "probabilities" if fitted["classes"] else "predictions"
    assert_allclose(api.predict(given, data)[key], api.predict(fitted, data)[key])


def test_softmax_coefficients_by_class(api):
    by_class = {"b": {"Intercept": 1, "my x": 2}, "a": {}, "c": {"my x": -1}}
    model = api.ok(IMPORT, name=new_name(), family="softmax", coefficients=by_class)
    scores = np.exp([0, 2, -0.5])
    assert_allclose(api.predict(model, {"my x": [0.5]})["probabilities"], [scores / scores.sum()])


@pytest.mark.parametrize(
    "fields",
    [
        {"coefficients": {"g[b]": 1}},
        {"coefficients": {"g[b]": 1, "Intercept": 0}, "levels": {"g": list("abc")}},
        {"coefficients": {}},
        {"coefficients": {"Intercept": 0, "g12": 1}, "levels": {"g": [0, 12], "g1": [0, 2]}},
        {"coefficients": {"Intercept": 0, "g[b]": 1, "g[T.b]": 1}, "levels": {"g": list("ab")}},
        {"coefficients": {"x": 1}, "target": "scale(y)"},
        {"coefficients": {"x": 1}, "target": "boxcox(y)"},
    ],
)
def test_coefficients_that_leave_room_for_doubt_are_refused(api, fields):
    assert api.refused(IMPORT, name=new_name(), family="ols", **fields)["code"] == "invalid_model"


@pytest.mark.parametrize(
    "terms",
    [
        "np.log(w) * g + I(a ** 2)",
        "C(g, Treatment('mid')) * a + C(k)",
        "C(g, Treatment(reference='top')) + np.log10(w) + np.power(a, 2) + np.sqrt(np.abs(shift))",
        "0 + C(g) + C(g):a + Q('net a:b')",
        "flag + k + C(k):a + C(Q('age band'))",
    ],
)
def test_statsmodels_coefficients_predict_as_they_did_there(api, data, terms):
    bands = np.where(data.a > 5, "(30, 60]", "[0:30]")
    data = data.assign(flag=data.w > 1, **{"net a:b": data.years, "age band": bands})
    fit = smf.ols(f"np.log(amount) ~ {terms}", data).fit()
    levels = {name: sorted(set(data[name].tolist())) for name in ("g", "k", "flag", "age band")}
    model = api.ok(
        IMPORT,
        name=new_name(),
        family="ols",
        coefficients=dict(fit.params),
        levels=levels,
        target=fit.model.endog_names,
    )
    assert model["prediction_scale"] == "log(amount)"
    assert_allclose(api.predict(model, data)["predictions"], fit.fittedvalues)
    metrics = api.ok(f"{path_of(model)}/evaluation", data=data)["metrics"]
    assert metrics["rmse"] == pytest.approx(np.sqrt(np.mean(fit.resid**2)))


@pytest.mark.parametrize(
    ("coefficients", "levels", "row", "expected"),
    [
        ({"gb": 2, "x": 3, "gb:x": 4}, {"g": ["a", "b"]}, {"g": "b", "x": 2}, 17),
        ({"factor(k)6": 2, "as.factor(j)2": 4}, {"k": [4, 6], "j": [1, 2]}, {"k": 6, "j": 1}, 3),
        ({'relevel(factor(g), ref = "b")a': 2}, {"g": ["a", "b"]}, {"g": "a"}, 3),
        (
            {"flagTRUE": 2, "`my g`b c": 4},
            {"flag": [False, True], "my g": ["a", "b c"]},
            {"flag": True, "my g": "b c"},
            7,
        ),
        ({"at10:30": 2, "x": 0, "at10:30:x": 1}, {"at": ["09:00", "10:30"]}, {"at": "10:30", "x": 5}, 8),
        ({"band(20,30]": 2}, {"band": ["(0,20]", "(20,30]"]}, {"band": "(20,30]"}, 3),
        ({"poly(x, 2, raw = TRUE)1": 2, "poly(x, 2, raw = TRUE)2": 3}, {}, {"x": 2}, 17),
        ({"g[b]": 2, "gb": 3}, {"g": ["a", "b"]}, {"g": "a", "gb": 2}, 7),
        ({"gb": 2, "growth": 3}, {"g": ["a", "b"]}, {"g": "b", "growth": 2}, 9),
        ({"cost (usd)": 2, "`mass[kg]`": 3, "`f(x)`": 1}, {}, {"cost (usd)": 1, "mass[kg]": 1, "f(x)": 1}, 7),
    ],
)
def test_r_names_and_awkward_columns(api, coefficients, levels, row, expected):
    model = api.ok(
        IMPORT, name=new_name(), family="ols", coefficients={"(Intercept)": 1, **coefficients}, levels=levels
    )
    assert {column["name"] for column in model["inputs"]} == row.keys()
    assert api.predict(model, [row])["predictions"] == [expected]


@pytest.mark.parametrize(
    "term",
    [
        "ns(x, df = 3)1",
        "poly(x, 2)1",
        "bs(x, df=4)[0]",
        "np.sin(x)",
        "factor(h)b",
        "factor(g)z",
        "C(g, Sum)[S.a]",
        "h[T.b]",
        "g[T.z]",
        "g.L",
        "cut(x, 3)(1,2]",
        "I(x > 2)FALSE",
    ],
)
def test_a_term_that_cannot_be_placed_is_named(api, term):
    fields = {"coefficients": {"Intercept": 1, term: 2}, "levels": {"g": ["a", "b"]}}
    problem = api.refused(IMPORT, name=new_name(), family="ols", **fields)
    assert problem["code"] == "invalid_model"
    assert term in problem["detail"]


def test_levels_that_explain_no_term_draw_a_warning(api):
    model = api.ok(IMPORT, name=new_name(), family="ols", coefficients={"gMid": 1}, levels={"g": ["low", "mid"]})
    assert codes(model) == ["unused_levels"]


@pytest.mark.parametrize(
    "fields",
    [
        {"family": "logistic", "coefficients": {"x": 1}, "classes": ["bad", "good"]},
        {"family": "logistic", "coefficients": {"x": 1}, "classes": ["good", "bad"]},
        {"family": "softmax", "coefficients": {"bad": {"x": 1}, "good": {}}},
    ],
)
def test_the_event_is_taken_by_name(api, fields):
    model = api.ok(IMPORT, name=new_name(), positive_class="bad", **fields)
    assert [row.get("class", "bad") for row in model["coefficients"] if row["estimate"]] == ["bad"]
    for options in ({}, {}, {"threshold": 0.5}):  # the second takes the fast path
        answer = api.predict(model, [{"x": np.log(3)}], **options)
        assert (answer["positive_class"], answer["predictions"]) == ("bad", ["bad"])
        assert_allclose(answer["probabilities"], [[0.75, 0.25]])
    assert api.refused(IMPORT, name=new_name(), positive_class="ugly", **fields)["code"] == "unknown_level"


def test_one_against_the_rest_can_be_pasted_back(api, data):
    fitted = api.fit("logistic", "kind ~ a", data, multiclass="ovr")
    by_class = {label: {} for label in fitted["classes"]}
    for row in fitted["coefficients"]:
        by_class[row["class"]][row["term"]] = row["estimate"]
    given = api.ok(IMPORT, name=new_name(), family="logistic", coefficients=by_class, multiclass="ovr")
    assert_allclose(api.predict(given, data)["probabilities"], api.predict(fitted, data)["probabilities"])
    assert codes(given) == []
    assert codes(api.ok(IMPORT, name=new_name(), family="logistic", coefficients=by_class)) == ["multiclass_assumed"]
    refused = api.refused(IMPORT, name=new_name(), family="softmax", coefficients=by_class, multiclass="ovr")
    assert refused["code"] == "option_not_applicable"


def test_a_pickle_is_never_read(api):
    problem_of(
        api.client.post(IMPORT, content=b"\x80\x04K\x01.", headers={"content-type": "application/octet-stream"}), 400
    )


def places(value, path=()):
    yield path
    items = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for key, item in items:
        yield from places(item, (*path, key))


@pytest.mark.parametrize("wrong", [None, [], "x", -1])
def test_a_spoilt_document_is_refused_or_still_works(api, data, wrong):
    model = api.fit("logistic", "event ~ scale(a) + g", data)
    document = api.get(f"{path_of(model)}/export")
    for *parents, last in list(places(document))[1:]:
        spoilt = holder = copy.deepcopy(document)
        for key in parents:
            holder = holder[key]
        holder[last] = wrong
        response = api.client.post(IMPORT, json=spoilt)
        assert response.status_code in (201, 422), (parents, last)
        if response.status_code == 201:
            scored = api.send(f"{path_of(response.json())}/predict", data=data[:2], interval="confidence")
            assert scored.status_code in (200, 422), (parents, last)
