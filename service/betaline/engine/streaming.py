"""Train on rows that are never all in memory. Levels, centres and classes still come from all of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from betaline.engine.arrays import Moments
from betaline.engine.design.builder import Layout
from betaline.engine.design.encoding import Encoding, Input
from betaline.engine.design.expressions import Scalings
from betaline.engine.design.frame import Frame, Label, sorted_levels
from betaline.engine.design.learning import calls_in, learn_inputs, learn_scalings, scaling_moments
from betaline.engine.design.syntax import Call
from betaline.engine.limits import Limits
from betaline.engine.model import Classes, Model, Recipe
from betaline.engine.observations import RowTally, Selection, observe, screen_rows
from betaline.engine.parallel import Runner
from betaline.engine.solvers.held import HeldSource
from betaline.engine.solvers.streamed import StreamedSource
from betaline.engine.targets import target_labels
from betaline.engine.training import fit_source, plan_fit
from betaline.errors import InvalidInputError, Notice, renumbered

Result = TypeVar("Result")


class Partition(Protocol):
    """Some consecutive rows. `first_row` numbers the first of them in the whole table."""

    @property
    def first_row(self) -> int: ...

    @property
    def rows(self) -> int: ...


Reader = Callable[[Recipe, Any], tuple[Frame, list[Notice]]]  # of what a recipe needs from a partition


def obstacle(recipe: Recipe) -> str | None:
    """What needs all the rows at once, if anything does."""
    variables = [recipe.specification.target, *recipe.specification.variables]
    found = {
        f"the family {recipe.family_name}": not recipe.family.streams,
        "`select`": recipe.options.select is not None,
        "covariance=hac": recipe.options.covariance == "hac",
        "lag()": bool(calls_in(variables, "lag")),
        "words()": bool(calls_in(variables, "words")),
    }
    return next((name for name, present in found.items() if present), None)


def in_partition(work: Callable[[Any], Result], partition: Partition) -> Result:
    try:
        return work(partition)
    except InvalidInputError as error:
        raise renumbered(error, partition.first_row) from None


@dataclass(frozen=True)
class _Census:
    """`inputs` is empty where no row is used."""

    tally: RowTally
    weight: float
    inputs: tuple[Input, ...]
    labels: tuple[Label, ...] | None
    notices: tuple[Notice, ...]


@np.errstate(all="ignore")
def train_streamed(recipe: Recipe, partitions: Sequence[Partition], read: Reader, run: Runner, limits: Limits) -> Model:
    def over_partitions(work: Callable[[Any], Result]) -> Iterator[Result]:
        return run(partial(in_partition, work), partitions)

    def moments(calls: list[Call], known: Scalings) -> list[Moments]:
        found = over_partitions(partial(_moments, recipe, read, calls, known))
        return [sum(column, Moments()) for column in zip(*found, strict=True)]

    scalings = learn_scalings(recipe.specification, moments)
    filled: list[Partition] = []

    def censuses() -> Iterator[_Census]:
        for partition, found in zip(partitions, over_partitions(partial(_census, recipe, read, scalings)), strict=True):
            filled.extend([partition] if found.tally.used else [])
            yield found

    census = reduce(partial(_merge, limits), censuses())
    notices = [*census.notices, *census.tally.notices()]
    encoding = Encoding(recipe.specification, census.inputs, scalings)
    layout, classes = plan_fit(recipe, encoding, census.labels, max(each.rows for each in filled), limits)
    load = load_targets = partial(in_partition, partial(_load, recipe, read, layout, classes))
    if census.tally.used == census.tally.rows:  # else it takes every column to tell which rows count
        bare = replace(recipe, specification=replace(recipe.specification, terms=()))
        load_targets = partial(_load, bare, read, Layout(Encoding(bare.specification, (), scalings)), classes)
    source = StreamedSource(
        run,
        load,
        load_targets,
        [(partition, None) for partition in filled],
        census.tally.used,
        census.weight,
        encoding.width,
        encoding.intercept,
        with_offset=bool(recipe.roles.offsets),
    )
    return fit_source(recipe, encoding, classes, source.shifted(), census.tally.counts, notices)


def _moments(recipe: Recipe, read: Reader, calls: list[Call], known: Scalings, partition: Partition) -> list[Moments]:
    frame = read(recipe, partition)[0]
    return scaling_moments(calls, known, frame, screen_rows(recipe, frame)[0])


def _census(recipe: Recipe, read: Reader, scalings: Scalings, partition: Partition) -> _Census:
    frame, notices = read(recipe, partition)
    used, tally = screen_rows(recipe, frame)
    weight = tally.used if recipe.roles.weights is None else frame.numbers[recipe.roles.weights][used].sum()
    inputs = learn_inputs(recipe.specification.variables, frame, used, recipe.roles.offsets) if tally.used else ()
    return _Census(tally, float(weight), inputs, target_labels(recipe, frame, used, scalings), tuple(notices))


def _merge(limits: Limits, first: _Census, second: _Census) -> _Census:
    inputs = tuple(map(_merge_input, first.inputs, second.inputs)) or first.inputs or second.inputs
    for column in inputs:
        limits.check_levels(column.name, len(column.levels or ()))
    labels = None if first.labels is None or second.labels is None else sorted_levels(first.labels + second.labels)
    if labels is not None and len(labels) > 2 * limits.max_classes:
        # Too many for classes. If they are proportions, their ends tell.
        labels = labels[: int(limits.max_classes)] + labels[-int(limits.max_classes) :]
    notices = tuple(dict.fromkeys(first.notices + second.notices))[:20]
    return _Census(first.tally + second.tally, first.weight + second.weight, inputs, labels, notices)


def _merge_input(first: Input, second: Input) -> Input:
    if first.levels and second.levels and first.levels != second.levels:
        first = replace(first, levels=sorted_levels(first.levels + second.levels))
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return first
    return replace(first, low=min(first.low, second.low), high=max(first.high, second.high))


def _load(recipe: Recipe, read: Reader, layout: Layout, classes: Classes | None, partition: Partition) -> HeldSource:
    frame = read(recipe, partition)[0]
    source = observe(recipe, layout, classes, frame, Selection(screen_rows(recipe, frame)[0], ())).source
    return replace(source, shift=None, keep_blocks=False)
