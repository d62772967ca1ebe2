"""A model's average marginal effects."""

import numpy as np

from betaline.engine.diagnostics.effects import Effect, marginal_effects, response_count
from betaline.engine.fitting.options import CONFIDENCE
from betaline.engine.formula.transforms import TargetLearner
from betaline.engine.models.model import Model
from betaline.engine.models.withheld import why_no_confidence, why_no_tests
from betaline.engine.numerics.significance import critical_value, two_sided_p
from betaline.errors import Notice, invalid, listing, quoted
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.subject import examine
from betaline.operations.services import Services
from betaline.reports.conventions import effect_conventions
from betaline.schemas.effects import EffectsOptions
from betaline.tables.writing import ResultTable, Values

_OF_THE_FIT = ("separation", "overdispersion", "perfect_fit", "after_selection", "not_converged", "extreme_quantile")


@np.errstate(all="ignore")
def list_effects(services: Services, ref: str, request: EffectsOptions) -> Answer:
    subject = examine(services, ref, request)
    model = subject.stored.model
    if not response_count(model):
        detail = f"A {model.recipe.family_name} model gives neither a mean nor probabilities, so it has no effects."
        raise invalid("option_not_applicable", detail)
    confidence = request.confidence or model.recipe.options[CONFIDENCE]
    effects = marginal_effects(subject.sample)
    table = _table(model, effects, confidence)
    subject.notices.extend(_cautions(model, effects))
    document = subject.document({"effects": table}, effect_conventions(model, confidence))
    del document["unavailable"]
    return Answer(lambda: document, lambda: table, subject.notices, subject.stored.version.ref)


def _table(model: Model, effects: list[Effect], confidence: float) -> ResultTable:
    responses = response_count(model)
    rows = [effect for effect in effects for _ in range(responses)]
    estimates = np.array([effect.estimates for effect in effects], dtype=float).ravel()
    errors = np.array([effect.std_error for effect in rows], dtype=float)
    if model.encoding.held(model.estimate.coefficients).any():  # an effect may rest on those coefficients alone
        errors[errors == 0] = np.nan
    statistics = np.where((errors > 0) & (why_no_tests(model) is None), estimates / errors, np.nan)
    critical = np.array([critical_value(confidence, effect.freedom) for effect in rows])
    margins = errors * (np.nan if why_no_confidence(model) else critical)
    columns: dict[str, Values] = {"term": [effect.term for effect in rows]}
    if responses > 1 and model.classes is not None:
        columns["class"] = model.classes.labels * len(effects)
    return ResultTable(
        columns
        | {
            "estimate": estimates,
            "std_error": errors,
            "statistic": statistics,
            "p_value": np.array([two_sided_p(t, row.freedom) for t, row in zip(statistics, rows, strict=True)]),
            "ci_low": estimates - margins,
            "ci_high": estimates + margins,
            "reference": [effect.reference for effect in rows],
        }
    )


def _cautions(model: Model, effects: list[Effect]) -> list[Notice]:
    notices = [notice for notice in model.notices if notice.code in (*_OF_THE_FIT, "on_bound")]
    if undefined := [effect.term for effect in effects if not np.isfinite(effect.estimates).all()]:
        message = (
            f"These have no effect that one figure can state: {listing(undefined)}. The derivative does not exist in "
            "some row, as for sqrt(x) at 0; or the input acts only by steps that depend on other columns; or its terms "
            "depend on others."
        )
        notices.append(Notice("effect_undefined", message))
    if learnt := [text for text, transform in model.encoding.learners.items() if isinstance(transform, TargetLearner)]:
        message = (
            f"The values of {listing(learnt)} were learnt from the target, so the effects of those inputs have no "
            "errors or tests. The p-value of such a term's coefficient tests whether its levels differ."
        )
        notices.append(Notice("learnt_from_target", message))
    if model.prediction_scale is not None and model.classes is None:
        message = f"The effects are on {quoted(model.prediction_scale)}, not transformed back."
        notices.append(Notice("transformed_target", message))
    return notices
