"""What a fit settles from its rows holds through export, import, refits, streaming and SQL."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.engine.support import figures, fitted, in_partitions
from tests.support import codes, path_of


def errors_of(model):
    return [row["std_error"] for row in model["coefficients"]]


def test_a_refit_settles_afresh_what_the_caller_left_open(api, data):
    whole = data.assign(w=np.ceil(2 * data.w))
    settled = api.fit("logistic", "event ~ a", data, weights="w")
    assert (settled["options"]["weights_kind"], settled["options"]["covariance"]) == ("sampling", "hc0")
    again = api.ok(f"{path_of(settled)}/refit", data=whole)
    assert (again["options"]["weights_kind"], again["options"]["covariance"]) == ("counts", "classical")
    named = api.fit("logistic", "event ~ a", data, weights="w", weights_kind="sampling", covariance="classical")
    again = api.ok(f"{path_of(named)}/refit", data=whole)
    assert (again["options"]["weights_kind"], again["options"]["covariance"]) == ("sampling", "classical")


@pytest.mark.parametrize(("named", "in_force"), [({}, "estimated"), ({"dispersion": "fixed"}, "fixed")])
def test_the_dispersion_in_force_survives_export_import_and_refit(api, data, named, in_force):
    rows = data.assign(count=5 * data["count"])
    model = api.fit("poisson", "count ~ a", rows, **named)
    document = api.client.get(f"{path_of(model)}/export").json()
    copy = api.client.post("/v1/models/import", json=document).json()
    for each in (copy, api.ok(f"{path_of(copy)}/refit", data=rows)):
        assert (each["options"]["dispersion"], codes(each)) == (in_force, ["overdispersion"])
        assert errors_of(each) == pytest.approx(errors_of(model))
        assert (
            api.predict(each, rows, interval="prediction")["upper"]
            == api.predict(model, rows, interval="prediction")["upper"]
        )


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("logistic", "event ~ a + woe(g)", {"weights": "w"}),
        ("logistic", "event ~ a + woe(g)", {"weights": "by_class"}),
        ("logistic", "event ~ woe(g) + woe(bins(a, 4))", {"covariance": "cluster", "cluster": "firm"}),
        ("poisson", "I(5 * count) ~ a", {}),
        ("ols", "amount ~ size + day + g", {"covariance": "hc1"}),
    ],
)
def test_streamed_rows_settle_the_same(data, family, formula, fields):
    data = data.sort_values("event").reset_index(drop=True)
    extras = {
        "by_class": 9 - 8 * data.event,
        "size": data.g.map({"low": 1, "mid": 4, "top": 5}),
        "day": data.index == 3,
    }
    rows = {name: values.to_numpy() for name, values in data.assign(firm=data.index % 30, **extras).items()}
    rows["day"] = 1.0 * rows["day"]
    whole, streamed = (fitted(family, formula, each, **fields) for each in (rows, in_partitions(rows, 70)))
    for key in ("estimate", "std_error", "p_value"):
        np.testing.assert_allclose(figures(streamed, key), figures(whole, key), rtol=1e-6)
    assert dict(streamed.estimate.statistics) == pytest.approx(dict(whole.estimate.statistics), nan_ok=True)


@pytest.mark.parametrize("formula", ["y ~ size + g + x", "y ~ g * h + x", "y ~ 0 + x + twice + one"])
def test_a_row_that_is_not_estimable_is_invalid_in_sql_too(api, formula):
    random = np.random.default_rng(0)

    def rows(count):
        g, h, x = random.integers(6, size=count), random.integers(4, size=count), random.normal(size=count)
        return pd.DataFrame(
            {"g": g.astype(str), "h": h.astype(str), "x": x, "size": g**2, "twice": 2 * x, "one": 0}
        ).assign(g=lambda table: "g" + table.g, h=lambda table: "h" + table.h)

    training = rows(200).query("g.str[1] <= h.str[1] or h == 'h0'").assign(y=lambda table: np.cos(table.x))
    model = api.fit("ols", formula, training)
    new = rows(60)
    new.loc[:4, ["size", "twice"]] += 1
    new.loc[5, "one"] = 1
    assert api.refused(f"{path_of(model)}/predict", data=new)["code"] == "not_estimable"
    served = np.array(api.predict(model, new, on_invalid="null")["predictions"], dtype=float)
    assert 0 < np.isnan(served).sum() < len(new)
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("rows", database)
        query = api.client.get(f"{path_of(model)}/export", params={"format": "sql"}).text
        np.testing.assert_allclose(np.array(database.execute(query).fetchall(), dtype=float)[:, 0], served, atol=1e-9)
