"""Fit a data frame in the engine, and view its diagnostics as data frames."""

from dataclasses import replace

import numpy as np
import pandas as pd
import statsmodels.api as sm

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.anova import drop_one_tests
from betaline.engine.diagnostics.assumptions import run_tests
from betaline.engine.diagnostics.findings import Diagnosis
from betaline.engine.diagnostics.residuals import compute_residuals
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.models.fit import fit
from betaline.engine.models.recipe import Method

CANONICAL = [("logistic", "event", sm.families.Binomial()), ("poisson", "count", sm.families.Poisson())]


def sample_of(family, formula, data, new=None, **options):
    """A fit of `data`, beside those rows or the `new` ones."""
    model = fit(formula, data, Method.of(family, **options))
    frame = frame_of(data if new is None else new, model.recipe.needs)
    return replace(Sample.of(model, frame), is_training=new is None)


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
