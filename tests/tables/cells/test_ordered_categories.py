"""An ordered category keeps its order, whichever way it reaches a fit."""

import numpy as np
import pandas as pd
import pytest

from tests.support import arrow_stream, assert_same, assert_same_fit, figures, new_name, path_of, terms

SIZES = ["small", "unused", "medium", "large"]


@pytest.fixture
def rows():
    """Sorted so that no part has every level, and the reference comes last."""
    random = np.random.default_rng(0)
    size = np.repeat(["large", "medium", "small"], 40)
    status = random.choice(["paid", "late"], 120)
    return pd.DataFrame(
        {
            "id": np.arange(120),
            "size": pd.Categorical(size, SIZES, ordered=True),
            "status": pd.Categorical(status, ["paid", "late"], ordered=True),
        }
    ).sort_values("status", ascending=False, kind="stable", ignore_index=True)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("way", ["arrow", "parquet", "dataset", "parts", "added", "grown"])
def test_the_first_level_is_the_reference_and_the_last_the_event(api, start, rows, way, streamed):
    api = start(stream_from_bytes=1) if streamed else api
    data = rows.to_parquet() if way == "parquet" else arrow_stream(rows, 25)
    if way == "dataset":
        data = api.upload(data)
    elif way == "parts":
        data = api.upload_in_parts(rows, 25)
    elif way == "added":
        data = api.upload(rows[["id"]])
        api.ok(f"/v1/datasets/{data}/rows", data=arrow_stream(rows), key=["id"])
    elif way == "grown":
        data = api.upload(arrow_stream(rows[:70]))
        api.ok(f"/v1/datasets/{data}/rows", data=rows[60:].to_csv(index=False).encode(), key=["id"])
    model = api.fit("logistic", "status ~ size", data)
    assert (terms(model)[1:], model["positive_class"]) == (["size[medium]", "size[large]"], "late")
    shares = (rows.status == "late").groupby(rows["size"], observed=True).mean().to_numpy()
    log_odds = np.log(shares / (1 - shares))
    np.testing.assert_allclose(figures(model), [log_odds[0], *(log_odds[1:] - log_odds[0])], atol=1e-8)
    groups = api.ok(f"{path_of(model)}/evaluation", data=data, by="size")["groups"]
    assert [group["name"] for group in groups] == ["small", "medium", "large"]


def test_the_order_outlives_storage_and_folds(api, rows):
    model = api.fit("logistic", "status ~ size", arrow_stream(rows), penalty=0.1)
    copy = api.ok("/v1/models/import", **api.get(f"{path_of(model)}/export") | {"name": new_name()})
    assert_same_fit(copy, model)
    declared = api.fit(
        "logistic", 'status ~ C(size, levels=c("small", "medium", "large"))', rows, penalty=0.1, positive_class="late"
    )
    assert_same(*(api.predict(each, rows)["predictions"] for each in (model, declared)))
    found, expected = (api.get(f"{path_of(each)}/evaluation", folds=120 // 2)["metrics"] for each in (model, declared))
    assert found["mean_deviance"] == pytest.approx(expected["mean_deviance"])


def test_an_unordered_category_is_sorted(api, rows):
    unordered = rows.assign(size=rows["size"].cat.as_unordered())
    assert terms(api.fit("ols", "id ~ size", arrow_stream(unordered)))[1:] == ["size[medium]", "size[small]"]


def test_numbers_can_be_ordered(api, rows):
    graded = rows.assign(grade=pd.Categorical(rows.id % 3, [2, 0, 1], ordered=True))
    for data in (arrow_stream(graded), api.upload(arrow_stream(graded))):
        assert terms(api.fit("ols", "id ~ grade", data))[1:] == ["grade[0]", "grade[1]"]
