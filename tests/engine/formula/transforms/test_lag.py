"""Lags against shifted columns."""

import numpy as np
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from betaline.engine.models.model import RowCounts
from tests.engine.support import figures, fitted, terms


def test_a_dropped_row_never_shifts_the_lags(series):
    series.loc[50, "x"] = series.loc[90, "y"] = np.nan
    model = fitted("ols", "y ~ lag(y, 1) * (x + lag(x, 1))", series)
    reference = smf.ols("y ~ y1 + x + x1 + y1:x + y1:x1", series.assign(y1=series.y.shift(), x1=series.x.shift())).fit()
    assert terms(model)[-1] == "lag(y, 1):lag(x, 1)"
    assert_allclose(figures(model), reference.params)
    assert model.rows == RowCounts(used=195, dropped=5)
