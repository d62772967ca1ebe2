"""The target of a fit, as numbers that a loss understands."""

import numpy as np

from betaline.engine.arrays import Bools, Floats
from betaline.engine.design.expressions import Scalings, evaluate
from betaline.engine.design.frame import Categorical, Frame, Label, level_name, level_positions
from betaline.engine.design.syntax import Call, Column, Variable, columns_of
from betaline.engine.limits import Limits
from betaline.engine.model import Classes, Recipe
from betaline.engine.screening import Flaw, refuse, undefined_values, unknown_levels
from betaline.errors import invalid, listing, quoted


def is_plain(target: Variable) -> bool:
    """Whether the target is a column as it stands."""
    return isinstance(target, Column) or target.function == "C"


def _is_declared(target: Variable) -> bool:
    return isinstance(target, Call) and target.function == "C"


def _labelled(target: Variable, frame: Frame, scalings: Scalings) -> Frame:
    """A frame that holds the target as labels, under the name of its column."""
    if is_plain(target):
        return frame
    values = evaluate(target, frame, scalings)
    labels, codes = np.unique(np.where(np.isfinite(values), values, np.inf), return_inverse=True)
    known = labels[np.isfinite(labels)].tolist()
    column = Categorical(np.where(codes < len(known), codes, -1), known)
    return Frame(frame.rows, categories={columns_of(target)[0].name: column})


def target_labels(recipe: Recipe, frame: Frame, used: Bools, scalings: Scalings) -> tuple[Label, ...] | None:
    """None where the target is a quantity."""
    target, response = recipe.specification.target, recipe.family.response
    name = columns_of(target)[0].name
    labelled = _is_declared(target) or name not in frame.numbers
    if response in ("number", "count") or (response == "number_or_classes" and not (is_plain(target) and labelled)):
        if recipe.positive_class is not None:
            raise invalid(
                "option_not_applicable", "`positive_class` needs classes. Write C(y).", field="positive_class"
            )
        return None
    return _labelled(target, frame, scalings).categories[name].levels(used)


def classes_of(recipe: Recipe, labels: tuple[Label, ...], limits: Limits) -> Classes:
    target, response = recipe.specification.target, recipe.family.response
    name = columns_of(target)[0].name
    numbers = [label for label in labels if not isinstance(label, str)]
    proportions = len(numbers) == len(labels) and min(numbers, default=-1) >= 0 and max(numbers) <= 1
    fractions = proportions and any(0 < number < 1 for number in numbers)
    if response == "binary" and fractions and not _is_declared(target):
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
    return Classes(labels, positive)


def _share(label: Label) -> float:
    try:
        return float(label)
    except ValueError:
        return np.nan


def encode_target(recipe: Recipe, frame: Frame, used: Bools, scalings: Scalings, classes: Classes | None) -> Floats:
    target = recipe.specification.target
    name = columns_of(target)[0].name
    if classes is None:
        y = frame.numbers[name] if is_plain(target) else evaluate(target, frame, scalings)
        flaws = [undefined_values(target, y, frame)]
        if recipe.family.response == "count":
            flaws.append(Flaw("invalid_value", name, y < 0, lambda row: f"a count cannot be {y[row]:g}"))
        refuse(flaws, used)
        return y
    labelled = _labelled(target, frame, scalings)
    column = labelled.categories[name]
    if classes.shares:
        y = np.array([*map(_share, column.labels), np.nan])[column.codes]
        refuse([Flaw("invalid_value", name, ~((y >= 0) & (y <= 1)), lambda _: "a share lies from 0 to 1")], used)
        return y
    undefined = undefined_values(target, np.where(column.codes < 0, np.nan, 0), frame)
    refuse([undefined, unknown_levels(labelled, name, classes.labels, "class")], used)
    return np.array(classes.order, dtype=float)[column.recode(level_positions(classes.labels))]
