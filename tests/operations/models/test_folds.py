"""Cross-validation keeps groups whole, and predicts only from the past."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.support import assert_same_fit, path_of

NOISE = " + ".join(f"z{number}" for number in range(20))


@pytest.fixture(scope="module")
def people():
    """Each person's rows share noise columns and an outcome, so a model can only learn who is who."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(30, 20))).add_prefix("z").assign(y=random.normal(size=30))
    table = table.loc[table.index.repeat(8)].reset_index(names="id")
    return table.assign(
        y=table.y + random.normal(0, 0.1, len(table)),
        event=(table.y > 0).astype(int),
        team=table.id // 5,
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index // 3, "D"),
    ).astype({"day": str})


def held_out_error(splits):
    errors = [(test.y - smf.ols("y ~ z0", train).fit().predict(test)).abs() for train, test in splits]
    return pytest.approx(pd.concat(errors).mean())


@pytest.mark.parametrize(
    "fields",
    [
        {"covariance": "cluster", "cluster": "team"},
        {"panel": "team", "time": "day"},
        {"covariance": "cluster", "cluster": ["id", "team"]},
        {"covariance": "cluster", "cluster": "team", "panel": "id"},
    ],
)
def test_each_group_is_predicted_from_the_others(api, people, fields):
    found = api.get(f"{path_of(api.fit('ols', 'y ~ z0', people, **fields))}/evaluation", folds=10)
    splits = [(people[people.team != team], people[people.team == team]) for team in range(6)]
    assert (found["folds"], found["metrics"]["mae"]) == (6, held_out_error(splits))


def test_equal_times_stay_together_and_are_predicted_from_earlier_ones(api, people):
    model = api.fit("ols", "y ~ z0", people.sample(frac=1, random_state=0), time="team")
    splits = [(people[people.team < team], people[people.team == team]) for team in range(1, 6)]
    assert api.get(f"{path_of(model)}/evaluation", folds=8)["metrics"]["mae"] == held_out_error(splits)


@pytest.mark.parametrize(("family", "target"), [("ridge", "y"), ("lasso", "y"), ("logistic", "event")])
def test_a_penalty_is_not_chosen_to_recognise_people(api, people, family, target):
    leaky, honest = (
        api.fit(family, f"{target} ~ {NOISE}", people, penalty="cv", **fields) for fields in ({}, {"cluster": "id"})
    )
    assert honest["options"]["penalty"] > 10 * leaky["options"]["penalty"]


@pytest.mark.parametrize(("family", "target"), [("ridge", "y"), ("logistic", "event")])
def test_folds_ignore_the_names_of_groups_and_the_order_of_rows(api, people, family, target):
    other = people.assign(id="p" + (people.id * 7 % 31).astype(str)).sample(frac=1, random_state=0)
    models = [api.fit(family, f"{target} ~ z0 + z1", each, penalty="cv", cluster="id") for each in (people, other)]
    assert_allclose(*(pd.DataFrame(model["cross_validation"]) for model in models), rtol=1e-6)


@pytest.mark.parametrize("fields", [{"cluster": "id"}, {"time": "day"}, {"panel": ["team", "id"], "time": "day"}])
def test_a_streamed_fit_has_the_same_folds(api, start, people, fields):
    streaming = start(stream_from_bytes=0)
    table = people.assign(day=pd.to_datetime(people.day).dt.strftime("%d/%m/%Y"), band=people.index % 4)
    name = streaming.upload_in_parts(table, 35, lambda part, index: part.to_csv(index=index).encode())
    found, expected = (
        server.fit("logistic", "event ~ z0 + woe(C(band))", data, penalty="cv", folds=3, **fields)
        for server, data in [(streaming, name), (api, table)]
    )
    assert_same_fit(found, expected)
    assert_allclose(*(pd.DataFrame(model["cross_validation"]) for model in (found, expected)), rtol=1e-6)
    assert found["data_sha256"] == expected["data_sha256"]


def test_a_model_with_an_effect_for_each_group_is_judged_in_time(api, people):
    table = people.assign(visit=people.index % 8)
    timed = api.fit("ols", "y ~ C(id)", table, panel="id", time="visit")
    assert api.get(f"{path_of(timed)}/evaluation", folds=3)["rows_scored"] == 180
    untimed = api.fit("ols", "y ~ C(id)", table, panel="id")
    assert "`time`" in api.client.get(f"{path_of(untimed)}/evaluation?folds=3").json()["detail"]


def test_folds_on_posted_rows_need_the_groups(api, people):
    model = api.fit("ridge", "y ~ z0", people, cluster="id")
    problem = api.refused(f"{path_of(model)}/evaluation", data=people[["y", "z0"]], folds=3)
    assert problem["errors"][0]["column"] == "id"
