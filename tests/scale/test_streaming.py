"""Datasets in parts, fits that stream them, and scoring them."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.scale.cases import FITS, awkward_data
from tests.support import LINE, assert_same_fit, codes, figures, mixed_data, path_of, problem_of

# Between them, these read every kind of column and of target. tests/engine/data streams all of the fits.
WAYS_TO_READ = ["ols", "collinear", "logistic", "separated", "shares", "no row left out", "poisson"]


def as_csv(frame, index):
    return frame.to_csv(index=index).encode()


def rows_of(api, name):
    return pd.read_parquet(io.BytesIO(api.client.get(f"/v1/datasets/{name}/rows?format=parquet").content))


@pytest.fixture
def streaming(start, monkeypatch):
    monkeypatch.delattr("betaline.datasets.training.RowsInMemory.train")
    return start(stream_from_bytes=0)


@pytest.fixture(scope="module")
def in_memory(api):
    return {case: api.fit(*FITS[case][:2], awkward_data(), **FITS[case][2]) for case in WAYS_TO_READ}


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, as_csv])
@pytest.mark.parametrize("case", WAYS_TO_READ)
def test_a_streamed_fit_equals_one_in_memory(in_memory, streaming, case, save):
    family, formula, fields = FITS[case]
    model = streaming.fit(family, formula, streaming.upload_in_parts(awkward_data(), 200, save), **fields)
    assert_same_fit(model, in_memory[case])
    assert model["data_sha256"] == in_memory[case]["data_sha256"]


@pytest.mark.parametrize("case", ["poisson", "logistic", "shares"])
def test_a_streamed_fit_keeps_its_rows_for_diagnostics(api, in_memory, streaming, case):
    family, formula, fields = FITS[case]
    model = streaming.fit(family, formula, streaming.upload_in_parts(awkward_data(), 500), **fields)
    found, expected = (
        streaming.get(f"{path_of(model)}/residuals"),
        api.get(f"{path_of(in_memory[case])}/residuals"),
    )
    pd.testing.assert_frame_equal(pd.DataFrame(found["residuals"]), pd.DataFrame(expected["residuals"]), rtol=1e-8)


@pytest.mark.parametrize(("column", "value"), [("a", "1.2.3"), ("w", -1)])
def test_a_bad_cell_is_named_by_its_row_in_the_whole_dataset(streaming, data, column, value):
    data = data.astype({column: object})
    data.loc[249, column] = value
    problem = streaming.fit_refused("ols", "amount ~ a", streaming.upload_in_parts(data, 100, as_csv), weights="w")
    assert (problem["errors"][0]["row"], problem["errors"][0]["column"]) == (250, column)
    assert "Row 250" in problem["detail"]


def test_a_columns_type_comes_from_every_part(streaming, data):
    data["code"] = np.repeat(["1", "2", "x1", "x2", "y1", "y2"], 50)
    model = streaming.fit("ols", "amount ~ code", streaming.upload_in_parts(data, 100, as_csv))
    np.testing.assert_allclose(figures(model)[0], data.amount[:50].mean())
    assert len(model["coefficients"]) == 6


def test_what_cannot_stream_says_so_only_when_the_data_is_too_large(start):
    api = start(max_memory_bytes=2_000_000)
    small, large = api.upload(mixed_data(300)), api.upload_in_parts(mixed_data(60_000), 5000)
    assert api.fit("huber", "amount ~ a", small)["converged"]
    for family, formula, said in [("huber", "amount ~ a", "huber"), ("ols", "amount ~ lag(a, 1)", "lag()")]:
        problem = api.refused("/v1/models", 413, name="m", family=family, formula=formula, data=large)
        assert (problem["code"], said in problem["detail"]) == ("cannot_stream", True)
    model = api.fit("ols", "amount ~ a", large)
    assert (model["rows"]["used"], model["data_kept"]) == (60_000, False)


def test_a_retry_is_recognised_by_the_datasets_content(streaming, data):
    def fit(**fields):
        rows = streaming.upload(data, name="rows")
        return streaming.send(
            "/v1/models",
            name="m",
            family="ols",
            formula="amount ~ g",
            data=rows,
            headers={"Idempotency-Key": "k"},
            **fields,
        )

    assert fit().json()["version"] == fit().json()["version"] == 1
    problem_of(fit(na_values=["low"]), 409)


@pytest.mark.parametrize(
    ("family", "formula", "fields"),
    [
        ("ols", "amount ~ a + g", {"interval": "prediction"}),
        ("softmax", "kind ~ a + g", {}),
        ("ols", "count ~ lag(count, 1) + b", {}),
    ],
)
def test_scoring_a_dataset_equals_predicting_it(api, family, formula, fields):
    data, fields = awkward_data(), fields | {"id": "row", "on_invalid": "null"}
    path, source = path_of(api.fit(family, formula, data)), api.upload_in_parts(data, 500)
    accepted = api.start_job(f"{path}/score", data=source, output=f"{source}-scored", **fields)
    assert api.finished(accepted)["state"] == "succeeded"
    direct = api.send(f"{path}/predict?format=parquet", data=data, **fields)
    pd.testing.assert_frame_equal(rows_of(api, f"{source}-scored"), pd.read_parquet(io.BytesIO(direct.content)))
    assert ",".join(codes(api.get(f"{accepted.headers['location']}/result"))) == direct.headers["betaline-warnings"]


def test_a_failed_scoring_job_names_the_row_and_leaves_the_output_as_it_was(start, data):
    api = start()
    path, output = path_of(api.fit("ols", "amount ~ g", data)), api.upload(LINE)
    data.loc[249, "g"] = "new"
    job = api.finished(api.start_job(f"{path}/score", data=api.upload_in_parts(data, 100), output=output))
    assert job["error"]["errors"][0]["row"] == 250
    assert rows_of(api, output).to_dict("list") == LINE
    assert api.store.orphans(0) == []
    problem_of(api.send(f"{path}/score", data=output, output="other"))
