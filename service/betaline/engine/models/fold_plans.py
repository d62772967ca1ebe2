"""Decide how rows are divided into folds, so that no fold is predicted from its own groups or from its future."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betaline.engine.data.dataset import Dataset
from betaline.engine.data.folds import Folds, KeyedFolds, group_keys, mixed
from betaline.engine.data.frame import Frame
from betaline.engine.formula.encoding import Encoding
from betaline.engine.models.model import Classes
from betaline.engine.models.observations import select_rows
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.targets import encode_target
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import invalid, quoted

_Columns = tuple[str, ...]


@dataclass(frozen=True)
class Outcomes:
    """The rows of a frame that are to be divided, and their targets `y`."""

    frame: Frame
    positions: Ints
    y: Floats

    @classmethod
    def of(cls, recipe: Recipe, encoding: Encoding, classes: Classes | None, frame: Frame) -> "Outcomes":
        used = select_rows(recipe, frame).used
        return cls(frame, np.flatnonzero(used), encode_target(recipe, encoding, frame, used, classes)[used])


def plan_folds(
    folds: Folds, recipe: Recipe, encoding: Encoding, classes: Classes | None, data: Dataset, *, by_group: bool = True
) -> Folds:
    """Whole groups if there are any, else spans of time if the rows have an order, else the shuffled `folds`."""
    outcomes = partial(Outcomes.of, recipe, encoding, classes)
    if by_group and recipe.groupings:
        columns = _coarsest(recipe, data)
        # Ids and weights are left out, so that renaming or rescaling them changes no fold.
        inputs = [each.name for each in encoding.inputs if each.type == "number" and each.levels is None]
        inputs = [name for name in inputs if name not in columns]
        strata = 0 if classes is None or classes.shares else len(classes.labels)
        parts = data.map(recipe.needs, lambda frame: _Groups.of(outcomes(frame), columns, inputs, strata))
        groups = _Groups.merged(list(parts))
        if len(groups.keys) > 1:
            return _dealt(folds, columns, groups)
    if recipe.ordering.time is None and not recipe.takes_lags:
        return folds
    found = list(data.map(recipe.needs, lambda frame: _count_times(outcomes(frame))))
    times, at = np.unique(np.concatenate([times for times, _ in found]), return_inverse=True)
    rows = np.bincount(at, np.concatenate([rows for _, rows in found])).astype(np.intp)
    return _in_spans(folds, times, rows, recipe.ordering.time)


def _coarsest(recipe: Recipe, data: Dataset) -> _Columns:
    """The first grouping, or a later one whose groups each hold some of its groups whole, as industries hold firms.

    Groupings that cross, such as firm and year, cannot both be kept whole.
    """

    def count(columns: _Columns) -> int:
        def distinct(frame: Frame) -> Ints:
            return np.unique(group_keys(frame, columns)[select_rows(recipe, frame).used])

        return len(np.unique(np.concatenate(list(data.map(recipe.needs, distinct)))))

    chosen, *others = recipe.groupings
    for other in others:
        if count(chosen) == count(chosen + other) and count(other) > 1:
            chosen = other
    return chosen


@dataclass(frozen=True)
class _Groups:
    """Each group's key, and what it holds whatever its name and the order of its rows.

    `totals` (1 + sums, groups) are its rows, and then its sum of targets or its rows in each class. `marks` are sums of
    hashes of its numeric inputs. `firsts` are the places of the groups' first rows.
    """

    keys: Ints
    totals: Floats
    marks: Ints
    firsts: Ints

    @classmethod
    def of(cls, rows: Outcomes, columns: _Columns, inputs: list[str], classes: int) -> "_Groups":
        marks: Ints = np.zeros(len(rows.y), dtype=np.uint64)
        for name in sorted(inputs):
            marks = mixed(marks + rows.frame.numbers[name][rows.positions].astype(np.float32).view(np.uint32))
        # Single precision makes the sums all but exact, and so the same in any order.
        sums = [rows.y == label for label in range(classes)] or [rows.y.astype(np.float32)]
        keys = group_keys(rows.frame, columns)[rows.positions]
        return cls.merged([cls(keys, np.array([np.ones(len(keys)), *sums]), marks, np.arange(len(keys)))])

    @classmethod
    def merged(cls, parts: list["_Groups"]) -> "_Groups":
        keys, first, at = np.unique(np.concatenate([part.keys for part in parts]), True, True)
        totals = np.array([np.bincount(at, row, len(keys)) for row in np.hstack([part.totals for part in parts])])
        marks = np.zeros(len(keys), dtype=np.uint64)
        np.add.at(marks, at, np.concatenate([part.marks for part in parts]))
        places = np.concatenate([part.firsts + (number << 40) for number, part in enumerate(parts)])
        return cls(keys, totals.astype(float), marks, places[first])


def _dealt(folds: Folds, columns: _Columns, groups: _Groups) -> KeyedFolds:
    """The groups are shuffled, and dealt to the folds in turn. Those with most of the rarest class are dealt first."""
    count = min(folds.count, len(groups.keys))
    rows, *sums = groups.totals
    # Of two classes that are equally rare, the inputs choose one, so that their names do not.
    outcome = min(sums, key=lambda each: (each.sum() or np.inf, (groups.marks * (each > 0)).sum()))
    order = np.lexsort((groups.firsts, groups.marks, rows, outcome))
    order = np.random.default_rng(folds.seed).permutation(order)
    if len(sums) > 1:
        order = order[np.argsort(-outcome[order], kind="stable")]
    of_key = np.empty(len(order), dtype=np.intp)
    of_key[order] = np.arange(len(order)) % count
    sizes = np.bincount(of_key, rows).astype(np.intp)
    return KeyedFolds(count, folds.seed, folds.classes, columns=columns, starts=groups.keys, of_key=of_key, rows=sizes)


def _count_times(rows: Outcomes) -> tuple[Floats, Ints]:
    return np.unique(KeyedFolds.times_of(rows.frame)[rows.positions], return_counts=True)


def _in_spans(folds: Folds, times: Floats, rows: Ints, name: str | None) -> KeyedFolds:
    """One span more than there are folds, as even as they can be while equal times stay together."""
    total = int(rows.sum())
    replace(folds, in_time=True).check(total)
    if len(times) < 2:
        detail = f"{quoted(name)} has one value in all the rows used, so none can be predicted from earlier ones."
        raise invalid("too_few_rows", f"{detail} Leave out `time`.", field="time", column=name)
    count = min(folds.count, len(times) - 1)
    turns = np.arange(1, count + 1)
    even = turns * (total // (count + 1)) + np.minimum(turns, total % (count + 1))
    nearest = np.searchsorted(rows.cumsum() - rows / 2, even)
    cuts = np.append(0, np.clip(np.maximum.accumulate(nearest - turns), 0, len(times) - 1 - count) + turns)
    sizes = np.add.reduceat(rows, cuts)
    return KeyedFolds(
        count, folds.seed, folds.classes, in_time=True, starts=times[cuts], of_key=np.arange(count + 1), rows=sizes
    )
