"""`lump(g, 50)` makes one level, `other`, of those with under 50 training rows and those never seen.

Where the fit has weights or an exposure, a row counts as their product.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, level_name, level_positions
from betaline.engine.formula.literals import Parameter, positive_number
from betaline.engine.formula.row_problems import RowProblem, unseen_labels
from betaline.engine.formula.transforms import CategoryTransform, Learner, Tags, TrainingRows
from betaline.engine.formula.transforms.base.learners import are_level_names, has_keys
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import first_of, look_up
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import Notice, quoted


class Lump(Learner, CategoryTransform):
    """It learns the levels that are `kept`, those that are `lumped`, and what `others` are scored as.

    That is the lump's name or, if no level was rare, the commonest level.
    """

    name = "lump"
    example = "lump(g, 5)"
    tags = Tags(reads="category", can_be_target=False, takes_unseen_levels=True)
    parameters = (Parameter("min", positive_number),)

    def summarize(self, rows: TrainingRows) -> Counter[str]:
        return self.category.evaluate(rows.frame).totals(rows.used, rows.sizes)

    def conclude(self, summary: Counter[str]) -> dict[str, Any]:
        seen = [name for name in self.category.levels if summary[name]]
        least = self.arguments["min"] * (1 - 1e-9)  # so that ten exposures of 0.1 make 1, in any order
        kept = [name for name in seen if summary[name] >= least]
        lumped = [name for name in seen if summary[name] < least]
        if kept and not lumped:
            return {"kept": kept, "lumped": [], "others": max(kept, key=lambda name: float(f"{summary[name]:.10g}"))}
        others = "other"
        while others in kept:  # a common level of that name stays a level of its own
            others = f"({others})"
        return {"kept": kept, "lumped": lumped, "others": others}

    def is_consistent(self) -> bool:
        if not has_keys(self.learnt, "kept", "lumped", "others"):
            return False
        return all(map(are_level_names, [self.learnt["kept"], self.learnt["lumped"], [self.learnt["others"]]]))

    def notices(self) -> Iterator[Notice]:
        if not self.learnt["kept"]:
            message = f"Every level in {quoted(self.label)} is rare, so it explains nothing. Ask for less."
            yield Notice("single_level", message)

    @cached_property
    def _levels(self) -> dict[str, int]:
        return level_positions(list(dict.fromkeys([*self.learnt["kept"], self.learnt["others"]])))

    @property
    def levels(self) -> Mapping[str, int]:
        return self._levels

    @cached_property
    def _seen(self) -> set[str]:
        return {*self.learnt["kept"], *self.learnt["lumped"]}

    def problems(self, frame: Frame) -> list[RowProblem]:
        values = self.category.evaluate(frame)
        where = "with the rare levels" if self.learnt["lumped"] else "as the commonest level, since none was rare"
        unseen = unseen_labels(self.column_name, values, values.is_outside(self._seen), f"lump() scores it {where}")
        return [*super().problems(frame), unseen]

    def sql_unknown_levels(self, query: Query) -> list[Sql]:
        return []

    def evaluate(self, frame: Frame) -> Categorical:
        values = self.category.evaluate(frame)
        others = self.levels[self.learnt["others"]]
        positions = [self.levels.get(level_name(label), others) for label in values.labels]
        return Categorical(np.array([*positions, -1], np.int32)[values.codes], list(self.levels))

    def sql(self, query: Query) -> Sql:
        level = self.category.sql(query)
        lumped = look_up(
            level, {name: literals.text(name) for name in self.levels}, literals.text(self.learnt["others"])
        )
        return query.named(first_of([(f"{level} IS NOT NULL", lumped)]))
