"""Principal component regression against scikit-learn."""

from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.engine.samples import correlated
from tests.engine.support import fitted, predicted, refusal


def test_principal_component_regression():
    x, signal, table, _ = correlated()
    model = fitted("pcr", "y ~ .", table.assign(y=signal), components=4)
    reference = make_pipeline(StandardScaler(), PCA(4), LinearRegression()).fit(x, signal)
    assert_allclose(predicted(model, table).values, reference.predict(x))
    assert refusal("pcr", "y ~ .", table.assign(y=signal), components=16).faults[0].field == "components"
