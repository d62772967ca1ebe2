"""A float32 or float16 means the decimal that it prints as."""

import numpy as np
import pandas as pd
import pytest

from betaline.tables.cells.short_floats import as_printed
from tests.support import arrow_stream, figures

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.integers(0, 2**32, 50_000, dtype=np.uint32).view(np.float32),
        np.float32(RANDOM.integers(0, 2**24, 50_000) / 2.0 ** RANDOM.integers(0, 20, 50_000)),
        np.float32(np.round(RANDOM.normal(size=5000), 2)),
        np.float32(2.0 ** np.arange(-149, 128)),
        np.float32([0, -0.0, np.nan, np.inf, -np.inf, 1e10, 1e-10]),
        np.float32(RANDOM.normal(size=100))[::3],
        np.float16([0.3, 0.1, 1.5, np.nan]),
    ],
    ids=["any bits", "ties", "cents", "powers of two", "special", "strided", "half"],
)
def test_it_equals_printing_and_parsing(values):
    np.testing.assert_array_equal(as_printed(values), [float(str(value)) for value in values])


@pytest.fixture
def tenths():
    random = np.random.default_rng(0)
    return pd.DataFrame({"x": random.integers(1, 8, 400) / 10, "y": random.normal(size=400).round(3)})


@pytest.mark.parametrize("formula", ["y ~ cut(x, c(0, 0.3, 0.6, 1))", "y ~ I(x > 0.3) + I(x == 0.2)", "y ~ C(x)"])
def test_a_fit_is_that_of_the_decimals(api, tenths, formula):
    expected, singles = api.fit("ols", formula, tenths, where="x <= 0.6 | y > 0"), tenths.astype("float32")
    for data in (arrow_stream(singles), api.upload(singles.to_parquet())):
        np.testing.assert_allclose(figures(api.fit("ols", formula, data, where="x <= 0.6 | y > 0")), figures(expected))


def test_the_training_rows_show_no_drift(api, tenths):
    path = f"/v1/models/{api.fit('ols', 'y ~ x', tenths)['name']}/drift"
    assert api.ok(path, data=tenths.astype("float32").to_parquet())["drift"] == api.ok(path, data=tenths)["drift"]


def test_a_json_tensor_means_its_decimals(api, tenths):
    model = api.fit("ols", "y ~ I(x > 0.3)", tenths)
    tensor = {"name": "x", "shape": [2], "datatype": "FP32", "data": [float(np.float32(0.3)), 0.300000001]}
    answer = api.ok(f"/v2/models/{model['name']}/infer", inputs=[tensor])
    np.testing.assert_allclose(answer["outputs"][0]["data"], np.cumsum(figures(model)))
