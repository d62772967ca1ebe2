"""Predictions beside what happened: from the model as it is, or from refits that never saw the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from betaline.engine.data.dataset import Dataset
from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import level_name, level_positions
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.fitting.options import COVARIANCE
from betaline.engine.formula.design import Design
from betaline.engine.models.fit import fit
from betaline.engine.models.fold_plans import plan_folds
from betaline.engine.models.logarithms import LogarithmicTarget
from betaline.engine.models.model import Classes, Model
from betaline.engine.models.row_checks import total_offset
from betaline.engine.models.scoring import score
from betaline.engine.models.targets import encode_target
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import InvalidInputError, Notice, invalid, quoted


@dataclass(frozen=True)
class Predictions:
    """For a classifier, `scores` holds log-probabilities (or votes) by label and `y` the solvers' class positions.

    For any other model it holds the one linear predictor. `positions` say where the rows stand in their frame. A model
    with an `exposure` has `rates`, its means for a unit of that. One of a logarithm has `amounts`, (2, rows): what
    happened and what was expected, in the units of the target's column.
    """

    y: Floats
    scores: Floats
    weights: Floats
    positions: Ints
    exposure: Floats | None = None
    rates: Floats | None = None
    amounts: Floats | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def sizes(self) -> Floats:
        """Weight × exposure."""
        return self.weights if self.exposure is None else self.weights * self.exposure

    @classmethod
    def joined(cls, parts: Sequence["Predictions"], notices: Sequence[Notice]) -> "Predictions":
        def join(name: str) -> Any:
            columns = [getattr(part, name) for part in parts]
            return None if columns[0] is None else np.concatenate(columns, axis=-1)

        return cls(**{each.name: join(each.name) for each in fields(cls)[:-1]}, notices=tuple(notices))


def _by_label(model: Model, eta: Floats, classes: Classes | None) -> Floats:
    """A class that this model never saw gets no chance."""
    if classes is None or model.classes is None:
        return eta
    own = model.predictor.class_scores(eta)[model.classes.order]
    scores = np.full((len(classes.labels), eta.shape[1]), -np.inf)
    positions = level_positions(classes.labels)
    scores[[positions[level_name(label)] for label in model.classes.labels]] = scipy.special.log_softmax(own, axis=0)
    return scores


def predictions_at(
    model: Model, design: Design, scores: Floats, positions: Ints, y: Floats, weights: Floats, classes: Classes | None
) -> Predictions:
    """`scores`, `y` and `weights` are those of the rows at these positions in the design's frame."""
    predictions = Predictions(y, _by_label(model, scores, classes), weights, positions)
    if (target := LogarithmicTarget.of(model)) is not None:
        smearing: Floats | float = model.estimate.smearing or 1.0
        if model.segments is not None and model.estimate.smearing:
            smearing = model.segments.smearing[model.segments.of(design.frame)[positions]]
        expected = target.undo(model.predictor.means(scores), smearing)
        predictions = replace(predictions, amounts=np.stack([target.undo(y), expected]))
    roles = model.recipe.roles
    if roles.exposure is None or classes is not None:
        return predictions
    # Scored afresh, as dividing the exposure out would leave rounding errors that part tied rows.
    unit_scores = model.scores(design, total_offset(design.frame, replace(roles, exposure=None), model.encoding))
    exposure = design.frame.numbers[roles.exposure][positions]
    amounts = predictions.amounts
    rates = model.predictor.means(unit_scores[:, positions]) if amounts is None else amounts[1] / exposure
    return replace(predictions, exposure=exposure, rates=rates)


def actual_and_expected(model: Model, predictions: Predictions) -> tuple[Floats, Floats]:
    """Each row's target and its predicted mean, with any logarithm undone. Only for a model of a number."""
    if predictions.amounts is None:
        return predictions.y, model.predictor.means(predictions.scores)
    return predictions.amounts[0], predictions.amounts[1]


def fitted_predictions(sample: Sample) -> Predictions:
    model = sample.model
    rows = sample.observations
    return predictions_at(
        model, rows.design, sample.scores, rows.positions, sample.y, sample.given_weights, model.classes
    )


def folds_of(sample: Sample, count: int, seed: int) -> Folds:
    """Groups stay whole. A model with a coefficient for each group cannot score a new one, so it is split by time."""
    model = sample.model
    recipe = model.recipe
    frame = sample.frame
    grouping = [name for columns in recipe.groupings for name in columns]
    is_timed = frame.timeline is not None and frame.timeline.times is not None
    absent = [name for name in grouping if name not in frame.categories]
    if recipe.ordering.time is not None and not (is_timed or grouping or recipe.takes_lags):
        absent.append(recipe.ordering.time)
    if absent:
        detail = f"The model's folds follow {quoted(absent[0])}, so `data` needs that column."
        raise invalid("unknown_column", detail, field="data", column=absent[0])
    has_effects = bool(grouping) and model.encoding.has_levels_of(recipe.groupings[0])
    by_group = not (has_effects and (is_timed or recipe.takes_lags))
    shuffled = Folds(count, seed, model.class_count)
    plan = partial(plan_folds, shuffled, recipe, model.encoding, model.classes, Dataset.of(frame))
    if not model.encoding.absorbed:
        return plan(by_group=by_group)
    plans = (plan(by_group=by_group) for by_group in (True, False))
    return next((folds for folds in plans if _shares_levels(sample, folds)), shuffled)


def _shares_levels(sample: Sample, folds: Folds) -> bool:
    """Whether each absorbed effect has most of its rows at levels that another fold has too, and so can teach."""
    assignments = folds.assign(sample.y, sample.frame, sample.observations.positions)
    for codes in sample.level_codes:
        in_fold = np.zeros(codes.max() + 1, dtype=assignments.dtype)
        in_fold[codes] = assignments
        if (np.bincount(codes, assignments != in_fold[codes]) > 0)[codes].mean() < 0.5:
            return False
    return True


def cross_validated_predictions(sample: Sample, folds: Folds) -> Predictions:
    """Each fold repeats the whole recipe: levels, centres, vocabularies, selection and tuning."""
    model = sample.model
    frame = sample.frame
    positions = sample.observations.positions
    assignments = folds.assign(sample.y, frame, positions)
    method = replace(model.recipe.method, missing="drop")
    if method.covariance.allows_dependence:  # no prediction needs those errors, and a fold may be too small for them
        method = replace(method, options=method.options.with_value(COVARIANCE, COVARIANCE.default))
    parts: list[Predictions] = []
    warning_codes: dict[str, None] = {}
    incomplete_fits = 0
    present = len(np.unique(sample.y))
    for number, (groups, test) in enumerate(folds.splits, 1):
        used = np.zeros(frame.rows, dtype=bool)
        used[positions[np.isin(assignments, groups)]] = True
        try:
            refit = fit(model.recipe.specification, replace(frame, eligible=used), replace(method, in_fold=True))
        except InvalidInputError as error:
            raise invalid(error.code, f"Fold {number} cannot be fitted: {error.detail}", field="folds") from error
        warning_codes |= dict.fromkeys(
            notice.code for notice in refit.notices if notice.code in ("separation", "not_converged")
        )
        incomplete_fits += refit.class_count < present
        scored = score(refit, frame, refuse_invalid=False)
        held = np.flatnonzero((assignments == test) & scored.valid[positions])
        at = positions[held]
        y = encode_target(model.recipe, refit.encoding, frame, used, model.classes)[at]
        parts.append(
            predictions_at(refit, scored.design, scored.values[:, at], at, y, sample.given_weights[held], model.classes)
        )
    held_count = sum(len(part.y) for part in parts)
    if not held_count:
        detail = "No held-out row could be scored, as each has a level that its fold's fit never saw."
        if model.recipe.groupings:
            detail += (
                " Folds keep each `cluster` or `panel` group whole. To judge the model on new groups, take their "
                "column out of the formula. To judge it on later rows of the same groups, fit it with `time`."
            )
        raise invalid("no_rows", detail, field="folds")
    notices = [Notice(code, f"Some folds' fits had the warning {code}.") for code in warning_codes]
    tested = np.isin(assignments, [test for _, test in folds.splits])
    if unscored := _unscored(int((~tested).sum()), int(tested.sum()) - held_count):
        notices.append(unscored)
    if model.classes is not None and not model.classes.shares:
        notices += _absent_classes([part.y for part in parts], present, incomplete_fits)
    return Predictions.joined(parts, notices)


def _unscored(leading: int, unseen: int) -> Notice | None:
    causes = {
        f"the first {leading} only train, as each span of time is predicted from those before it": leading,
        f"{unseen} have a level that their fold's fit never saw": unseen,
    }
    reasons = "; ".join(cause for cause, count in causes.items() if count)
    return Notice("rows_unscored", f"{leading + unseen} row(s) are not scored: {reasons}.") if reasons else None


def _absent_classes(held_targets: list[Floats], classes: int, incomplete_fits: int) -> list[Notice]:
    lacking = sum(len(np.unique(y)) < classes for y in held_targets)
    effects = {
        f"{lacking} of {len(held_targets)} folds hold no row of some class. Their fits lean towards the classes that "
        "they lack, so the pooled AUC, Gini and KS would be too low, and are null.": lacking,
        f"{incomplete_fits} fold(s) were fitted without some class, and give it a probability of 0.": incomplete_fits,
    }
    message = " ".join(effect for effect, count in effects.items() if count)
    return [Notice("fold_lacks_class", f"{message} Use fewer `folds`, or merge rare classes.")] if message else []
