"""Fit a data frame in the engine, and view its diagnostics as data frames."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.tools.sm_exceptions import DomainWarning

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.assumptions import run_tests
from betaline.engine.diagnostics.findings import Diagnosis
from betaline.engine.diagnostics.residuals import compute_residuals
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.term_tests import drop_one_tests
from betaline.engine.models.fit import fit
from betaline.engine.models.recipe import Method
from tests.engine.diagnostics.sound_models import SOUND

CANONICAL = [("logistic", "event", sm.families.Binomial()), ("poisson", "count", sm.families.Poisson())]


def sample_of(family, formula, data, new=None, **options):
    """A fit of `data`, beside those rows or the `new` ones."""
    model = fit(formula, data, Method.of(family, **options))
    return Sample.of(model, frame_of(data, model.recipe.needs)) if new is None else beside(model, new)


def beside(model, new):
    return replace(Sample.of(model, frame_of(new, model.recipe.needs)), is_training=False)


def residuals_of(sample):
    return pd.DataFrame(vars(compute_residuals(sample)))


def assumptions_of(sample):
    return pd.DataFrame(run_tests(sample)).set_index("name")[["statistic", "p_value", "df"]]


def terms_of(sample):
    return pd.DataFrame(drop_one_tests(sample)).set_index("term")


def unusual_kinds(sample):
    """By row number, the most influential first."""
    unusual = Diagnosis.of(sample).unusual
    return dict(zip(sample.row_numbers[unusual.positions], unusual.kinds, strict=True))


def findings_of(sample):
    return {finding.code: finding.message for finding in Diagnosis.of(sample).findings}


def findings(family, table, formula="y ~ a + b", **options):
    return findings_of(sample_of(family, formula, table, **options))


def simulate(family, rows, seed, bend=0.0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    eta = 0.3 + 0.7 * a - 0.4 * b + bend * b**2
    draws = {
        "ols": random.normal(eta),
        "logistic": eta + random.logistic(size=rows) > 0,
        "poisson": random.poisson(np.exp(eta)),
    }
    return pd.DataFrame({"a": a, "b": b, "y": draws[family]})


def noise(rows=500):
    return np.random.default_rng(9).normal(size=rows)


LOG = sm.families.links.Log()
# For each of `SOUND` that statsmodels has: its family there, and whether the dispersion is estimated.
REFERENCES = {
    "gamma": (sm.families.Gamma(LOG), True),
    "weighted_gamma": (sm.families.Gamma(LOG), True),
    "inverse_gamma": (sm.families.Gamma(), True),
    "tweedie": (sm.families.Tweedie(LOG, 1.5), True),
    "given_theta": (sm.families.NegativeBinomial(alpha=1 / 2), False),
    "quasi_poisson": (sm.families.Poisson(), True),
    "quasi_binomial": (sm.families.Binomial(), True),
    "probit": (sm.families.Binomial(sm.families.links.Probit()), False),
    "cloglog": (sm.families.Binomial(sm.families.links.CLogLog()), False),
}


def reference_fit(name, formula, table):
    """The fit of statsmodels, and the dispersion that R would give it."""
    kind, is_estimated = REFERENCES[name]
    weights = table.get(SOUND[name][1].get("weights"))
    with warnings.catch_warnings(action="ignore", category=DomainWarning):
        model = smf.glm(formula, table.astype({"y": float}), family=kind, var_weights=weights)
    found = model.fit(tol=1e-13, scale=1.0)
    return found, found.pearson_chi2 / found.df_resid if is_estimated else 1.0
