"""Forecasts against statsmodels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.ar_model import AutoReg

from tests.engine.support import fitted, notices, predicted


@pytest.mark.parametrize(("target", "restore"), [("y", np.array), ("log(y)", np.exp)])
def test_a_forecast_feeds_predictions_back(series, target, restore):
    model = fitted("ols", f"{target} ~ lag({target}, 1) + lag({target}, 2)", series.assign(y=restore(series.y)))
    answer = predicted(model, {"y": [*restore(series.y[-2:]).tolist(), None, None, None]}, interval="prediction")
    assert np.isnan(answer.values[:2]).all()
    assert_allclose(answer.values[2:], AutoReg(series.y.to_numpy(), 2).fit().forecast(3))
    assert np.isfinite(answer.upper).tolist() == [False, False, True, False, False]
    assert "forecast" in notices(answer)
