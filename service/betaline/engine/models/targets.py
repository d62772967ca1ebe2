"""The target of a fit, as numbers that a loss understands."""

import numpy as np

from betaline.engine.data.frame import Categorical, Frame, Label, in_known_case, level_name, level_positions
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.row_problems import RowProblem, unknown_labels
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.transforms import NumberTransform, Transform
from betaline.engine.formula.variables import bind_to_frame, is_declared_category, is_plain
from betaline.engine.models.limits import Limits
from betaline.engine.models.model import Classes
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.row_checks import refuse, undefined_values
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.options import inapplicable
from betaline.errors import invalid, listing, quoted


def trials_of(target: Transform, frame: Frame, among: Bools) -> Floats | None:
    """The trials behind each row's share, where the target itself counts them."""
    if not (target.tags.counts_trials and isinstance(target, NumberTransform)):
        return None
    refuse(target.problems(frame), among)
    return target.trials(frame)


def _computed(encoding: Encoding, frame: Frame) -> Floats:
    """A transformed target. Its columns are no inputs, so the frame says what they hold."""
    return np.asarray(bind_to_frame([encoding.specification.target], frame, encoding.learnt)[0].evaluate(frame))


def _labelled(encoding: Encoding, frame: Frame) -> Frame:
    """A frame that holds the target as labels, under the name of its column."""
    target = encoding.specification.target
    if is_plain(target):
        return frame
    values = _computed(encoding, frame)
    labels, codes = np.unique(np.where(np.isfinite(values), values, np.inf), return_inverse=True)
    known = labels[np.isfinite(labels)].tolist()
    column = Categorical(np.where(codes < len(known), codes, -1), known)
    return Frame(frame.rows, categories={columns_of(target)[0].name: column})


def target_labels(recipe: Recipe, encoding: Encoding, frame: Frame, used: Bools) -> tuple[Label, ...] | None:
    """The labels that the rows in use have as their target; None if the target is a quantity."""
    target = recipe.specification.target
    name = columns_of(target)[0].name
    holds_labels = is_declared_category(target) or name not in frame.numbers
    if recipe.family.target == "number" or (recipe.family.target == "number_or_classes" and not holds_labels):
        return None
    return _labelled(encoding, frame).categories[name].levels(used)


def classes_of(recipe: Recipe, labels: tuple[Label, ...] | None, limits: Limits) -> Classes | None:
    """The target's classes and its event, from the `labels` that the rows hold. None for a numeric target."""
    if labels is None:
        if recipe.positive_class is not None:
            raise inapplicable("positive_class", "needs classes. Write C(y)")
        return None
    target = recipe.specification.target
    name = columns_of(target)[0].name
    if recipe.counts_trials:
        return Classes((0, 1), positive=1, shares=True)
    numbers = [label for label in labels if not isinstance(label, str)]
    proportions = len(numbers) == len(labels) and min(numbers, default=-1) >= 0 and max(numbers) <= 1
    fractions = proportions and any(0 < number < 1 for number in numbers)
    if recipe.family.target == "classes_or_shares" and fractions and not is_declared_category(target):
        if recipe.roles.weights is None or recipe.positive_class not in (None, 1):
            detail = f"{quoted(name)} holds proportions. Give their trials in `weights`, or write C(y) for labels."
            raise invalid("invalid_target", detail, field="weights", column=name)
        return Classes((0, 1), positive=1, shares=True)
    if len(labels) < 2:
        detail = f"The target {quoted(name)} needs two or more classes, but the rows used hold only {listing(labels)}."
        raise invalid("one_class", detail, column=name)
    limits.check_classes(name, len(labels))
    if recipe.positive_class is None:
        return Classes(labels, positive=1 if len(labels) == 2 else None)
    positive = level_positions(labels).get(level_name(recipe.positive_class))
    if positive is None or len(labels) > 2:
        detail = f"positive_class must be one of exactly two classes. The target has {listing(labels)}."
        raise invalid("unknown_level", detail, field="positive_class")
    return Classes(labels, positive, named=True)


def _share(label: Label) -> float:
    try:
        return float(label)
    except ValueError:
        return np.nan


def encode_target(recipe: Recipe, encoding: Encoding, frame: Frame, used: Bools, classes: Classes | None) -> Floats:
    """The target as a solver takes it, (rows,): a number, a share of trials, or its class's position."""
    target = recipe.specification.target
    name = columns_of(target)[0].name
    if classes is None:
        y: Floats = frame.numbers[name] if is_plain(target) else _computed(encoding, frame)
        distribution = recipe.family.glm(recipe.options).distribution
        impossible = RowProblem(
            "invalid_value", name, distribution.rejects(y), lambda row: f"{distribution.noun} cannot be {y[row]:g}"
        )
        refuse([undefined_values(target, y, frame), impossible], used)
        return y
    column = _labelled(encoding, frame).categories[name]
    if classes.shares:
        y = np.array([*map(_share, column.labels), np.nan])[column.codes]
        refuse([RowProblem("invalid_value", name, ~((y >= 0) & (y <= 1)), lambda _: "a share lies from 0 to 1")], used)
        return y
    undefined = undefined_values(target, np.where(column.codes < 0, np.nan, 0), frame)
    positions = level_positions(classes.labels)
    column = in_known_case(column, positions)
    refuse([undefined, unknown_labels(name, column, classes.labels, "class")], used)
    return np.array(classes.order, dtype=float)[column.recode(positions)]


def events_of(recipe: Recipe, encoding: Encoding, frame: Frame, used: Bools, classes: Classes | None) -> Floats | None:
    """Each row's share of the event; None unless there are two classes."""
    if classes is None or classes.positive is None:
        return None
    return encode_target(recipe, encoding, frame, used, classes)
