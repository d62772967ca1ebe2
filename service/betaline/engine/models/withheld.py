"""Which figures a model withholds, because its own warnings show them to be wrong.

They are worked out from the warnings on reading, so the stored numbers stay whole and the model still predicts.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from betaline.engine.fitting.options import CONFIDENCE
from betaline.engine.models.coefficients import CoefficientTable, coefficient_table
from betaline.engine.models.model import Model

# Each reason is under the code of its warning. A fit that lacks errors lacks all that follows from them.
_NO_ERRORS = {
    "not_converged": "The search did not converge, so the fit has no errors, tests or intervals.",
    "extreme_quantile": "Too few rows lie beyond the quantile, so the fit has no errors, tests or intervals.",
}
_NO_CONFIDENCE = _NO_ERRORS | {
    "after_selection": "The same rows chose the terms, so tests and confidence intervals would be too hopeful. "
    "Fitting the chosen `formula` without `select` gives the textbook ones."
}
_NO_TESTS = _NO_CONFIDENCE | {"perfect_fit": "The fit is essentially perfect, so there is no error to test against."}


def why_no_errors(model: Model) -> str | None:
    """Why there are no standard errors, and no intervals about predictions."""
    return _reason(model, _NO_ERRORS)


def why_no_confidence(model: Model) -> str | None:
    """Why coefficients and effects have no confidence intervals."""
    return _reason(model, _NO_CONFIDENCE)


def why_no_tests(model: Model) -> str | None:
    """Why coefficients, terms and effects have no test statistics or p-values."""
    return _reason(model, _NO_TESTS)


def _reason(model: Model, reasons: Mapping[str, str]) -> str | None:
    return next((reasons[notice.code] for notice in model.notices if notice.code in reasons), None)


def stated_coefficients(model: Model) -> CoefficientTable:
    """The table of coefficients, with NaN for what is withheld. A coefficient on its bound has no error."""
    table = coefficient_table(model.estimate, model.recipe.options[CONFIDENCE])
    infinite = model.estimate.unbounded & model.is_separated & np.isnan(table.std_error)
    held = model.encoding.held(table.estimate)
    withheld = {
        **dict.fromkeys(("estimate", "ratio", "standardized"), infinite),
        **dict.fromkeys(("statistic", "p_value"), held | bool(why_no_tests(model))),
        **dict.fromkeys(("ci_low", "ci_high"), held | bool(why_no_confidence(model))),
        "std_error": held | bool(why_no_errors(model)),
    }
    return replace(table, **{name: np.where(where, np.nan, getattr(table, name)) for name, where in withheld.items()})


def stated_statistics(model: Model) -> dict[str, float]:
    """The fit's statistics, with NaN for what is withheld. A perfect fit's likelihood measures only its rounding."""
    withheld = ["f_statistic", "f_p_value"] if why_no_tests(model) else []
    if any(notice.code == "perfect_fit" for notice in model.notices):
        withheld += ["log_likelihood", "aic", "bic"]
    return {name: np.nan if name in withheld else value for name, value in model.estimate.statistics.items()}
