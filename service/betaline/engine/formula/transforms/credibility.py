"""`(1 | g)` adds an effect for each level of g to the score, shrunk towards 0 by how little data the level has."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Frame
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.transforms import CategoryTransform, Learner, NumberTransform, Tags, TrainingRows
from betaline.engine.formula.transforms.base.learners import has_keys, is_finite
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import look_up
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import Notice, quoted

_FIGURES = ("variance", "degrees_of_freedom", "mean")
_OF_LEVELS = {"effects": "effect", "std_errors": "std_error", "credibilities": "credibility"}


class Credibility(Learner, NumberTransform):
    """A random intercept. Its value is the effect of the row's level, and 0 for a level that training never saw.

    A level is a combination of the operands' levels, and `levels` has a list of names for each operand. The transform
    learns only those. The fit then gives it their `effects`, with their `std_errors` and `credibilities`, their
    `variance`, the `degrees_of_freedom` that they use, and their `mean` over the training rows.
    """

    name = "1 |"
    example = "(1 | g)"
    tags = Tags(reads="category", operand_counts=range(1, 4), takes_unseen_levels=True, nests=False, streams=False)

    @property
    def categories(self) -> tuple[CategoryTransform, ...]:
        return cast(tuple[CategoryTransform, ...], self.operands)

    @property
    def level_count(self) -> int:
        return len(self.learnt["effects"])

    @property
    def _sizes(self) -> list[int]:
        """One more than each operand's levels, which leaves room for a row that has none of them."""
        return [len(category.levels) + 1 for category in self.categories]

    def _cells(self, frame: Frame) -> Ints:
        positions = [category.positions(frame) + 1 for category in self.categories]
        return positions[0] if len(positions) == 1 else np.ravel_multi_index(positions, self._sizes)

    def summarize(self, rows: TrainingRows) -> Counter[int]:
        cells = self._cells(rows.frame)[rows.used]
        return Counter((np.flatnonzero(np.bincount(cells)) if len(self.operands) == 1 else np.unique(cells)).tolist())

    def conclude(self, summary: Counter[int]) -> dict[str, Any]:
        positions = np.array(np.unravel_index(sorted(summary), self._sizes)) - 1
        positions = positions[:, (positions >= 0).all(axis=0)]
        names = [{at: name for name, at in category.levels.items()} for category in self.categories]
        levels = [[own[at] for at in row] for own, row in zip(names, positions.tolist(), strict=True)]
        unfitted = dict.fromkeys(_FIGURES, 0.0) | {name: [0.0] * positions.shape[1] for name in _OF_LEVELS}
        return {"levels": levels, **unfitted}

    def is_consistent(self) -> bool:
        learnt = self.learnt
        if not has_keys(learnt, "levels", *_FIGURES, *_OF_LEVELS) or type(learnt["levels"]) is not list:
            return False
        lists = [*learnt["levels"], *(learnt[name] for name in _OF_LEVELS)]
        if not all(type(each) is list and len(each) == len(lists[0]) > 0 for each in lists):
            return False
        numbers = [learnt[name] for name in _FIGURES] + [value for name in _OF_LEVELS for value in learnt[name]]
        if len(learnt["levels"]) != len(self.operands) or not all(map(is_finite, numbers)) or learnt["variance"] < 0:
            return False
        pairs = zip(self.categories, learnt["levels"], strict=True)
        are_known = all(type(name) is str and name in own.levels for own, names in pairs for name in names)
        return are_known and math.prod(self._sizes) < 2**62 and len(self._by_names) == self.level_count

    def notices(self) -> Iterator[Notice]:
        if not self.learnt["variance"]:
            message = (
                f"The levels in {quoted(self.label)} differ no more than chance and the other terms explain, so their "
                "variance is 0, and so is every level's effect."
            )
            yield Notice("zero_variance", message)

    def described(self) -> dict[str, Any]:
        learnt = self.learnt
        names = map(":".join, zip(*learnt["levels"], strict=True))
        rows = zip(names, *(learnt[name] for name in _OF_LEVELS), strict=True)
        keys = ("level", *_OF_LEVELS.values())
        return {
            "variance": learnt["variance"],
            "std_dev": math.sqrt(learnt["variance"]),
            "degrees_of_freedom": learnt["degrees_of_freedom"],
            "levels": [dict(zip(keys, row, strict=True)) for row in rows],
        }

    @cached_property
    def _by_names(self) -> dict[tuple[str, ...], float]:
        return dict(zip(zip(*self.learnt["levels"], strict=True), map(float, self.learnt["effects"]), strict=True))

    @cached_property
    def _known_cells(self) -> Ints:
        pairs = zip(self.categories, self.learnt["levels"], strict=True)
        positions = [np.array(list(map(category.levels.__getitem__, names))) + 1 for category, names in pairs]
        return np.asarray(np.ravel_multi_index(positions, self._sizes))

    @cached_property
    def _position_of_cell(self) -> Ints:
        """With one operand a table of every cell, and otherwise the order that sorts the known ones."""
        if len(self.operands) > 1:
            return np.argsort(self._known_cells)
        table = np.full(self._sizes[0], self.level_count)
        table[self._known_cells] = np.arange(self.level_count)
        return table

    def positions(self, frame: Frame) -> Ints:
        """Each row's position among the levels, or `level_count` where training never saw its level."""
        cells = self._cells(frame)
        if len(self.operands) == 1:
            return self._position_of_cell[cells]
        order = self._position_of_cell
        found = order[np.searchsorted(self._known_cells, cells, sorter=order).clip(max=len(order) - 1)]
        return np.where(self._known_cells[found] == cells, found, self.level_count)

    @cached_property
    def _effects(self) -> Floats:
        return np.array([*self.learnt["effects"], 0.0])

    def evaluate(self, frame: Frame) -> Floats:
        return self._effects[self.positions(frame)]

    def problems(self, frame: Frame) -> list[RowProblem]:
        def describe(row: int) -> str:
            columns = [category.evaluate(frame) for category in self.categories]
            labels = [quoted(each.labels[each.codes[row]]) if each.codes[row] >= 0 else "it" for each in columns]
            return f"training never saw {' with '.join(labels)}, so its effect in {self.label} is 0"

        unseen = self.positions(frame) == self.level_count
        warning = RowProblem("unseen_level", self.column_name, unseen, describe, is_warning=True)
        return [*super().problems(frame), warning]

    def sql(self, query: Query) -> Sql:
        levels = [query.named(category.sql_level(query)) for category in self.categories]
        return query.double(_look_up(levels, self._by_names))


def _look_up(levels: list[Sql], effects: dict[tuple[str, ...], float]) -> Sql:
    if not levels:
        return literals.number(effects[()])
    within: dict[str, dict[tuple[str, ...], float]] = {}
    for names, effect in effects.items():
        within.setdefault(names[0], {})[names[1:]] = effect
    return look_up(levels[0], {name: _look_up(levels[1:], rest) for name, rest in within.items()}, literals.number(0))
