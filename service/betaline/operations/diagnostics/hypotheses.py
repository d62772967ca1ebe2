"""Test linear hypotheses about a stored model's coefficients."""

from collections.abc import Iterator

import numpy as np

from betaline.engine.diagnostics.hypotheses import HypothesisTest, Restrictions, wald_tests
from betaline.engine.diagnostics.term_tests import covariance_factor
from betaline.engine.models.combination import refuse_combination
from betaline.engine.models.model import Model
from betaline.engine.models.withheld import why_no_errors, why_no_tests
from betaline.errors import Notice, invalid, listing
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.subject import examine
from betaline.operations.segment_descriptions import group_named
from betaline.operations.services import Services
from betaline.schemas.effects import EffectsOptions
from betaline.schemas.hypotheses import HypothesesRequest
from betaline.tables.writing import ResultTable

_ABOUT_THE_ERRORS = (
    "separation",
    "collinear",
    "overdispersion",
    "on_bound",
    "few_clusters",
    "covariance_repaired",
    "covariance_undefined",
    "perfect_fit",
    "after_selection",
    "not_converged",
    "extreme_quantile",
)


@np.errstate(all="ignore")
def list_hypotheses(services: Services, ref: str, request: HypothesesRequest) -> Answer:
    stored = services.load(ref)
    refuse_combination(stored.model, "tests of their coefficients")
    model = stored.model
    if model.segments is not None or request.group is not None:
        model = model.of_group(group_named(model, request.group, "these tests"))
    _require_covariance(model)
    restrictions = Restrictions.parse(model, request.hypotheses)
    factor = model.estimate.factor
    if factor is None and model.recipe.family.likelihood and not (why_no_errors(model) or model.encoding.credibility):
        factor = covariance_factor(examine(services, stored.version.ref, EffectsOptions(group=request.group)).sample)
    tests = wald_tests(model, restrictions, factor)
    figures = ("estimate", "std_error", "statistic", "p_value")
    denominators = np.array([test.denominator for test in tests], dtype=float)
    table = ResultTable(
        {
            "name": [test.name for test in tests],
            **{figure: np.array([getattr(test, figure) for test in tests], dtype=float) for figure in figures},
            "test": ["chi_squared" if freedom == np.inf else "f" for freedom in denominators],
            "df": [test.df for test in tests],
            "df_denominator": np.where(denominators == np.inf, np.nan, denominators),
        }
    )
    notices = list(_cautions(model, tests))
    covariance = model.recipe.covariance.name
    document = {"model": stored.version.ref, "covariance": covariance, "tests": table, "warnings": notices}
    return Answer(lambda: document, lambda: table, notices, stored.version.ref)


def _require_covariance(model: Model) -> None:
    if not model.predictor.has_coefficients or (model.estimate.std_errors is None and not why_no_errors(model)):
        detail = (
            "The model has no standard errors, as after a penalty or an import of bare coefficients, so nothing can be "
            "tested. Fit it without a penalty, in a family that gives errors."
        )
        raise invalid("option_not_applicable", detail, field="hypotheses")
    if not model.predictor.is_one_likelihood:
        detail = "Each class was fitted by itself, so the model has no joint covariance. Use the family softmax."
        raise invalid("option_not_applicable", detail, field="hypotheses")


def _cautions(model: Model, tests: list[HypothesisTest]) -> Iterator[Notice]:
    yield from (notice for notice in model.notices if notice.code in _ABOUT_THE_ERRORS)
    if (untested := [test.name for test in tests if np.isnan(test.p_value)]) and not why_no_tests(model):
        message = (
            f"The model's covariance cannot test {listing(untested)}. A term has no standard error, as on a bound or "
            "where it was learnt from the target, or there are too few clusters for so many restrictions."
        )
        yield Notice("test_undefined", message)
