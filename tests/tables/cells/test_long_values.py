"""Whole numbers past 64 bits, and names past a thousand characters."""

import io
import json
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.support import LINE, new_name, path_of

Y = [1, 3, 10, 12]


def carriers(api, table):
    """The same table, each way that it can arrive."""
    text = json.dumps(table)
    parquet.write_table(pa.table(table | {"g": [Decimal(cell) for cell in table["g"]]}), file := io.BytesIO())
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    in_parts = api.upload(rows[:2], 1)
    api.upload(rows[2:], 2, in_parts)
    yield from (table, rows, text.encode(), "\n".join(map(json.dumps, rows)).encode(), file.getvalue())
    yield from (pd.DataFrame(rows, dtype=object).to_csv(index=False).encode(), api.upload(table), in_parts)


@pytest.mark.parametrize("first", [2**53, 2**63, 2**64 - 1, 10**20, -(10**20), -(10**17), 10**20 - 1, 10**50])
def test_neighbouring_ids_and_levels_stay_apart(api, first):
    ids = [first, first, first + 1, first + 1]
    for data in carriers(api, {"g": ids, "y": Y}):
        model = api.fit("ols", "y ~ C(g)", data)
        answer = api.predict(model, data, id="g")
        assert [int(cell) for cell in answer["id"]] == ids
        assert answer["predictions"] == pytest.approx([2, 2, 11, 11])
        for cell, expected in ((first, 2), (first + 1, 11), (str(first + 1), 11)):  # rows answered before routing
            assert api.predict(model, [{"g": cell}])["predictions"] == pytest.approx([expected])
        assert api.refused(f"{path_of(model)}/predict", data=[{"g": first + 2}])["errors"][0]["column"] == "g"


def test_long_classes_and_imported_levels(api):
    low, high = 10**20 + 1, 10**20 + 2
    table = {"x": [1, 2, 3, 4, 5], "y": [low, high, low, high, high]}
    model = api.fit("logistic", "y ~ x", table, positive_class=low)
    assert api.predict(model, {"x": [1, 5]})["predictions"] == [str(low), str(high)]
    assert model["coefficients"][1]["estimate"] < 0
    given = {"family": "ols", "coefficients": {"Intercept": 1, f"g[{high}]": 2}, "levels": {"g": [low, high]}}
    imported = api.ok("/v1/models/import", name=new_name(), **given)
    assert api.predict(imported, {"g": [low, high]})["predictions"] == [1, 3]


def test_long_levels_in_the_inference_protocol(api):
    ids = [10**20, 10**20, 10**20 + 1, 10**20 + 1]
    model = api.fit("ols", "y ~ C(g)", {"g": ids, "y": Y})
    answer = api.ok(
        f"/v2/models/{model['name']}/infer", inputs=[{"name": "g", "shape": [4], "datatype": "BYTES", "data": ids}]
    )
    assert answer["outputs"][0]["data"] == pytest.approx([2, 2, 11, 11])


def test_a_long_whole_number_is_still_a_quantity(api):
    table = {"x": [10**20 * x for x in LINE["x"]], "y": LINE["y"]}
    for data in (table, api.upload(table)):
        assert api.fit("ols", "y ~ x", data)["coefficients"][1]["estimate"] == pytest.approx(2.3e-20, rel=1e-12, abs=0)


def test_a_dataset_keeps_every_digit_or_refuses(api):
    name = api.upload({"g": [10**20 + 1, 0.5]})
    assert Decimal(api.get(f"/v1/datasets/{name}/rows")["rows"][0]["g"]) == 10**20 + 1
    assert api.refused("/v1/datasets/digits", verb="PUT", data={"g": [10**80 + 1]})["code"] == "too_many_digits"


def test_a_name_too_long_for_a_model(start):
    api, name = start(), "n" * 1001
    table = LINE | {name: [1, 0, 0, 2]}
    for data in (table, api.upload(table)):
        assert api.fit("ols", "y ~ x", data)["rows"]["used"] == 4
        assert api.send("/v1/correlations", data=data).is_success
        for formula in ("y ~ .", f"y ~ log({name} + 1)"):
            assert api.fit_refused("ols", formula, data)["code"] == "name_too_long"
    assert api.refused("/v1/models/import", name="m", family="ols", coefficients={name: 1})["code"] == "name_too_long"
    model = api.fit("ols", "y ~ .", LINE | {name[1:]: [1, 0, 0, 2]})
    assert api.send(f"{path_of(model)}/report", verb="GET").is_success
    assert api.store.orphans(0) == []
