"""The passes before a fit: which rows count, what levels and classes they hold, and what the transforms learn."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from betaline.engine.data.dataset import Dataset, Partition
from betaline.engine.data.frame import Frame, Input, Label, sorted_levels
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.learning import learn_inputs, learn_transforms, merge_inputs
from betaline.engine.formula.syntax import Symbol
from betaline.engine.formula.terms import Specification
from betaline.engine.formula.transforms import TrainingRows, Transform
from betaline.engine.formula.variables import column_uses, is_plain
from betaline.engine.models.limits import Limits
from betaline.engine.models.model import Classes
from betaline.engine.models.observations import Completeness, select_rows
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.targets import classes_of, target_labels
from betaline.errors import Notice

Labels = tuple[Label, ...] | None


@dataclass(frozen=True)
class Census:
    """`inputs` is empty where no row is used. `labels` are a plain target's, and `partitions` have rows in use."""

    completeness: Completeness
    weight: float
    inputs: tuple[Input, ...]
    labels: Labels
    notices: tuple[Notice, ...]
    partitions: tuple[Partition, ...] = ()


def take_census(recipe: Recipe, terms: Specification, data: Dataset, limits: Limits) -> Census:
    found = zip(data.partitions, data.map(recipe.needs, partial(_census, recipe, terms)), strict=True)
    located = (replace(each, partitions=(partition,) if each.completeness.used else ()) for partition, each in found)
    return reduce(partial(_merge, limits), located)


def _census(recipe: Recipe, terms: Specification, frame: Frame) -> Census:
    selection = select_rows(recipe, frame)
    used = selection.completeness.used
    weights = recipe.roles.weights
    weight = used if weights is None else frame.numbers[weights][selection.used].sum()
    uses = column_uses([*terms.variables, *map(Symbol, recipe.roles.offsets)])
    inputs = learn_inputs(uses, TrainingRows(frame, selection.used)) if used else ()
    labels = target_labels(recipe, Encoding(terms, ()), frame, selection.used) if is_plain(terms.target) else None
    return Census(selection.completeness, float(weight), inputs, labels, tuple(frame.notices))


def _merge(limits: Limits, first: Census, second: Census) -> Census:
    inputs = tuple(map(merge_inputs, first.inputs, second.inputs)) or first.inputs or second.inputs
    for column in inputs:
        limits.check_levels(column.name, len(column.levels or ()))
    return Census(
        first.completeness + second.completeness,
        first.weight + second.weight,
        inputs,
        _merge_labels(limits, first.labels, second.labels),
        tuple(dict.fromkeys(first.notices + second.notices))[:20],
        first.partitions + second.partitions,
    )


def _merge_labels(limits: Limits, first: Labels, second: Labels) -> Labels:
    if first is None or second is None:
        return None
    labels = sorted_levels(first + second)
    if len(labels) <= 2 * limits.max_classes:
        return labels
    # Too many for classes. If they are proportions, their ends tell.
    return labels[: int(limits.max_classes)] + labels[-int(limits.max_classes) :]


def learn_encoding(
    recipe: Recipe, terms: Specification, data: Dataset, census: Census, limits: Limits
) -> tuple[Encoding, Classes | None]:
    """The encoding with all that its transforms learn, and the target's classes."""

    def summarize(transforms: list[Transform]) -> list[Any]:
        return _add_up(data.map(recipe.needs, partial(_summaries, recipe, transforms)))

    encoding = learn_transforms(Encoding(terms, census.inputs), [terms.target, *terms.variables], summarize)
    labels = census.labels
    if not is_plain(terms.target) and recipe.family.target in ("classes", "classes_or_shares"):
        labels = reduce(partial(_merge_labels, limits), data.map(recipe.needs, partial(_labels, recipe, encoding)))
    return encoding, classes_of(recipe, labels, limits)


def _summaries(recipe: Recipe, transforms: list[Transform], frame: Frame) -> list[Any]:
    rows = TrainingRows(frame, select_rows(recipe, frame).used)
    return [transform.summarize(rows) for transform in transforms]


def _add_up(by_partition: Iterable[list[Any]]) -> list[Any]:
    return reduce(lambda first, second: list(map(operator.add, first, second)), by_partition)


def _labels(recipe: Recipe, encoding: Encoding, frame: Frame) -> Labels:
    return target_labels(recipe, encoding, frame, select_rows(recipe, frame).used)
