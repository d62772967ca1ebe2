"""Brings a model that an earlier release stored up to date as it is read, so that other code sees one kind of model.

What only the training rows can supply stays missing, as it is in imported coefficients. `engine.models.averages`
says which figures need it.
"""

from dataclasses import replace

import numpy as np

from betaline.engine.families import family_named
from betaline.engine.models.model import Model
from betaline.engine.models.score_tests import with_score_tests
from betaline.engine.numerics.arrays import Floats
from betaline.schemas.documents import ModelDocument
from betaline.schemas.models import option_values

# The search leaves separated rows with a linear predictor of about 20 or more in size.
_RUNAWAY_SCORE = 10


def upgraded_document(document: ModelDocument) -> ModelDocument:
    """With what the user chose, where the document does not say: whatever differs from the default."""
    changes: dict[str, object] = {}
    if (classes := document.classes) is not None and classes.named is None:
        changes["classes"] = classes.model_copy(update={"named": classes.positive == 0})
    if document.named_options is None:
        changes["named_options"] = list(
            family_named(document.family).options_with(option_values(document.options)).given
        )
    return document.model_copy(update=changes)


def upgraded_model(model: Model) -> Model:
    """With the figures that can be worked out from the others. The model must have been checked for consistency."""
    estimate = model.estimate
    if model.is_separated and estimate.separating_directions is None:
        estimate = replace(estimate, separating_directions=_separating_directions(model))
    if "pearson" not in estimate.statistics and "deviance" in estimate.statistics:
        glm = model.predictor.glm
        if glm is not None and (glm.distribution.has_poisson_variance or glm.distribution.is_widened):
            estimate = estimate.with_statistics(pearson=estimate.statistics["deviance"])  # which is near it
    model = replace(model, estimate=estimate)
    return with_score_tests(model, None) if estimate.score_tests is None else model


def _separating_directions(model: Model) -> Floats:
    """(directions, width): one for each unbounded column, and one for each reference level that is separated.

    Such a level takes the intercept with it, and the coefficients of the levels that are not separated cancel that.
    """
    estimate, encoding = model.estimate, model.encoding
    alone = estimate.unbounded
    center = np.zeros(encoding.width) if estimate.center is None else estimate.center
    references = []
    if encoding.intercept and alone[0]:
        intercepts = model.coefficients[:, :1] + model.coefficients @ np.where(alone, 0, center)[:, None]
        returns = np.abs(intercepts + model.coefficients) < np.abs(intercepts) - _RUNAWAY_SCORE
        cancels = np.asarray(returns.any(axis=0))
        for term in encoding.terms:
            if all(part.is_category for part in term.parts) and cancels[term.columns].any():
                references.append(np.zeros(encoding.width))
                references[-1][0], references[-1][term.columns] = 1, -1
                alone[0], alone[term.columns] = False, alone[term.columns] & ~cancels[term.columns]
    columns = np.flatnonzero(alone)
    directions = np.zeros((len(columns), encoding.width))
    directions[np.arange(len(columns)), columns] = 1
    directions = np.vstack([directions, *references])
    directions[:, 0] += directions @ center
    return directions
