"""From raw rows to a served model, over HTTP."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

from tests.support import codes, mixed_data, new_name, path_of

SCORECARD = "event ~ ns(impute(a), df=3) + is_missing(a) + woe(g) + bins(b, 4) + lump(C(count), 30)"


@pytest.fixture(scope="module")
def raw():
    table = mixed_data(600)
    table.loc[::7, "a"] = None
    table.loc[::11, "g"] = None
    return table.assign(day=np.datetime64("2024-01-01") + np.arange(600))


@pytest.fixture(scope="module")
def scorecard(api, raw):
    return api.fit("logistic", SCORECARD, raw.to_csv(index=False).encode(), where='day < "2025-01-01"')


def test_the_model_shows_what_it_learnt_and_what_may_be_missing(scorecard, raw):
    assert scorecard["rows"] == {"used": 366, "dropped": 0, "filtered": 234}
    assert scorecard["source"]["where"] == 'day < "2025-01-01"'
    assert scorecard["learnt"]["impute(a)"] == {"median": pytest.approx(raw.a[:366].median())}
    assert [row["level"] for row in scorecard["learnt"]["woe(g)"]["table"]] == ["low", "mid", "top", None]
    assert [column["name"] for column in scorecard["inputs"] if column.get("may_be_missing")] == ["a", "g"]


def test_a_row_scores_the_same_in_every_form_and_after_export(api, scorecard):
    row = {"a": None, "g": None, "b": 1000.0, "count": 99}
    expected = api.predict(scorecard, [row, row | {"a": 5, "g": "mid"}])["probabilities"][0]
    document = api.get(f"/v1/models/{scorecard['name']}/export")
    copy = api.ok("/v1/models/import", **document | {"name": new_name()})
    assert copy["learnt"] == scorecard["learnt"]
    for model in (scorecard, copy):
        for data in ([row], [{"b": 1000.0, "count": 99}], b"a,g,b,count\nNA,,1000,99\n"):
            assert api.predict(model, data)["probabilities"] == [expected]
    tensors = [{"name": name, "shape": [1], "datatype": "FP64", "data": [cell]} for name, cell in row.items()]
    assert api.ok(f"/v2/models/{scorecard['name']}/infer", inputs=tensors)["outputs"][1]["data"] == expected


def test_a_misspelt_input_that_may_be_missing_draws_a_warning(api, scorecard):
    row = {"b": 1000.0, "count": 1, "g": "mid"}
    assert "input_absent" not in codes(api.predict(scorecard, [row]))
    assert "input_absent" in codes(api.predict(scorecard, [row | {"aa": 5}]))


def test_a_basis_and_a_set_of_bands_are_one_term(api, scorecard, raw):
    whole = ["ns(impute(a), df=3)", "bins(b, 4)"]
    diagnosis = api.get(f"/v1/models/{scorecard['name']}/diagnostics")
    assert diagnosis["rows"] == scorecard["rows"]
    assert [each["df"] for each in diagnosis["terms"] if each["term"] in whole] == [3, 3]
    assert [each["flagged"] for each in diagnosis["vif"] if each["term"] in whole] == [False, False]
    answer = api.predict(scorecard, raw.drop(columns="day")[:1], include=["contributions", "link"])
    assert set(whole) < answer["contributions"][0].keys()
    assert sum(answer["contributions"][0].values()) == pytest.approx(answer["link"][0])
    assert api.client.get(f"/v1/models/{scorecard['name']}/report").is_success


def test_the_vif_of_a_basis_is_its_generalised_vif_for_each_column(api, data):
    table = data.assign(near=data.w + data.years / 20)
    model = api.fit("ols", "amount ~ bs(w, df=3) + near", table)
    found = [each["vif"] for each in api.get(f"/v1/models/{model['name']}/diagnostics")["vif"]]
    of_near = variance_inflation_factor(np.column_stack([np.vander(table.w, 4), table.near]), 4)
    assert_allclose(found, [of_near ** (1 / 3), of_near], rtol=1e-6)


def test_an_evaluation_takes_its_own_filter_and_not_the_models(api, scorecard, raw):
    path, file = f"/v1/models/{scorecard['name']}/evaluation", raw.to_csv(index=False).encode()
    later = api.ok(path, data=file, where='day >= "2025-01-01"')
    assert (later["method"], later["rows"]["filtered"]) == ("new_data", 366)
    assert later["metrics"] == pytest.approx(api.ok(path, data=raw.drop(columns="day")[366:])["metrics"])
    everything = api.ok(path, data=file)
    assert (everything["method"], everything["rows"]) == ("new_data", {"used": 234, "dropped": 0, "in_training": 366})
    assert api.ok(path, data=file, include_training=True)["rows_scored"] == 600
    assert api.ok(path, data=file, where='day<"2025-01-01"')["method"] == "training"
    assert api.get(path, where="is.na(a)")["rows"]["used"] == raw.a[:366].isna().sum()
    assert api.get(path, folds=3)["rows_scored"] == 366
    assert api.refused(path, data=file, where="year > 1")["errors"][0]["field"] == "where"


def test_a_refit_keeps_the_filter_and_the_offset_unless_it_is_given_another(api, data):
    model = api.fit("poisson", "count ~ a + offset(log(years)) + offset(shift / 2)", api.upload(data), where="k > 1")
    again = api.ok(f"/v1/models/{model['name']}/refit")
    assert (again["rows"], again["coefficients"]) == (model["rows"], model["coefficients"])
    assert api.ok(f"/v1/models/{model['name']}/refit", where="k == 1")["rows"]["used"] == (data.k == 1).sum()
    assert [each["term"] for each in api.get(f"/v1/models/{model['name']}/effects")["effects"]] == ["a"]


def test_a_datasets_rows_are_filtered_and_paged_across_its_parts(api, raw):
    path = f"/v1/datasets/{api.upload_in_parts(raw, 100)}/rows"
    expected = raw.b[(raw.g == "top") & (raw.day > "2024-06-01")].tolist()
    where = 'g == "top" & day > "2024-06-01" & !is.na(day)'
    first = api.get(path, where=where, limit=50)
    rest = api.get(path, where=where, offset=first["next_offset"])
    assert [row["b"] for row in first["rows"] + rest["rows"]] == expected
    assert (rest["next_offset"], rest["filtered"]) == (None, 600 - len(expected))
    assert api.get(path, where="b < -1e9")["rows"] == []


def test_conditions_are_imported_under_the_names_that_r_and_statsmodels_give_them(api):
    coefficients = {"I(x > 2)TRUE": 1, 'I(g == "a")[T.True]': 10, "log(x, 2)": 100}
    model = api.ok(
        "/v1/models/import", name=new_name(), family="ols", coefficients=coefficients, levels={"g": ["a", "b"]}
    )
    assert api.predict(model, {"x": [4, 1], "g": ["b", "a"]})["predictions"] == pytest.approx([201, 10])


@pytest.mark.parametrize("category", ["g", 'impute(g, "unknown")'])
def test_an_unknown_level_is_offered_a_lump_that_scores_it(api, data, category):
    row = {"g": ["new"]}
    model = api.fit("ols", f"amount ~ {category}", data)
    problem = api.refused(f"{path_of(model)}/predict", data=row)
    assert "lump(g, 20)" in problem["detail"]
    assert api.predict(api.fit("ols", f"amount ~ lump({category}, 20)", data), row)["predictions"] != [None]
