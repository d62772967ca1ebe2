"""What a reader needs to know to read a report's figures, in sentences."""

from collections.abc import Mapping
from typing import Any

from betaline.engine.fitting.absorbed import absorbed_names
from betaline.engine.fitting.options import PENALTY
from betaline.engine.glm.distributions import Glm
from betaline.engine.models.model import Model
from betaline.errors import quoted
from betaline.reports.formats import level
from betaline.reports.words import in_words

_CODED_SETTINGS = ("family", "covariance", "multiclass", "penalty_chosen_by")


def _named(value: object) -> str:
    """A page has room for the whole of a long name, whose end may be all that tells it from another."""
    return quoted(value, limit=2000)


def of_coefficients(model: Model) -> str:
    predictor = model.predictor
    classes = model.classes
    if model.recipe.fitted_quantile is not None:
        return f"Estimates are effects on the target's {predicted(model)}."
    if classes is None:
        of_means = "" if predictor.glm is None else _of_means(predictor.glm, model.recipe.roles.exposure)
        return f"{of_means} {_of_absorbed(model)}".strip()
    if not (predictor.has_probabilities and predictor.has_coefficients):
        return ""
    if not predictor.is_one_likelihood:
        return "Each class has its own model: estimates are effects on its log odds against all the others."
    if model.outputs == len(classes.labels):
        return "Every class has its own estimates and none is a reference, so only differences between classes matter."
    reference, *others = (_named(classes.labels[at]) for at in classes.order)
    if (glm := predictor.glm) is not None:
        scale = glm.link.scale(glm.distribution.quantity)
        return f"Estimates are effects on the {scale} of {others[0]} against {reference}{_of_ratios(glm)}."
    return f"The reference class is {reference}: estimates are effects on the log odds of each class against it."


def reference_levels(model: Model) -> list[dict[str, object]]:
    """For each category, the level that has no column of its own in some term."""
    references: dict[str, list[str]] = {}
    for term in model.encoding.terms:
        for part in term.parts:
            if part.is_category:
                references.setdefault(part.transform.label, []).extend(part.uncoded_levels)
    return [
        {"Category": name, "Reference level": list(dict.fromkeys(levels)) or "none: each level has its own estimate"}
        for name, levels in references.items()
    ]


def predicted(model: Model) -> str:
    """What a model of a number predicts of it."""
    quantile = model.recipe.fitted_quantile
    if quantile is None:
        return "mean"
    return "median" if quantile == 0.5 else f"{quantile} quantile"


def _of_means(glm: Glm, exposure: str | None) -> str:
    if glm.distribution.has_additive_errors:
        return ""
    per = f" per unit of {_named(exposure)}, the exposure" if exposure else ""
    return f"Estimates are effects on the {glm.link.name} of the {glm.distribution.mean_name}{per}{_of_ratios(glm)}."


def _of_absorbed(model: Model) -> str:
    if (effects := model.estimate.absorbed) is None:
        return ""
    counts = zip(absorbed_names(model.encoding), effects.levels.sizes, strict=True)
    named = ", ".join(f"{name} ({count:,} levels)" for name, count in counts)
    return f"Estimates compare rows within the same levels of the absorbed effects: {named}."


def _of_ratios(glm: Glm) -> str:
    return f"; the ratio is the {glm.distribution.quantity} ratio" if glm.link.gives_ratios else ""


def of_predictions(model: Model, threshold: float, *, is_training: bool) -> str:
    rows = "On the training rows, which flatters a model; an evaluation with folds does not."
    if not is_training:
        rows = "On the posted rows."
    classes = model.classes
    if classes is None:
        return f"{rows} R² is centred here."
    if classes.positive is None:
        averaged = "Precision, recall, the other rates and AUC are macro averages: every class counts alike."
        return f"{rows} Each row is given its likeliest class. {averaged}"
    rule = "" if not model.predictor.has_probabilities else f", predicted at a probability of {threshold} or more"
    return f"{rows} The positive class is {_named(classes.labels[classes.positive])}{rule}."


def settings(model: Model, described: Mapping[str, Any]) -> dict[str, object]:
    """The fit's options, without those that had no effect on it."""
    options = model.recipe.options
    idle: set[str] = set()
    if options[PENALTY] != "cv":
        idle.add("folds")
    if options[PENALTY] == 0:
        idle |= {"penalty", "l1_ratio", "standardize"}
    if model.recipe.roles.weights is None:
        idle.add("weights_kind")
    if model.estimate.std_errors is None:
        idle |= {"covariance", "confidence"}
    facts = {key: described[key] for key in ("family", "description", "positive_class", "prediction_scale")}
    created = str(described["created_at"])[:16].replace("T", " ")
    chosen = {name: value for name, value in described["options"].items() if name not in idle}
    if "confidence" in chosen:
        chosen["confidence"] = level(chosen["confidence"])
    stated = facts | {"created_at": created} | chosen
    # What was asked for is shown whole, since a quantile or a class that is rounded is another one.
    whole = {name: str(stated[name]) for name in ("positive_class", "quantile") if stated.get(name) is not None}
    return in_words(stated | whole, _CODED_SETTINGS, created_at="Created (UTC)", missing="Rows with missing values")
