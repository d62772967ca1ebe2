"""Long numeric columns are gathered side by side, and hashed when a dataset is stored. Neither changes an answer."""

import numpy as np
import pandas as pd
import pytest

from tests.support import arrow_stream, assert_same_fit

ROWS = 140_000
FORMULA = "y ~ x + count + single + gaps + C(code)"


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS)
    return pd.DataFrame(
        {
            "x": x,
            "count": random.integers(-1, 9, ROWS),
            "single": random.normal(size=ROWS).astype("float32"),
            "gaps": np.where(random.random(ROWS) < 0.01, np.nan, random.normal(size=ROWS)),
            "code": random.integers(3, size=ROWS),
            "y": x + random.normal(size=ROWS),
        }
    )


@pytest.mark.parametrize("stream_from_bytes", [0, 2**30])
@pytest.mark.parametrize("fields", [{}, {"na_values": ["-1"]}])
def test_a_dataset_and_batches_give_the_model_of_one_batch(start, rows, fields, stream_from_bytes):
    api = start(stream_from_bytes=stream_from_bytes)
    expected = api.fit("ols", FORMULA, arrow_stream(rows, ROWS), **fields)
    for data in (arrow_stream(rows, 30_000), api.upload(rows.to_parquet()), api.upload_in_parts(rows, 120_000)):
        found = api.fit("ols", FORMULA, data, **fields)
        assert_same_fit(found, expected)
        assert found["data_sha256"] == expected["data_sha256"]


def test_an_infinity_in_a_later_batch_is_named_by_its_row(api, rows):
    faulty = rows.assign(x=rows.x.mask(rows.index == 99_999, np.inf))
    problem = api.fit_refused("ols", FORMULA, arrow_stream(faulty, 30_000))
    assert (problem["code"], problem["errors"][0]["row"]) == ("not_finite", 100_000)
