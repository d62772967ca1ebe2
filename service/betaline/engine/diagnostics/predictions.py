"""Predictions beside what happened: from the model as it is, or from refits that never saw the rows."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import level_name, level_positions
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.models.fit import fit
from betaline.engine.models.model import Classes, Model
from betaline.engine.models.scoring import score
from betaline.engine.models.targets import encode_target
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import InvalidInputError, Notice, invalid


@dataclass(frozen=True)
class Predictions:
    """For a classifier, `scores` holds log-probabilities (or votes) by label and `y` the solvers' class positions.

    For any other model it holds the one linear predictor.
    """

    y: Floats
    scores: Floats
    weights: Floats
    notices: tuple[Notice, ...] = ()


def _by_label(model: Model, eta: Floats, classes: Classes | None) -> Floats:
    """A class that this model never saw gets no chance."""
    if classes is None or model.classes is None:
        return eta
    own = model.predictor.class_scores(eta)[model.classes.order]
    scores = np.full((len(classes.labels), eta.shape[1]), -np.inf)
    positions = level_positions(classes.labels)
    scores[[positions[level_name(label)] for label in model.classes.labels]] = scipy.special.log_softmax(own, axis=0)
    return scores


def fitted_predictions(sample: Sample) -> Predictions:
    return Predictions(sample.y, _by_label(sample.model, sample.scores, sample.model.classes), sample.weights)


def cross_validated_predictions(sample: Sample, count: int, seed: int) -> Predictions:
    """Each fold repeats the whole recipe: levels, centres, vocabularies, selection and tuning."""
    model = sample.model
    frame = sample.frame
    positions = sample.observations.positions
    folds = Folds(count, seed, model.class_count, in_time=model.encoding.history > 0)
    assignments = folds.assign(sample.y)
    targets: list[Floats] = []
    scores: list[Floats] = []
    held_rows: list[Ints] = []
    warning_codes: dict[str, None] = {}
    incomplete_fits = 0
    present = len(np.unique(sample.y))
    for number, (groups, test) in enumerate(folds.splits, 1):
        used = np.zeros(frame.rows, dtype=bool)
        used[positions[np.isin(assignments, groups)]] = True
        try:
            refit = fit(
                model.recipe.specification, replace(frame, eligible=used), replace(model.recipe.method, missing="drop")
            )
        except InvalidInputError as error:
            raise invalid(error.code, f"Fold {number} cannot be fitted: {error.detail}", field="folds") from error
        warning_codes |= dict.fromkeys(
            notice.code for notice in refit.notices if notice.code in ("separation", "not_converged")
        )
        incomplete_fits += refit.class_count < present
        scored = score(refit, frame, refuse_invalid=False)
        held = np.flatnonzero((assignments == test) & scored.valid[positions])
        targets.append(encode_target(model.recipe, refit.encoding, frame, used, model.classes)[positions[held]])
        scores.append(_by_label(refit, scored.values[:, positions[held]], model.classes))
        held_rows.append(held)
    held = np.concatenate(held_rows)
    if not len(held):
        raise invalid("no_rows", "No held-out row could be scored, as each has a level of its own.", field="folds")
    notices = [Notice(code, f"Some folds' fits had the warning {code}.") for code in warning_codes]
    tested = np.isin(assignments, [test for _, test in folds.splits])
    if unscored := _unscored(int((~tested).sum()), int(tested.sum()) - len(held)):
        notices.append(unscored)
    if model.classes is not None and not model.classes.shares:
        notices += _absent_classes(targets, present, incomplete_fits)
    return Predictions(np.concatenate(targets), np.hstack(scores), sample.weights[held], tuple(notices))


def _unscored(leading: int, unseen: int) -> Notice | None:
    causes = {
        f"the first {leading} only train, as with lag() each stretch is predicted from those before it": leading,
        f"{unseen} have a level that their fold's fit never saw": unseen,
    }
    reasons = "; ".join(cause for cause, count in causes.items() if count)
    return Notice("rows_unscored", f"{leading + unseen} row(s) are not scored: {reasons}.") if reasons else None


def _absent_classes(held_targets: list[Floats], classes: int, incomplete_fits: int) -> list[Notice]:
    lacking = sum(len(np.unique(y)) < classes for y in held_targets)
    effects = {
        f"{lacking} of {len(held_targets)} folds hold no row of some class. Their fits lean towards the classes that "
        "they lack, so the pooled AUC and KS can be too low.": lacking,
        f"{incomplete_fits} fold(s) were fitted without some class, and give it a probability of 0.": incomplete_fits,
    }
    message = " ".join(effect for effect, count in effects.items() if count)
    return [Notice("fold_lacks_class", f"{message} Use fewer `folds`, or merge rare classes.")] if message else []
