"""A model for each group, on every route."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.operations.served.support import periods, score, tell
from tests.support import codes, new_name, path_of


def stores(seed=0, rows=240):
    """Each store has a slope of its own. In `c` the column `z` never varies, and `tiny` has one row."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows)).round(3)
    store = random.choice(["a", "b", "c"], rows)
    signal = x * np.select([store == "a", store == "b"], [1, -1], 0.3)
    columns = {"store": store, "half": np.arange(rows) % 2, "x": x, "z": np.where(store == "c", 1, z)}
    targets = {"y": signal + random.normal(size=rows), "event": (signal + random.logistic(size=rows) > 0).astype(int)}
    table = pd.DataFrame(columns | targets)
    return pd.concat([table, table[:1].assign(store="tiny")], ignore_index=True)


ROWS = stores()


@pytest.fixture(scope="module", params=[("ols", "y"), ("logistic", "event")], ids=str)
def model(api, request):
    family, target = request.param
    return api.fit(family, f"{target} ~ x + z", api.upload(ROWS), by="store")


def table_of(api, model, name):
    return pd.read_csv(io.StringIO(api.client.get(f"{path_of(model)}?format=csv&table={name}").text))


def test_the_answer_has_each_groups_fit_or_why_it_has_none(api, model):
    reference = smf.ols if model["family"] == "ols" else smf.logit
    alone = reference(model["formula"], ROWS[ROWS.store == "b"]).fit(disp=0)
    own = [(each["estimate"], each["std_error"]) for each in model["coefficients"] if each["group"] == "b"]
    np.testing.assert_allclose(own, np.column_stack([alone.params, alone.bse]), rtol=1e-6)
    groups = {each["group"]: each for each in model["groups"]}
    assert groups["b"]["statistics"]["log_likelihood"] == pytest.approx(alone.llf)
    assert (groups["tiny"]["rows"], groups["tiny"]["statistics"], codes(groups["tiny"])) == (1, None, ["too_few_rows"])
    assert (codes(model), codes(groups["c"])) == (["groups_not_fitted", "collinear"], ["collinear"])
    assert (model["rows"]["used"], model["rows"]["dropped"]) == (240, 1)
    assert [each["groups"] for each in model["average"]] == [3, 3, 2]
    assert [len(table_of(api, model, name)) for name in ("coefficients", "groups", "average")] == [9, 4, 3]
    assert "4 of 4 groups by store" in api.client.get(f"{path_of(model)}?format=text").text


@pytest.mark.parametrize(
    ("row", "code"),
    [({"store": "tiny"}, "group_not_fitted"), ({"store": "new"}, "unknown_level"), ({"store": None}, "missing_value"),
     ({"store": "c", "z": 2}, "not_estimable")],
)  # fmt: skip
def test_a_row_that_its_group_cannot_score_is_invalid(api, model, row, code):
    good = {"store": "c", "x": 0.5, "z": 1}
    assert api.refused(f"{path_of(model)}/predict", data=[good, good | row])["code"] == code
    for rows in ([good, good | row], [good | row]):
        answer = api.predict(model, rows, on_invalid="null", interval="confidence", include=["reasons", "mode"])
        for name in ("predictions", "upper", "reasons"):
            assert [value is None for value in answer[name]] == [each is not good for each in rows]


def test_it_is_evaluated_compared_and_watched_as_a_whole(api, model):
    path = path_of(model)
    own, folded = (api.get(f"{path}/evaluation", **query) for query in ({"by": "store"}, {"folds": 3}))
    assert (own["rows_scored"], folded["rows_scored"], len(own["groups"])) == (240, 240, 3)
    assert api.ok(f"{path}/evaluation", data=ROWS[::-1])["method"] == "training"
    pooled = api.fit(model["family"], model["formula"], ROWS)
    compared = api.ok("/v1/comparisons", models=[pooled["name"], model["name"]], data=stores(1))
    assert compared["differences"][0]["p_value"] < 0.05  # the pooled fit misses the opposite slopes
    assert [each["name"] for each in api.ok(f"{path}/drift", data=stores(1))["drift"]][:3] == ["x", "z", "store"]
    assert "has a fit of its own" in api.client.get(f"{path}/report").text
    assert api.client.get(f"{path}/plots/lift.svg").status_code == 200


def test_one_group_is_examined_as_if_it_had_been_fitted_alone(api, model):
    alone = api.fit(model["family"], model["formula"], ROWS, where='store == "a"')
    for route, table in {"diagnostics": "tests", "residuals": "residuals", "effects": "effects"}.items():
        assert api.client.get(f"{path_of(model)}/{route}").json()["code"] == "group_needed"
        own, expected = api.get(f"{path_of(model)}/{route}", group="a"), api.get(f"{path_of(alone)}/{route}")
        pd.testing.assert_frame_equal(pd.DataFrame(own[table]), pd.DataFrame(expected[table]), rtol=1e-5)
    assert api.ok(f"{path_of(model)}/diagnostics", data=stores(1), group="a")["data"] == "posted"
    assert api.client.get(f"{path_of(model)}/report?group=c").status_code == 200
    for group, code in {"tiny": "group_not_fitted", "new": "unknown_level"}.items():
        assert api.client.get(f"{path_of(model)}/diagnostics?group={group}").json()["code"] == code


def test_a_refit_and_an_imported_export_are_the_same_model(api, model):
    document = api.get(f"{path_of(model)}/export") | {"name": new_name()}
    imported = api.client.post("/v1/models/import", json=document).json()
    refitted = api.client.post(f"{path_of(imported)}/refit", json={"data": ROWS.to_dict("list")}).json()
    for copy in (imported, refitted):
        assert (copy["coefficients"], copy["groups"]) == (model["coefficients"], model["groups"])
    assert api.client.get(f"{path_of(model)}/export?format=sql&table=t").json()["code"] == "not_exportable"
    groups = document["groups"]
    damages = [{"levels": [0, 1, 2, 9]}, {"rows": [1]}, {"failures": []}, {"batch": groups["batch"] | {"factors": [1]}}]
    for change in [{"by": []}, {"by": ["x"]}, {"groups": None}, *({"groups": groups | each} for each in damages)]:
        assert api.client.post("/v1/models/import", json=document | change).status_code == 422


def test_served_rows_are_judged_by_their_groups_predictions(api):
    name = api.fit("logistic", "event ~ x", ROWS, by="store")["name"]
    api.ok(f"/v1/models/{name}/recording", verb="PUT", enabled=True)
    rows = stores(2)[:-1].assign(loan=np.arange(240))
    score(api, name, rows[["loan", "store", "x"]])
    tell(api, name, rows[["loan", "event"]])
    chances = np.array(api.ok(f"/v1/models/{name}/predict", data=api.upload(rows))["probabilities"])[:, 1]
    assert periods(api, name)[0]["expected"] == pytest.approx(chances.sum())


def test_several_columns_name_a_group_and_transforms_are_learnt_once(api):
    rows = ROWS[(ROWS.store != "tiny") & ((ROWS.store != "c") | (ROWS.half == 0))]
    model = api.fit("ols", "y ~ scale(x)", rows, by=["store", "half"])
    assert [each["group"] for each in model["groups"]] == ["a:0", "a:1", "b:0", "b:1", "c:0"]
    slope = smf.ols("y ~ x", rows[(rows.store == "a") & (rows.half == 0)]).fit().params["x"]
    assert model["coefficients"][1]["estimate"] == pytest.approx(slope * rows.x.std())
    assert api.refused(f"{path_of(model)}/predict", data=[{"store": "c", "half": 1, "x": 0}])["code"] == "unknown_level"


def test_the_lags_of_an_average_need_groups_that_sort_in_time(api):
    rows = ROWS.assign(number=np.arange(len(ROWS)) % 12)
    days = pd.Timestamp("2020-09-15") + pd.to_timedelta(31 * rows.number, "D")
    rows = rows.assign(iso=days.dt.strftime("%Y-%m-%d"), american=days.dt.strftime("%m/%d/%Y"))
    numbered, dated = (api.fit("ols", "y ~ x", rows, by=by, hac_lags=2)["average"] for by in ("number", "iso"))
    assert numbered == dated != api.fit("ols", "y ~ x", rows, by="iso")["average"]
    for fields in ({"by": "american", "hac_lags": 2}, {"by": "iso", "hac_lags": 12}):
        problem = api.refused("/v1/models", name=new_name(), family="ols", formula="y ~ x", data=rows, **fields)
        assert problem["errors"][0]["field"] == "hac_lags"


def test_many_groups_come_in_pages(api):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"g": np.arange(4400) // 4, "x": random.normal(size=4400), "y": random.normal(size=4400)})
    first = api.fit("ols", "y ~ .", rows, by="g")
    second = api.get(path_of(first), cursor=first["next_cursor"])
    assert [each["group"] for page in (first, second) for each in page["groups"]] == list(range(1100))
    assert (len(second["coefficients"]), second["next_cursor"], second["average"]) == (200, None, first["average"])
    assert len(table_of(api, first, "coefficients")) == 2200


@pytest.mark.parametrize(
    ("formula", "fields"),
    [("y ~ x | half", {}), ("y ~ x + (1 | half)", {}), ("y ~ x", {"select": "aic"}), ("y ~ x", {"by": "y"}),
     ("y ~ x", {"by": "absent"}), ("y ~ z", {"by": ["x", "store", "half", "event"]})],
)  # fmt: skip
def test_what_cannot_be_fitted_by_group_is_refused(api, formula, fields):
    request = {"name": new_name(), "family": "ols", "formula": formula, "data": ROWS[:9], "by": "store"} | fields
    assert api.refused("/v1/models", **request)["code"] in ("option_not_applicable", "unknown_column", "too_few_rows")


def test_an_unseen_group_is_not_advised_to_be_lumped(api, model):
    detail = api.refused(f"{path_of(model)}/predict", data=[{"store": "new", "x": 0.5, "z": 1}])["detail"]
    assert "`groups`" in detail and "lump" not in detail
