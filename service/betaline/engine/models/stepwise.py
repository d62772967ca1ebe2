"""Stepwise selection of whole terms, in both directions from the full model, as R's `step` does it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.fitting.options import SELECT
from betaline.engine.formula.terms import Specification, Term
from betaline.engine.formula.variables import label_of
from betaline.engine.models.model import Model, Step
from betaline.engine.models.refitting import finite_coefficients
from betaline.engine.numerics.arrays import Ints
from betaline.engine.solvers.nested import NestedFit, NestedFits
from betaline.errors import invalid

MAX_TERMS = 150


def select_terms(
    full: Model, source: MemorySource, refit: Callable[[Specification], Model]
) -> tuple[Specification, list[Step]]:
    """Take the move that lowers −2 log L + k × parameters most, until none does. k is 2 for AIC, and log n for BIC."""
    whole = full.encoding.specification
    kind = full.recipe.options[SELECT]
    if len(whole.terms) > MAX_TERMS:
        raise invalid(
            "too_many_terms", f"`select` takes at most {MAX_TERMS} terms. Use a lasso penalty.", field="select"
        )
    if not full.estimate.statistics.get("df_residual", 0) > 0 or not full.estimate.statistics["deviance"] > 0:
        detail = "`select` needs a full model with one likelihood, and residuals left over. Use a lasso penalty."
        raise invalid("option_not_applicable", detail, field="select")
    loss = full.predictor.loss
    if loss.estimates_shape and np.isnan(full.estimate.statistics[str(kind)]):
        raise invalid("option_not_applicable", "`select` needs a full model that has a likelihood.", field="select")
    fits = NestedFits(source, loss, full.encoding.preferred_columns, finite_coefficients(full))
    price = (2 if kind == "aic" else np.log(source.rows)) * _inflation(full)
    own_columns = dict(zip(whole.terms, full.encoding.terms, strict=True))

    def columns_of(terms: tuple[Term, ...]) -> Ints | None:
        """None where the full design does not hold the model's columns, or the loss depends on the model."""
        coded = replace(full.encoding, specification=replace(whole, terms=terms)).terms
        is_coded_alike = all(own_columns[term].parts == again.parts for term, again in zip(terms, coded, strict=True))
        if loss.estimates_shape or not is_coded_alike:
            return None
        columns = [np.arange(source.width)[own_columns[term].columns] for term in terms]
        return np.concatenate([np.arange(int(whole.intercept)), *columns])

    def criteria(candidates: list[tuple[Term, ...]]) -> list[float]:
        """Up to a constant."""
        subsets = {terms: columns for terms in candidates if (columns := columns_of(terms)) is not None}
        nested = dict(zip(subsets, fits.fit(list(subsets.values())), strict=True))
        return [criterion(terms, nested.get(terms)) for terms in candidates]

    def criterion(terms: tuple[Term, ...], fit: NestedFit | None) -> float:
        specification = replace(whole, terms=terms)
        if loss.estimates_shape:
            statistics = refit(specification).estimate.statistics
            return float(price * statistics["df_model"] - 2 * statistics["log_likelihood"])
        if fit is not None:
            deviance = fit.deviance
            parameters = full.encoding.freedom(source.rows, fit.kept).parameters * full.outputs
        else:  # without some term, a category is coded by more columns than the full design has for it
            statistics = refit(specification).estimate.statistics
            deviance = statistics["deviance"]
            parameters = int(statistics["df_model"]) + whole.intercept * full.outputs
        return np.inf if np.isnan(deviance) else float(loss.misfit(source, deviance) + price * parameters)

    terms = whole.terms
    [value] = criteria([whole.terms])
    constant = full.estimate.statistics[str(kind)] - value
    steps = [Step("start", None, value + constant)]
    while moves := list(_moves(terms, whole)):
        values = criteria([after for _, after in moves])
        best, (term, after) = min(zip(values, moves, strict=True), key=lambda move: move[0])
        dropping = len(after) < len(terms)
        # On a tie, a term that adds nothing goes.
        if best > value + 1e-7 or (best > value - 1e-7 and not dropping):
            break
        terms = after
        value = best
        steps.append(Step("drop" if dropping else "add", ":".join(map(label_of, term)), value + constant))
    return replace(whole, terms=terms), steps


def _inflation(full: Model) -> float:
    """How many times too much a useless term raises the likelihood, under sampling weights or overdispersion.

    Each parameter is charged that many times, as in the design-based AIC (Lumley and Scott 2015) and in QAIC.
    """
    estimate = full.estimate
    if full.recipe.has_sampling_weights and estimate.statistics.get("design_effect", 0) > 0:
        return estimate.statistics["design_effect"] * (estimate.dispersion if estimate.is_widened else 1)
    return estimate.dispersion if estimate.is_widened else 1.0


def _moves(terms: tuple[Term, ...], whole: Specification) -> Iterator[tuple[Term, tuple[Term, ...]]]:
    """An interaction keeps the terms under it, and a model without an intercept keeps one term."""
    for term in whole.terms:
        if term in terms:
            possible = not any(set(term) < set(other) for other in terms) and (whole.intercept or len(terms) > 1)
        else:
            possible = all(other in terms for other in whole.terms if set(other) < set(term))
        if possible:
            yield term, tuple(other for other in whole.terms if (other in terms) != (other == term))
