"""The lasso and the elastic net."""

import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet
from sklearn.preprocessing import StandardScaler

from tests.engine.samples import correlated
from tests.engine.support import figures, fitted


@pytest.mark.parametrize("rows", [120, 10])
@pytest.mark.parametrize(("family", "l1_ratio"), [("lasso", 1), ("elastic_net", 0.5)])
def test_lasso_and_elastic_net(family, l1_ratio, rows):
    x, signal, table, random = correlated(rows)
    y = signal + random.normal(size=rows)
    found = figures(fitted(family, "y ~ .", table.assign(y=y), penalty=0.1))[1:]
    reference = ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-14, max_iter=10**6).fit(StandardScaler().fit_transform(x), y)
    assert_allclose(found * x.std(axis=0), reference.coef_, rtol=1e-7)
    assert 0 < (found == 0).sum() < 15


def test_a_cross_validated_lasso_returns_its_curve():
    _, signal, table, random = correlated(400)
    model = fitted("lasso", "y ~ .", table.assign(y=signal + random.normal(size=400)))
    curve = model.estimate.curve
    assert model.estimate.penalty == curve.penalties[curve.deviances.argmin()]
    assert curve.deviances.min() == pytest.approx(1, abs=0.2)
    assert figures(model)[1:4].all()
