import io

import numpy as np
import pandas as pd
import pytest

from tests.support import codes, mixed_data, path_of


def psi(before, now):
    """Of two series of band labels."""
    shares = pd.concat(
        [pd.Series(bands).astype(str).fillna("nan").value_counts(normalize=True) for bands in (before, now)], axis=1
    )
    old, new = shares.fillna(0).clip(lower=1e-4).to_numpy().T
    return float((new - old) @ np.log(new / old))


def banded_psi(before, now):
    edges = [-np.inf, *np.unique(np.nanquantile(before, np.arange(1, 10) / 10)), np.inf]
    return psi(pd.cut(before, edges, labels=False) + 0.0, pd.cut(now, edges, labels=False) + 0.0)


def drift_of(api, model, data, **fields):
    return api.ok(f"{path_of(model)}/drift", data=data, **fields)


def by_name(answer):
    return {row["name"]: row for row in answer["drift"]}


@pytest.fixture
def moved():
    data = mixed_data(900, seed=1).drop(columns="event")
    data["a"] = (data.a + 1.5).mask(data.index < 45)
    data.loc[45:134, "g"] = "new"
    data.loc[135:143, "k"] = 7
    return data


def test_each_input_and_the_prediction_get_their_index(api, moved):
    training = mixed_data(1000).round({"a": 0})
    training.loc[:19, "a"] = np.nan
    model = api.fit("logistic", "event ~ a + b + g + k", training)
    answer = drift_of(api, model, moved)
    found = by_name(answer)
    assert list(found) == ["a", "b", "g", "k", "prediction"]
    chances = [
        np.array([row[1] if row else np.nan for row in api.predict(model, rows, on_invalid="null")["probabilities"]])
        for rows in (training, moved)
    ]
    expected = [
        banded_psi(training.a, moved.a),
        banded_psi(training.b, moved.b),
        psi(training.g, moved.g),
        psi(training.k, moved.k),
        banded_psi(*chances),
    ]
    assert [row["psi"] for row in found.values()] == pytest.approx(expected, rel=1e-9)
    assert (found["a"]["missing_share"], found["a"]["baseline_missing_share"]) == (0.05, 0.02)
    assert (found["g"]["unseen_share"], found["k"]["unseen_share"]) == (0.1, 0.01)
    assert found["prediction"]["missing_share"] == 0.15
    assert (found["a"]["status"], found["b"]["status"], answer["status"]) == ("shifted", "stable", "shifted")
    assert codes(answer) == ["rows_unscored"]
    bands = pd.DataFrame(answer["bands"]).groupby("name", sort=False).sum(numeric_only=True)
    np.testing.assert_allclose(bands.contribution, expected)
    np.testing.assert_allclose(bands[["baseline_share", "share"]], 1)


@pytest.mark.parametrize(
    ("family", "formula"),
    [
        ("ols", "amount ~ lag(a, 2) + C(k)"),
        ("ols", "amount ~ 1"),
        ("softmax", "kind ~ a + g"),
        ("perceptron", "event ~ a"),
        ("logistic", "event ~ words(g, 2)"),
    ],
)
def test_the_training_rows_have_not_drifted(api, data, family, formula):
    answer = drift_of(api, api.fit(family, formula, data), data[::-1] if "lag" not in formula else data)
    assert {(row["psi"], row["missing_share"], row["unseen_share"]) for row in answer["drift"]} == {(0, 0, 0)}


def test_a_baseline_stands_in_for_rows_that_were_not_kept(api, data, moved):
    kept = api.fit("ols", "amount ~ a + g", data)
    bare = api.fit("ols", "amount ~ a + g", data, keep_data=False)
    problem = api.refused(f"{path_of(bare)}/drift", 409, data=moved)
    assert problem["code"] == "data_not_kept" and "`baseline`" in problem["detail"]
    answer = drift_of(api, bare, moved.to_parquet(), baseline=api.upload(data))
    assert (answer["drift"], answer["baseline"]) == (drift_of(api, kept, moved)["drift"], "posted")


def test_few_rows_draw_a_warning(api, data):
    assert "few_rows" in codes(drift_of(api, api.fit("ols", "amount ~ a", data), data[:20]))


def test_tables_and_a_page_in_which_text_stays_text(api, data):
    data["g"] = data.g.replace({"low": "<script>$x^$", "mid": "=1+1"})
    path = path_of(api.fit("ols", "amount ~ a + g", data.assign(g=data.g))) + "/drift"
    assert pd.read_csv(io.BytesIO(api.send(f"{path}?format=csv", data=data).content)).name.tolist() == [
        "a",
        "g",
        "prediction",
    ]
    assert "'=1+1" in api.send(f"{path}?format=csv", data=data, table="bands").text
    page = api.send(f"{path}?format=html", data=data).text
    assert page.count("<img") == 3 and "<script" not in page


def test_where_picks_rows_of_the_data_and_never_of_a_baseline(api, data):
    model = api.fit("ols", "amount ~ a + b", data, where="a < 5")
    early = data[data.a < 5]
    answer = drift_of(api, model, data, where="a >= 5")
    assert answer["rows"] == {"used": len(data) - len(early), "dropped": 0, "filtered": len(early)}
    assert answer["drift"] == drift_of(api, model, data[data.a >= 5], baseline=early)["drift"]
    assert drift_of(api, model, data, baseline=data, where="a >= 5")["baseline_rows"] == len(data)
    assert api.refused(f"{path_of(model)}/drift", data=data, where="a > 99")["code"] == "no_rows"
