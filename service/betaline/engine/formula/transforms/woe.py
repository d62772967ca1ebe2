"""`woe(g)` puts each level's weight of evidence in its place."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, level_name
from betaline.engine.formula.row_problems import RowProblem, unseen_labels
from betaline.engine.formula.transforms import NumberTransform, Tags, TargetLearner, TrainingRows
from betaline.engine.formula.transforms.base.learners import are_level_names, has_keys, is_finite
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import first_of, look_up
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import invalid, quoted


@dataclass(frozen=True)
class _Outcomes:
    """Weighted counts by level. None is the level of missing values."""

    events: Counter[str | None]
    non_events: Counter[str | None]

    def __add__(self, other: "_Outcomes") -> "_Outcomes":
        return _Outcomes(self.events + other.events, self.non_events + other.non_events)


class WeightOfEvidence(TargetLearner, NumberTransform):
    """woe = ln((n / N) / (e / E)), for a level's n non-events and e events among N and E in all.

    If n or e is 0, both gain 0.5, but N and E do not. The information value is Σ (n / N − e / E) woe.
    It learns that and a `table` of the levels, in which missing values have the level None.
    """

    name = "woe"
    example = "woe(g)"
    tags = Tags(reads="category", can_be_target=False)

    @property
    def takes_missing(self) -> bool:
        return True

    def summarize(self, rows: TrainingRows) -> _Outcomes:
        events = rows.events()
        if events is None:
            detail = f"{quoted(self.label)} needs a target of two classes, as in the family logistic."
            raise invalid("invalid_formula", detail, field="formula", column=self.column_name)
        values = self.category.evaluate(rows.frame)
        weights = 1.0 if rows.weights is None else rows.weights

        def by_level(amounts: Floats) -> Counter[str | None]:
            totals: Counter[Any] = values.totals(rows.used, amounts)
            totals[None] = amounts[rows.used & (values.codes < 0)].sum()
            return totals

        return _Outcomes(by_level(weights * events), by_level(weights * (1 - events)))

    def conclude(self, summary: _Outcomes) -> dict[str, Any]:
        all_events = math.fsum(summary.events.values())
        all_non_events = math.fsum(summary.non_events.values())
        if not (0 < all_events < math.inf and 0 < all_non_events < math.inf):
            detail = f"{quoted(self.label)} needs both events and non-events among the rows that it learns from."
            raise invalid("one_class", detail, column=self.column_name)
        table = []
        information = 0.0
        for name in [*self.category.levels, None]:
            events = float(summary.events[name])
            non_events = float(summary.non_events[name])
            if not (events or non_events):
                continue
            added = 0.0 if events and non_events else 0.5
            event_share = (events + added) / all_events
            non_event_share = (non_events + added) / all_non_events
            woe = float(np.log(np.divide(non_event_share, event_share)))
            information += (non_event_share - event_share) * woe
            table.append({"level": name, "events": events, "non_events": non_events, "woe": woe})
        return {"table": table, "information_value": information}

    def is_consistent(self) -> bool:
        if not (has_keys(self.learnt, "table", "information_value") and isinstance(self.learnt["table"], list)):
            return False
        table = self.learnt["table"]
        if not all(has_keys(row, "level", "events", "non_events", "woe") for row in table):
            return False
        figures = [row[key] for row in table for key in ("events", "non_events", "woe")]
        named = [row["level"] for row in table if row["level"] is not None]
        are_distinct = are_level_names(named) and len(table) <= len(named) + 1
        return are_distinct and all(map(is_finite, [*figures, self.learnt["information_value"]]))

    @cached_property
    def by_level(self) -> dict[str | None, float]:
        return {row["level"]: float(row["woe"]) for row in self.learnt["table"]}

    @property
    def degrees_of_freedom(self) -> int:
        return self.pool_count - 1

    @property
    def pool_count(self) -> int:
        return len(self.by_level)

    def pooled_rows(self, frame: Frame) -> Ints:
        values = self.category.evaluate(frame)
        positions = {name: position for position, name in enumerate(self.by_level)}
        names = [*map(level_name, values.labels), None]
        return np.array([positions.get(name, -1) for name in names])[values.codes]

    def _looked_up(self, values: Categorical, unseen: float) -> Floats:
        names = [*map(level_name, values.labels), None]
        return np.array([self.by_level.get(name, unseen) for name in names])[values.codes]

    def problems(self, frame: Frame) -> list[RowProblem]:
        values = self.category.evaluate(frame)
        unseen = np.isnan(self._looked_up(values, np.nan))
        warning = unseen_labels(self.column_name, values, unseen, "woe() scores it 0")
        return [*super().problems(frame), *self.category.unknown_levels(frame), warning]

    def evaluate(self, frame: Frame) -> Floats:
        return self._looked_up(self.category.evaluate(frame), 0.0)

    def sql(self, query: Query) -> Sql:
        level = self.category.sql(query)
        named = {name: literals.number(woe) for name, woe in self.by_level.items() if name is not None}
        missing = (f"{level} IS NULL", literals.number(self.by_level.get(None, 0)))
        return query.double(first_of([missing], look_up(level, named, literals.number(0))))

    def sql_problems(self, query: Query) -> list[Sql]:
        return super().sql_problems(query) + self.category.sql_unknown_levels(query)
