"""The passes before a fit: which rows count, what levels and classes they hold, and what the transforms learn."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from betaline.engine.data.dataset import Dataset, Partition
from betaline.engine.data.frame import Frame, Input, Label, merged_levels
from betaline.engine.data.sampling import sampling_stride, thinned
from betaline.engine.fitting.options import bounds_of
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.learning import learn_inputs, learn_transforms, merge_inputs
from betaline.engine.formula.syntax import Symbol, Variable
from betaline.engine.formula.terms import Specification
from betaline.engine.formula.transforms import Learner, TrainingRows
from betaline.engine.formula.variables import bind_to_frame, column_uses, is_plain
from betaline.engine.models.limits import Limits
from betaline.engine.models.model import Classes
from betaline.engine.models.observations import Completeness, Selection, select_rows
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.row_checks import total_offset
from betaline.engine.models.targets import classes_of, encode_target, events_of, target_labels
from betaline.engine.models.weights import WeightPattern
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import Notice
from betaline.runtime.threads import each

Labels = tuple[Label, ...] | None
_THREADS_FROM_ROWS = 50_000


@dataclass(frozen=True)
class Census:
    """What the first pass finds. `inputs` is empty if no row is used, and `labels` are those of a plain target.

    `groups` holds the fingerprints of the labels in each column that the covariance groups rows by. `sample` holds
    a few of the rows in use from each partition, where they are many and streamed.
    """

    completeness: Completeness
    weight: float
    inputs: tuple[Input, ...]
    labels: Labels
    notices: tuple[Notice, ...]
    groups: tuple[Ints, ...]
    partitions: tuple[Partition, ...] = ()
    sample: tuple[Frame, ...] = ()
    weights: WeightPattern = field(default_factory=WeightPattern)


def take_census(recipe: Recipe, terms: Specification, data: Dataset, limits: Limits) -> Census:
    """One pass that counts the usable rows, and finds each input's type, levels and range."""
    rows = sum(partition.rows for partition in data.partitions)
    stride = None if data.in_memory else sampling_stride(rows, len(recipe.needs.types))
    found = zip(data.partitions, data.first_pass(recipe.needs, partial(_census, recipe, terms, stride)), strict=True)
    located = (replace(its, partitions=(partition,) if its.completeness.used else ()) for partition, its in found)
    census = reduce(partial(_merge, limits, terms), located)
    # A model holds plain tuples, now that no more levels will be merged in.
    inputs = tuple(replace(each, levels=each.levels and tuple(each.levels)) for each in census.inputs)
    return replace(census, inputs=inputs, labels=census.labels and tuple(census.labels))


def _census(recipe: Recipe, terms: Specification, stride: int | None, frame: Frame) -> Census:
    for transform in bind_to_frame([terms.target, *terms.right_side], frame):
        transform.check_types(frame)
    selection = select_rows(recipe, frame)
    used = selection.completeness.used
    weight = used if selection.weights is None else selection.weights[selection.used].sum()
    uses = column_uses([*terms.right_side, *map(Symbol, recipe.roles.offsets)])
    inputs = learn_inputs(uses, TrainingRows(frame, selection.used)) if used else ()
    labels = target_labels(recipe, Encoding(terms, ()), frame, selection.used) if is_plain(terms.target) else None
    groups = tuple(frame.categories[name].fingerprints for name in recipe.covariance.groups)
    sample = (thinned(frame, selection.used, stride),) if stride and used else ()
    census = Census(selection.completeness, float(weight), inputs, labels, tuple(frame.notices), groups, sample=sample)
    return replace(census, weights=WeightPattern.of(recipe, frame, selection))


def _merge(limits: Limits, terms: Specification, first: Census, second: Census) -> Census:
    inputs = tuple(map(merge_inputs, first.inputs, second.inputs)) or first.inputs or second.inputs
    for column in inputs:
        limits.check_levels(column.name, len(column.levels or ()), terms)
    return Census(
        first.completeness + second.completeness,
        first.weight + second.weight,
        inputs,
        _merge_labels(limits, first.labels, second.labels),
        tuple(dict.fromkeys(first.notices + second.notices))[:20],
        tuple(map(np.union1d, first.groups, second.groups)),
        first.partitions + second.partitions,
        first.sample + second.sample,
        weights=first.weights + second.weights,
    )


def _merge_labels(limits: Limits, first: Labels, second: Labels) -> Labels:
    if first is None or second is None:
        return None
    labels = merged_levels(first, second)
    if len(labels) <= 2 * limits.max_classes:
        return labels
    # Too many for classes. If they are proportions, their ends tell.
    return labels[: int(limits.max_classes)] + labels[-int(limits.max_classes) :]


def learn_encoding(
    recipe: Recipe, terms: Specification, data: Dataset, census: Census, limits: Limits
) -> tuple[Encoding, Classes | None]:
    """The encoding with all that its transforms learn, and the target's classes."""

    def learn(encoding: Encoding, variables: list[Variable], classes: Classes | None) -> Encoding:
        def summarize(transforms: list[Learner]) -> list[Any]:
            rows_of = partial(training_rows, recipe, encoding, classes, is_whole=data.in_memory)
            return add_up(data.map(recipe.needs, lambda frame: summaries(transforms, rows_of(frame))))

        return learn_transforms(encoding, variables, summarize)

    encoding = learn(Encoding(terms, census.inputs, bounded=bounds_of(recipe.options)), [terms.target], None)
    labels = census.labels
    if not is_plain(terms.target) and recipe.family.target in ("classes", "classes_or_shares"):
        labels = reduce(partial(_merge_labels, limits), data.map(recipe.needs, partial(_labels, recipe, encoding)))
    classes = classes_of(recipe, labels, limits)
    return learn(encoding, terms.right_side, classes), classes


def training_rows(
    recipe: Recipe, encoding: Encoding, classes: Classes | None, frame: Frame, *, is_whole: bool
) -> TrainingRows:
    selection = select_rows(recipe, frame)
    events = cache(partial(events_of, recipe, encoding, frame, selection.used, classes))
    rates = cache(partial(_rates, recipe, encoding, classes, frame, selection))
    sizes = selection.weights
    if recipe.roles.exposure is not None:
        sizes = frame.numbers[recipe.roles.exposure] * (1 if sizes is None else sizes)
    return TrainingRows(frame, selection.used, is_whole, selection.weights, events, rates, sizes)


def _rates(
    recipe: Recipe, encoding: Encoding, classes: Classes | None, frame: Frame, selection: Selection
) -> tuple[Floats, Floats] | None:
    """Where an offset multiplies the mean, it is the logarithm of an exposure, however it was given."""
    if classes is not None and classes.positive is None:
        return None
    weights = np.ones(frame.rows) if selection.weights is None else selection.weights
    amounts = weights * encode_target(recipe, encoding, frame, selection.used, classes)
    multiplies = "exposure" in recipe.family.roles and recipe.family.glm(recipe.options).link.gives_ratios
    is_known = not any(offset.learns for offset in encoding.offsets)
    offset = total_offset(frame, recipe.roles, encoding) if multiplies and is_known else None
    return amounts, weights if offset is None else weights * np.exp(offset)


def summaries(transforms: list[Learner], rows: TrainingRows) -> list[Any]:
    """Each transform's summary of one partition."""

    @np.errstate(all="ignore")
    def summarize(transform: Learner) -> Any:
        return transform.summarize(rows)

    return list(each(summarize, transforms) if rows.frame.rows >= _THREADS_FROM_ROWS else map(summarize, transforms))


def add_up(by_partition: Iterable[list[Any]]) -> list[Any]:
    """Adds the partitions' summaries, for each transform."""
    return reduce(lambda first, second: list(map(operator.add, first, second)), by_partition)


def _labels(recipe: Recipe, encoding: Encoding, frame: Frame) -> Labels:
    return target_labels(recipe, encoding, frame, select_rows(recipe, frame).used)
