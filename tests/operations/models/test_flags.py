"""Imputing booleans, and refitting a softmax of two classes."""

import numpy as np
import pandas as pd
import pytest

from tests.support import figures

ROWS = {"a flag": [True, True, None, True, False, False], "y": [1, 2, 3, 4, 6, 5]}
FRAME = pd.DataFrame(ROWS)


@pytest.mark.parametrize(
    ("term", "means"),
    [("impute(`a flag`)", (5.5, 2.5)), ("impute(`a flag`, 0)", (14 / 3, 7 / 3)), ("impute(`a flag`, 1)", (5.5, 2.5))],
)
def test_a_gap_among_booleans_is_filled(api, term, means):
    for data in (ROWS, FRAME.to_csv(index=False).encode(), FRAME.to_parquet(), api.upload(ROWS)):
        model = api.fit("ols", f"y ~ {term}", data)
        np.testing.assert_allclose(np.cumsum(figures(model)), means)
    predicted = api.predict(model, {"a flag": [False, True, None]})["predictions"]
    np.testing.assert_allclose(predicted, [*means, means["0" not in term]])
    np.testing.assert_allclose(figures(api.ok(f"/v1/models/{model['name']}/refit")), figures(model))


def test_a_softmax_of_two_classes_is_refitted(api):
    rows = {"x": [1, 2, 3, 4, 5, 6], "y": ["a", "b", "a", "a", "b", "b"]}
    model = api.fit("softmax", "y ~ x", rows)
    np.testing.assert_allclose(figures(api.ok(f"/v1/models/{model['name']}/refit", data=rows)), figures(model))
