"""What must not change a fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.models.model import RowCounts
from tests.engine.support import figures, fitted, predicted, terms

FITS = [
    ("ols", "amount", {}),
    ("ridge", "amount", {"penalty": 0.3}),
    ("logistic", "event", {}),
    ("logistic", "event", {"penalty": 0.02}),
    ("softmax", "kind", {}),
    ("poisson", "count", {"exposure": "years"}),
]


each_fit = pytest.mark.parametrize(("family", "target", "options"), FITS)


@each_fit
def test_row_and_column_order(data, family, target, options):
    shuffled = data.sample(frac=1, random_state=1)[data.columns[::-1]]
    first, second = (fitted(family, f"{target} ~ a + b + g", table, **options) for table in (data, shuffled))
    assert terms(first) == terms(second)
    for key in ("estimate", "std_error"):
        assert_allclose(figures(first, key), figures(second, key), rtol=1e-8)


@each_fit
def test_units(data, family, target, options):
    rescaled = data.assign(a=data.a * 1e-9, b=data.b * 1e6 + 1e13)
    first, second = (fitted(family, f"{target} ~ a + b + g", table, **options) for table in (data, rescaled))
    assert_allclose(figures(first, "standardized"), figures(second, "standardized"), rtol=1e-7)
    key = "probabilities" if first.classes else "values"
    assert_allclose(getattr(predicted(first, data), key), getattr(predicted(second, rescaled), key), rtol=1e-8)


@each_fit
def test_integer_weights_are_repeated_rows(data, family, target, options):
    data.loc[:9, "k"] = 0
    weighted = fitted(family, f"{target} ~ a + b + g", data, weights="k", **options)
    repeated = fitted(family, f"{target} ~ a + b + g", data.loc[data.index.repeat(data.k)], **options)
    assert_allclose(figures(weighted), figures(repeated), rtol=1e-8)
    assert weighted.rows == RowCounts(used=290, dropped=10)


@each_fit
def test_incomplete_rows_are_as_if_absent(data, family, target, options):
    data.loc[3, "a"] = np.nan
    data.loc[[3, 8], "g"] = None
    formula = f"{target} ~ scale(a) + g"
    holed, whole = (fitted(family, formula, table, **options) for table in (data, data.dropna()))
    assert_allclose(figures(holed), figures(whole), rtol=1e-9)
    assert holed.rows == RowCounts(used=298, dropped=2)
    assert "2 in 'g', 1 in 'a'" in holed.notices[0].message
