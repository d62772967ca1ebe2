"""A float32 or float16 means the decimal that it prints as."""

import numpy as np
import pytest

from betaline.tables.short_floats import as_printed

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
