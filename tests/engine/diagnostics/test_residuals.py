import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.engine.diagnostics.sound_models import SOUND, sound_rows
from tests.engine.diagnostics.support import (
    CANONICAL,
    REFERENCES,
    reference_fit,
    residuals_of,
    sample_of,
)


@pytest.mark.parametrize(("family", "target", "kind"), CANONICAL)
def test_residuals_of_a_glm(data, family, target, kind):
    found = residuals_of(sample_of(family, f"{target} ~ a + g", data, offset="shift", dispersion="fixed"))
    fit = smf.glm(f"{target} ~ a + g", data, family=kind, offset=data["shift"]).fit(tol=1e-13)
    influence = fit.get_influence()
    leverage = influence.hat_matrix_diag
    expected = [fit.resid_response, fit.resid_pearson, fit.resid_deviance, leverage, influence.cooks_distance[0]]
    assert_allclose(found[["residual", "pearson", "deviance", "leverage", "cooks_distance"]].T, expected, rtol=1e-6)
    assert_allclose(found.standardized, fit.resid_deviance / np.sqrt(1 - leverage), rtol=1e-6)


@pytest.mark.parametrize("name", REFERENCES)
def test_residuals_and_influence_follow_rs_formulas(name):
    family, options, _ = SOUND[name]
    table = sound_rows(name, 200, 0)
    found = residuals_of(sample_of(family, "y ~ a + b", table, **options))
    fit, dispersion = reference_fit(name, "y ~ a + b", table)
    pearson = fit.resid_pearson
    deviance = fit.resid_deviance
    hat = fit.get_hat_matrix_diag(observed=False)
    without = (fit.deviance - deviance**2 / (1 - hat)) / (fit.df_resid - 1) if REFERENCES[name][1] else 1
    expected = {
        "pearson": pearson,
        "deviance": deviance,
        "leverage": hat,
        "standardized": deviance / np.sqrt(dispersion * (1 - hat)),
        "studentized": np.sign(deviance) * np.sqrt((deviance**2 + hat * pearson**2 / (1 - hat)) / without),
        "cooks_distance": (pearson / (1 - hat)) ** 2 * hat / (3 * dispersion),
    }
    assert_allclose(found[list(expected)], pd.DataFrame(expected), rtol=1e-5, atol=1e-7)
