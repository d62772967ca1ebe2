"""A challenger against a champion, on the rows that both can score.

Both are evaluated on the champion's terms: by its weights, its exposure, its event and its deviance.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.data.frame import Frame, level_name
from betaline.engine.diagnostics.classification import Roc
from betaline.engine.diagnostics.evaluation import (
    Evaluation,
    Sums,
    added,
    has_weights,
    of_numbers,
    ranked_classes,
    room_for,
)
from betaline.engine.diagnostics.metrics import ClassSums, ErrorSums, LabelledRows
from betaline.engine.diagnostics.paired_tests import DeLong, Difference, WeightedValues, clustered, paired_t
from betaline.engine.diagnostics.predictions import Predictions, actual_and_expected, predictions_at
from betaline.engine.diagnostics.ranking import Columns, Ranking, RowColumns
from betaline.engine.diagnostics.sample import require_deviance
from betaline.engine.diagnostics.training_rows import match_the_fit
from betaline.engine.formula.syntax import FunctionCall, Symbol, columns_of, source_of
from betaline.engine.formula.terms import Specification
from betaline.engine.formula.transforms import Learner, Transform
from betaline.engine.models.invalid_rows import InvalidRows
from betaline.engine.models.model import Classes, Model
from betaline.engine.models.observations import Completeness, select_rows, without_unexposed
from betaline.engine.models.predict import USUAL_THRESHOLD
from betaline.engine.models.recipe import Roles
from betaline.engine.models.scoring import score
from betaline.engine.models.targets import encode_target
from betaline.engine.numerics.arrays import RANK_TOLERANCE, Floats, Ints
from betaline.engine.solvers.interior_point import check_loss
from betaline.errors import Notice, invalid, listing, quoted

ROLES = ("champion", "challenger")
_CURVE_POINTS = 400


@dataclass(frozen=True)
class Comparison:
    """`evaluations` are the champion's, then the challenger's. A difference is the second's figure less the first's.

    `fit_matches` says of each model whether the rows are as many as its training rows, and leave the same deviance.
    """

    evaluations: list[Evaluation]
    differences: list[Difference]
    completeness: Completeness
    notices: list[Notice]
    fit_matches: list[bool]


@dataclass(frozen=True)
class ComparedRows:
    """What a comparison keeps of a partition. `unscored` are the rows with a target that each model cannot score."""

    completeness: Completeness
    unscored: list[InvalidRows]
    sums: list[Sums]
    loss_gaps: WeightedValues
    columns: Columns
    notices: Sequence[Notice]


def check_comparable(champion: Model, challenger: Model) -> None:
    require_deviance(champion)
    models = (champion, challenger)
    targets = [model.encoding.specification.target for model in models]
    first, second = (quoted(source_of(target)) for target in targets)
    columns = {frozenset(column.name.casefold() for column in columns_of(target)) for target in targets}
    scales = [None if model.prediction_scale is None else _meaning(model.encoding.target) for model in models]
    if len(columns) > 1 or (scales[0] != scales[1] and champion.classes is not None):
        detail = f"The champion predicts {first} and the challenger {second}. They must have the same target."
        raise invalid("different_targets", detail, field="models")
    if scales[0] != scales[1]:
        cause = ", as each learnt its own from its training rows" if targets[0] == targets[1] else ""
        detail = (
            f"The champion predicts {first} and the challenger {second}, which are on different scales{cause}, so "
            "their errors cannot be compared. Fit both to the target on one scale."
        )
        raise invalid("different_scales", detail, field="models")
    if _classes_of(champion) != _classes_of(challenger) or _side_quantile(champion) != _side_quantile(challenger):
        detail = f"Of {first}, the champion predicts {_outcome(champion)} and the challenger {_outcome(challenger)}."
        raise invalid("different_targets", f"{detail} They must have the same target.", field="models")


def _meaning(target: Transform) -> object:
    """Equal for two targets that give the same values, however they are spaced. What was learnt is part of it."""
    expression = target.expression
    if isinstance(expression, FunctionCall):
        learnt = target.learnt if isinstance(target, Learner) else None
        return expression.function, expression.constants, learnt, list(map(_meaning, target.operands))
    return expression.name.casefold() if isinstance(expression, Symbol) else expression


def _side_quantile(model: Model) -> float | None:
    """The quantile that it predicts, unless it aims at the middle: a median can be set against a mean."""
    quantile = model.recipe.fitted_quantile
    return None if quantile == 0.5 else quantile


def _classes_of(model: Model) -> list[str] | None:
    return None if model.classes is None else sorted(map(level_name, model.classes.labels))


def _outcome(model: Model) -> str:
    if (quantile := _side_quantile(model)) is not None:
        return f"the {quantile:g} quantile"
    return "a number" if model.classes is None else f"the classes {listing(model.classes.labels)}"


@np.errstate(all="ignore")
def compare_rows(
    champion: Model, challenger: Model, frames: Sequence[Frame], clusters: Ints | None = None
) -> ComparedRows:
    """`frames` hold the same rows as each model reads them. Only the champion's needs the target.

    `clusters` has a key for each row's cluster, where rows are related.
    """
    models = (champion, challenger)
    frame = frames[0]
    target_alone = replace(
        champion.recipe,
        specification=Specification(champion.encoding.specification.target, (), intercept=True),
        roles=Roles(weights=champion.recipe.roles.weights),
        missing="drop",
    )
    selection = select_rows(target_alone, frame, champion.encoding.learnt)
    selection = without_unexposed(selection, champion.recipe, frame)
    scored = [
        score(model, replace(own, eligible=selection.used), refuse_invalid=False)
        for model, own in zip(models, frames, strict=True)
    ]
    used = selection.used & scored[0].valid & scored[1].valid
    positions = np.flatnonzero(used)
    y = encode_target(champion.recipe, champion.encoding, frame, used, champion.classes)[positions]
    weights = np.ones(len(y)) if selection.weights is None else selection.weights[positions]
    predictions = [
        predictions_at(each.model, each.design, each.values[:, positions], positions, y, weights, champion.classes)
        for each in scored
    ]
    sums, (gaps, gap_weights), columns = (
        _compare_numbers(models, predictions)
        if champion.classes is None
        else _compare_classes(models, champion.classes, predictions)
    )
    if clusters is not None:  # a share stands for two rows, of its events and of the others
        columns |= {"clusters": np.resize(clusters[positions], len(gaps)), "gaps": gaps, "gap_weights": gap_weights}
    completeness = replace(selection.completeness, used=len(y))
    notices = [*frame.notices, *(notice for each in scored for notice in each.notices)]
    return ComparedRows(
        completeness, [each.invalid for each in scored], sums, WeightedValues.of(gaps, gap_weights), columns, notices
    )


def _compare_numbers(
    models: Sequence[Model], predictions: Sequence[Predictions]
) -> tuple[list[Sums], tuple[Floats, Floats], Columns]:
    champion = models[0]
    common = predictions[0]
    sums: list[Sums] = []
    losses = []
    quantile = _side_quantile(champion)
    is_weighted = has_weights(champion) or common.exposure is not None
    actual = common.weights * actual_and_expected(champion, common)[0]
    columns: Columns = {"weights": common.sizes if is_weighted else None, "actual": actual}
    for role, model, own in zip(ROLES, models, predictions, strict=True):
        means = model.predictor.means(own.scores)
        deviances = _deviances(champion, model, own)
        losses.append(deviances if quantile is None else check_loss(common.y - means, quantile))
        sums.append(ErrorSums.of(common.y, means, deviances, common.weights, champion.recipe.fitted_quantile))
        expected = means if own.amounts is None else own.amounts[1]
        if common.exposure is None:
            columns[role] = expected
        elif model.recipe.roles.exposure == champion.recipe.roles.exposure:
            columns[role] = own.rates
        else:
            columns[role] = expected / common.exposure
    return sums, (losses[1] - losses[0], common.weights), columns


def _deviances(champion: Model, model: Model, predictions: Predictions) -> Floats:
    """A model's unit deviances under the champion's distribution; NaN where it predicts what that rules out."""
    measure = champion.predictor.glm
    own = model.predictor.glm
    assert measure is not None and own is not None
    if own.link.name == measure.link.name:
        return measure.deviance(predictions.scores, predictions.y)
    return measure.deviance(measure.link.apply(model.predictor.means(predictions.scores))[None], predictions.y)


def _compare_classes(
    models: Sequence[Model], classes: Classes, predictions: Sequence[Predictions]
) -> tuple[list[Sums], tuple[Floats, Floats], Columns]:
    labelled = [LabelledRows.of(classes, own) for own in predictions]
    common = labelled[0]
    sums: list[Sums] = []
    is_weighted = has_weights(models[0])
    columns: Columns = {"weights": common.weights if is_weighted else None, "actual": common.actual}
    for role, model, rows in zip(ROLES, models, labelled, strict=True):
        has_probabilities = model.predictor.has_probabilities
        sums.append(ClassSums.of(rows, classes.positive, USUAL_THRESHOLD, has_probabilities=has_probabilities))
        columns[role] = rows.log_odds[ranked_classes(classes)] if has_probabilities else None
    gaps = 2 * (labelled[1].log_losses - common.log_losses)
    return sums, (gaps, common.weights), columns


@np.errstate(all="ignore")
def compare(champion: Model, challenger: Model, parts: Iterable[ComparedRows], most_rows: int) -> Comparison:
    """The comparison of all rows, from the result of `compare_rows` on each partition. `most_rows` bounds their sum."""
    models = (champion, challenger)
    columns = room_for(champion, most_rows)
    accounts: list[Completeness] = []
    unscored = [InvalidRows(), InvalidRows()]
    sums: list[Sums] = []
    gaps = WeightedValues()
    notices: list[Notice] = []
    is_clustered = False
    for part in parts:
        is_clustered = "clusters" in part.columns
        columns.add(part.columns)
        accounts.append(part.completeness)
        unscored = [total + more for total, more in zip(unscored, part.unscored, strict=True)]
        sums = [added(total, more) for total, more in zip(sums, part.sums, strict=True)] if sums else part.sums
        gaps += part.loss_gaps
        notices += part.notices
    completeness = sum(accounts[1:], accounts[0])
    left_out = _left_out(unscored)
    if left_out and not completeness.used:
        raise invalid("no_rows", f"There is no row that both models can score. {left_out[0].message}", field="data")
    completeness.check()
    classes = champion.classes
    clusters = columns.take("clusters") if is_clustered else None
    differences = []
    if classes is None:
        evaluations = _of_numbers(models, sums, columns)
    else:
        evaluations, of_areas = _of_classes(models, classes, sums, columns, clusters)
        differences.append(of_areas)
    loss = "mean_deviance" if _side_quantile(champion) is None else "check_loss"
    differences.append(_of_losses(loss, evaluations, gaps, are_trials=classes is not None and classes.shares))
    if clusters is not None:
        influences = columns.take("gap_weights") * (columns.take("gaps") - gaps.moments.mean) / gaps.moments.weight
        differences[-1] = clustered(differences[-1], influences, clusters)
    notices += [*completeness.notices(), *left_out, *_other_terms(champion, challenger)]
    fit_matches = [
        match_the_fit(model, completeness.used, evaluation.metrics["mean_deviance"] * gaps.moments.weight)
        for model, evaluation in zip(models, evaluations, strict=True)
    ]
    return Comparison(evaluations, differences, completeness, notices, fit_matches)


def _of_numbers(models: Sequence[Model], sums: Sequence[Sums], columns: RowColumns) -> list[Evaluation]:
    weights = columns.take("weights")
    actual = columns.take("actual")
    evaluations = []
    for role, model, own in zip(ROLES, models, sums, strict=True):
        assert isinstance(own, ErrorSums)
        evaluations.append(of_numbers(model, own, columns.take(role), weights, actual))
    return evaluations


def _of_classes(
    models: Sequence[Model], classes: Classes, sums: Sequence[Sums], columns: RowColumns, clusters: Ints | None
) -> tuple[list[Evaluation], Difference]:
    """With several classes, the test is of the mean of each class's AUC against the rest."""
    weights = columns.take("weights")
    actual = columns.take("actual")
    test = DeLong(actual, weights)

    def curve_of(log_odds: Floats, label: int, multiple: float) -> Roc:
        events = actual == label
        ranking = Ranking.of(log_odds)
        curve = Roc.along(ranking, log_odds, events, weights)
        if np.isfinite(curve.auc):
            test.add(ranking, curve, events, multiple)
        del ranking  # to make room
        return curve.thinned(_CURVE_POINTS)

    evaluations = []
    for role, sign, model, own in zip(ROLES, (-1, 1), models, sums, strict=True):
        assert isinstance(own, ClassSums)
        curves = {}
        if model.predictor.has_probabilities:
            areas = 1 if classes.positive is not None else np.count_nonzero(own.counts.sum(axis=1))
            ranked = zip(ranked_classes(classes), columns.take(role), strict=True)
            curves = {label: curve_of(log_odds, label, sign / areas) for label, log_odds in ranked}
        evaluations.append(Evaluation(own.metrics(classes.positive, curves), own.counts, curves=curves))
    estimate = evaluations[1].metrics["auc"] - evaluations[0].metrics["auc"]
    error = test.std_error(are_trials=classes.shares) if np.isfinite(estimate) else np.nan
    difference = Difference("auc", estimate, error)
    return evaluations, difference if clusters is None else clustered(difference, test.influences(), clusters)


def _of_losses(name: str, evaluations: Sequence[Evaluation], gaps: WeightedValues, *, are_trials: bool) -> Difference:
    """What is only rounding error is no difference, however steady it is."""
    size = sum(evaluation.metrics[name] for evaluation in evaluations)
    if not np.isfinite(size):
        return Difference(name)
    difference = paired_t(name, gaps, are_trials=are_trials)
    if np.hypot(difference.estimate, difference.std_error) <= RANK_TOLERANCE * size:
        return replace(difference, estimate=0.0, std_error=0.0)
    return difference


def _left_out(unscored: Sequence[InvalidRows]) -> list[Notice]:
    causes = [
        f"The {role} cannot score {rows.count} row(s), which are left out for both. The first is {rows.places}."
        for role, rows in zip(ROLES, unscored, strict=True)
        if rows.count
    ]
    return [Notice("rows_unscored", " ".join(causes))] if causes else []


def _other_terms(champion: Model, challenger: Model) -> list[Notice]:
    """Where the challenger's figures differ from those of its own evaluation."""
    first = champion.recipe.roles
    second = challenger.recipe.roles
    differing = {
        "weights": first.weights != second.weights,
        "exposure (for lift and gini)": first.exposure != second.exposure,
        "positive class": champion.positive_class != challenger.positive_class,
        "deviance": champion.classes is None and _deviance_of(champion) != _deviance_of(challenger),
    }
    if names := [name for name, differs in differing.items() if differs]:
        message = f"The models differ in their {' and '.join(names)}, so both are judged by the champion's."
        return [Notice("judged_as_champion", message)]
    return []


def _deviance_of(model: Model) -> object:
    """The dispersion has no part in a deviance."""
    glm = model.predictor.glm
    if glm is None:
        return None
    return type(glm.distribution).unit_deviance, vars(replace(glm.distribution, estimates_dispersion=True))


def better_model(difference: Difference, confidence: float) -> str | None:
    """The role of the model with the higher AUC or the lower deviance; None if the difference's interval holds 0."""
    low, high = difference.interval(confidence)
    if not (difference.std_error > 0 and (low > 0 or high < 0)):
        return None
    is_gain = (low > 0) == (difference.name == "auc")
    return "challenger" if is_gain else "champion"


def why_untested(difference: Difference) -> str | None:
    if not np.isfinite(difference.estimate):
        return "One of the models has no such figure on these rows."
    if not np.isfinite(difference.std_error):
        return "It needs two rows, and for AUC two of each class."
    return "The difference does not vary from row to row." if difference.std_error == 0 else None
