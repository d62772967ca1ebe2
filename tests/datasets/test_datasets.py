import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.support import figures, new_name, problem_of

MESSY = (
    b"Umsatz\n\nday;zip;x;share;typo;y\n31.01.2024;01;1.000;5%;1;3,1\n01.02.2024;02;2.000;7%;2;4,8\n"
    b"02.02.2024;01;3.000;2%;x;7,0\n05.02.2024;02;;9%;4;9,2\n06.02.2024;02;5.000;1%;5;10,9\n07.02.2024;01;5.500;3%;6;12\n"
)


def put(api, name, table):
    return api.ok(f"/v1/datasets/{name}", verb="PUT", data=table)


def test_a_dataset_is_described(api):
    described = {column["name"]: column for column in put(api, new_name(), MESSY)["columns"]}
    assert [described[name]["type"] for name in ("day", "zip", "x")] == ["date", "category", "number"]
    assert [described["x"][key] for key in ("missing", "min", "max")] == [1, 1000, 5500]
    assert described["day"]["min"] == "2024-01-31"
    assert "Row 3" in described["typo"]["problem"]


def test_a_dataset_reads_as_its_upload_would(api):
    name = put(api, new_name(), MESSY)["name"]
    direct, stored = (api.fit("ols", "y ~ zip + x + share", table) for table in (MESSY, name))
    assert (stored["coefficients"], stored["data_sha256"]) == (direct["coefficients"], direct["data_sha256"])
    assert api.fit_refused("ols", "y ~ typo", name)["errors"] == api.fit_refused("ols", "y ~ typo", MESSY)["errors"]


@pytest.mark.parametrize("encode", [lambda frame: frame, lambda frame: frame.to_parquet()])
def test_replacing_or_deleting_one_leaves_its_models_whole(api, data, encode):
    name = put(api, new_name(), encode(data))["name"]
    model = api.fit("ols", "amount ~ a + g", name)
    before = api.predict(model, name)["predictions"]
    assert api.send(f"/v1/datasets/{name}", verb="PUT", data={"a": [1]}).status_code == 200
    assert api.get(f"/v1/datasets/{name}")["rows"] == 1
    listed = api.get("/v1/datasets", cursor=name[:-1], limit=1000)["items"]  # other tests have filled the first page
    assert name in [item["name"] for item in listed]
    assert api.client.delete(f"/v1/datasets/{name}").status_code == 204
    problem_of(api.client.get(f"/v1/datasets/{name}"), 404)
    assert api.predict(model, data)["predictions"] == before


def test_types_come_from_every_row_group(start, tmp_path):
    api, rows = start(), 230_000
    frame = pd.DataFrame({"code": np.arange(rows) % 2 + 1, "y": np.arange(rows) % 2 / 4}).astype({"code": str})
    frame.loc[rows - 1, "code"] = "01"
    response = api.client.put(
        "/v1/datasets/big", content=frame.to_csv(index=False), headers={"content-type": "text/csv"}
    )
    assert [column["type"] for column in response.json()["columns"]] == ["category", "number"]
    (path,) = (tmp_path / "store/datasets").iterdir()
    metadata = pq.read_metadata(path)
    assert [metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)] == [100_000, 100_000, 30_000]
    assert figures(api.fit("ols", "y ~ code", "big")) == pytest.approx([0.25, -0.25, 0])


def test_a_refused_upload_changes_nothing(start, tmp_path):
    api = start()
    put(api, "d", b"x\n1\n")
    assert api.refused("/v1/datasets/d", verb="PUT", data=b"x;y\n1.100;2\n")["code"] == "ambiguous_number"
    assert api.get("/v1/datasets/d")["columns"][0]["max"] == 1
    assert len(list((tmp_path / "store/datasets").iterdir())) == 1
