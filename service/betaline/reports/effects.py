"""The wording of marginal effects."""

from betaline.engine.diagnostics.effects import response_count
from betaline.engine.formula.syntax import source_of
from betaline.engine.models.model import Model


def response_name(model: Model) -> str:
    if model.classes is None:
        return source_of(model.encoding.specification.target)
    return f"P({model.positive_class})" if response_count(model) == 1 else "the probability of each class"


def effect_conventions(model: Model, confidence: float) -> dict[str, str]:
    roles = model.recipe.roles
    weighting = f", weighted by {roles.weights}" if roles.weights else ""
    offsets = f" Each row keeps its own {' and '.join(roles.offsets)}." if roles.offsets else ""
    errors = f"By the delta method, from the model's own covariance, with {100 * confidence:g}% intervals."
    return {
        "estimate": (
            f"The change in {response_name(model)}, averaged over the rows{weighting}: per unit of a number, through "
            f"every term that uses it, or from the reference to a level or band.{offsets}"
        ),
        "std_error": "None, as the model stores no covariance." if model.estimate.factor is None else errors,
    }
