"""Formulas as they are written in R and in statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tests.engine.support import as_json, assert_same_inference, figures, fitted, from_json, predicted, refusal, terms
from tests.support import mixed_data

TABLE = mixed_data(200)
ROWS = {name: np.asarray(TABLE[name]) for name in TABLE}


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("factor(k) + as.factor(g)", "C(k) + g"),
        ('relevel(factor(g), ref = "mid")', 'C(g, ref="mid")'),
        ("relevel(g, 3)", 'C(g, ref="top")'),
        ('factor(g, levels=c("mid", "low", "top"))', 'C(g, ref="mid")'),
        ("C(g, Treatment(reference='top'))", 'C(g, ref="top")'),
        ("C(k, Treatment(2)) + C(g, Treatment(2))", 'C(k, ref=2) + C(g, ref="top")'),
        ('np.log(Q("w")) + I(a**2) + np.square(b - 1)', "log(w) + I(a^2) + I((b - 1)^2)"),
        ("(a + b + w)**2", "(a + b + w)^2"),
        ("poly(a, 2, raw=TRUE) + splines::ns(w, 2)", "poly(a, 2) + ns(w, 2)"),
        ("np.where(w > 1 and k < 3, np.minimum(a, 5), 0)", "ifelse(w > 1 & k < 3, pmin(a, 5), 0)"),
        ("as.numeric(is.na(a) || w > 1)", "I(is_missing(a) | w > 1)"),
    ],
)
def test_another_spelling_gives_the_same_terms_under_our_names(theirs, ours):
    found, expected = (fitted("ols", f"amount ~ {right}", ROWS) for right in (theirs, ours))
    assert terms(found) == terms(expected)
    assert_allclose(figures(found), figures(expected), rtol=1e-12)
    assert terms(from_json(as_json(found))) == terms(expected)


def test_logarithms_to_other_bases_equal_statsmodels():
    formula = "np.log2(w) ~ np.log10(years) + C(k, Treatment(3))"
    reference = smf.ols(formula, TABLE).fit()
    assert_allclose(predicted(fitted("ols", formula, ROWS), ROWS).values, reference.fittedvalues)
    assert_allclose(
        predicted(fitted("ols", "log(w, 2) ~ log(years, 3) + C(k)", ROWS), ROWS).values, reference.predict()
    )


@pytest.mark.parametrize(
    ("written", "offset"),
    [
        ("offset(log(years))", np.log(TABLE.years)),
        ("offset(shift)", TABLE["shift"]),
        ("offset(log(years / 10)) + offset(2 * shift)", np.log(TABLE.years / 10) + 2 * TABLE["shift"]),
    ],
)
def test_an_offset_in_the_formula_is_fitted_stored_and_scored(written, offset):
    model = from_json(as_json(fitted("poisson", f"count ~ a + {written}", ROWS, dispersion="fixed")))
    reference = sm.GLM(ROWS["count"], sm.add_constant(ROWS["a"]), sm.families.Poisson(), offset.to_numpy()).fit()
    assert_same_inference(model, reference)
    assert_allclose(predicted(model, ROWS).values, reference.fittedvalues, rtol=1e-7)


def test_events_and_others_are_shares_of_trials():
    events, others = ROWS["count"], ROWS["k"] - 1
    model = fitted("logistic", "cbind(count, k - 1) ~ a", ROWS)
    tried = events + others > 0
    counts = np.column_stack([events, others])[tried]
    assert_same_inference(model, sm.GLM(counts, sm.add_constant(ROWS["a"][tried]), sm.families.Binomial()).fit())
    assert "0 or more" in refusal("logistic", "cbind(count, k - 2) ~ a", ROWS).detail
    assert "are the weights" in refusal("logistic", "cbind(count, k) ~ a", ROWS, weights="w").detail
    assert "logistic" in refusal("ols", "cbind(count, k) ~ a", ROWS).detail


@pytest.mark.parametrize(
    ("formula", "means", "write"),
    [
        ("amount ~ poly(a, 2, raw=FALSE)", "orthogonal", "poly(x, 2)"),
        ("amount ~ s(a)", "penalised smooth", "ns(x, df=4)"),
        ("amount ~ a + (a | g)", "random effect", "C(g)"),
        ("amount ~ g/a", "nests", "a + a:b"),
        ("Surv(years, event) ~ a", "censored", "offset(log(time))"),
        ("amount ~ cut(a, 4)", "one width", "bins(x, 5)"),
        ("amount ~ C(g, Sum)", "contrasts", "C(g)"),
        ("amount ~ max(a, 3)", "whole column", "pmax(x, 0)"),
        ("amount ~ (a > 3)", "condition", "I(x > 1)"),
        ("amount ~ I(1 < a < 3)", "do not chain", "1 < x & x < 5"),
    ],
)
def test_what_is_not_offered_is_explained(formula, means, write):
    detail = refusal("ols", formula, ROWS).detail
    assert means in detail
    assert write in detail


@pytest.mark.parametrize(("name", "meant"), [("lgo", "log"), ("imput", "impute"), ("Ns", "ns"), ("sin", None)])
def test_only_a_plausible_function_is_suggested(name, meant):
    detail = refusal("ols", f"amount ~ {name}(a)", ROWS).detail
    assert f"Did you mean '{meant}'?" in detail if meant else "Did you mean" not in detail


def test_a_column_may_have_the_name_of_a_constant():
    table = pd.DataFrame({"true": ROWS["a"], "NA": ROWS["b"], "offset": ROWS["w"], "y": ROWS["amount"]})
    model = fitted("ols", "y ~ I(true - NA) + offset", dict(table))
    assert [column.name for column in model.encoding.inputs] == ["true", "NA", "offset"]
