import numpy as np
import pytest

from betaline.engine.diagnostics.autocorrelation import durbin_watson


@pytest.mark.parametrize("rows", [20, 150])
def test_durbin_watson_p_values_match_simulation(rows):
    random = np.random.default_rng(0)
    basis = np.linalg.qr(np.vander(np.linspace(0, 1, rows), 3))[0].T
    noise = random.normal(size=(20_000, rows))
    residuals = noise - noise @ basis.T @ basis
    simulated = np.square(np.diff(residuals)).sum(axis=1) / np.square(residuals).sum(axis=1)
    for one in residuals[:3]:
        found = durbin_watson(one, np.array_split(basis, 3, axis=1), 3)
        assert found.p_value == pytest.approx((simulated < found.statistic).mean(), abs=0.012)
