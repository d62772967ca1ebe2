import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

from betaline.engine.diagnostics.collinearity import measure_collinearity
from tests.engine.diagnostics.support import (
    sample_of,
)
from tests.support import mixed_data


@pytest.mark.parametrize("rows", [60, 20_000])
def test_inflation_factors_and_the_condition_number(rows):
    data = mixed_data(rows)
    found = measure_collinearity(sample_of("ols", "amount ~ g + a + b", data))
    x = smf.ols("amount ~ g + a + b", data.assign(b=(data.b - 3e5) / 1e4)).exog
    assert_allclose(found.vif[1:], [variance_inflation_factor(x, at) for at in range(1, 5)])
    assert found.condition_number == pytest.approx(np.linalg.cond(stats.zscore(x[:, 1:])))
