"""`cut(x, c(0, 25, 60, Inf))` makes bands at the breaks given, as in R. A value outside them is invalid."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, level_name, level_positions
from betaline.engine.formula.bands import band_names, breaks_passed
from betaline.engine.formula.literals import Parameter, flag, level_list, rising_breaks
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.transforms import CategoryTransform, Learner, TrainingRows
from betaline.engine.formula.transforms.base.learners import are_level_names, has_keys
from betaline.engine.sql import arithmetic, literals
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import Notice, listing, quoted


class Cut(Learner, CategoryTransform):
    """It learns which `bands` had training rows. As in R's fits, only those are levels."""

    name = "cut"
    example = "cut(x, c(0, 3, 6, Inf))"
    parameters = (
        Parameter("breaks", rising_breaks, aliases=("bins",)),
        Parameter("labels", level_list, default=None),
        Parameter("include.lowest", flag, default=False, needs_name=True, aliases=("include_lowest",)),
        Parameter("right", flag, default=True, needs_name=True),
    )

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        breaks, labels, *_ = call.constants
        if len(breaks) < 2:
            return (
                "in R, cut(x, 5) makes five bands of one width. List the breaks, as in cut(x, c(0, 25, 60, Inf)), or "
                "write bins(x, 5) for bands with equal numbers of rows."
            )
        if labels is not None and len(labels) != len(breaks) - 1:
            return f"these breaks make {len(breaks) - 1} bands, but there are {len(labels)} labels."
        return None

    @cached_property
    def bands(self) -> list[str]:
        """The names of all of them, with or without training rows."""
        if self.arguments["labels"] is not None:
            return list(map(level_name, self.arguments["labels"]))
        names = band_names(self.arguments["breaks"], right=self.arguments["right"])
        if self.arguments["include.lowest"]:
            at = 0 if self.arguments["right"] else -1
            names[at] = f"[{names[at][1:-1]}]"
        return names

    @property
    def closed_end(self) -> float | None:
        """The outer break that belongs to its band only by `include.lowest`."""
        if not self.arguments["include.lowest"]:
            return None
        return float(self.arguments["breaks"][0 if self.arguments["right"] else -1])

    def summarize(self, rows: TrainingRows) -> Counter[str]:
        return self.evaluate(rows.frame).totals(rows.used)

    def conclude(self, summary: Counter[str]) -> dict[str, Any]:
        """If every value is outside, all bands are kept, and the fit goes on to name the first such row."""
        return {"bands": [band for band in self.bands if summary[band]] or self.bands}

    def is_consistent(self) -> bool:
        if not (has_keys(self.learnt, "bands") and are_level_names(self.learnt["bands"])):
            return False
        return set() < set(self.learnt["bands"]) <= set(self.bands)

    def notices(self) -> Iterator[Notice]:
        if empty := [band for band in self.bands if band not in self.levels]:
            message = f"In {quoted(self.label)}, no training row is in {listing(empty)}, so no such level is learnt."
            yield Notice("empty_band", message)

    @cached_property
    def _levels(self) -> dict[str, int]:
        return level_positions(self.learnt["bands"])

    @property
    def counts_as_one(self) -> bool:
        return True

    @property
    def levels(self) -> Mapping[str, int]:
        return self._levels

    def problems(self, frame: Frame) -> list[RowProblem]:
        values = self.operands[0].evaluate(frame)
        span = f"the bands of {quoted(self.label)}, from {self.bands[0]} to {self.bands[-1]}"
        outside = RowProblem(
            "invalid_value",
            self.column_name,
            (self.evaluate(frame).codes < 0) & np.isfinite(values),
            lambda row: f"{values[row]:g} is outside {span}",
            "Breaks may start at -Inf and end at Inf.",
        )
        return [*super().problems(frame), *self._undefined_operand(frame), outside]

    def evaluate(self, frame: Frame) -> Categorical:
        values = self.operands[0].evaluate(frame)
        codes = breaks_passed(self.arguments["breaks"], values, right=self.arguments["right"]) - 1
        codes[(codes == len(self.bands)) | np.isnan(values)] = -1
        if self.closed_end is not None:
            codes[values == self.closed_end] = 0 if self.arguments["right"] else len(self.bands) - 1
        return Categorical(codes, self.bands)

    def sql(self, query: Query) -> Sql:
        value = self.operands[0].sql(query)
        right = self.arguments["right"]
        passed = [f"{value} {'<=' if right else '<'} {literals.number(point)}" for point in self.arguments["breaks"]]
        bands = list(map(literals.text, self.bands))
        cases = list(zip(passed, ["NULL", *bands], strict=True))
        if self.closed_end is not None:
            cases.insert(0, (f"{value} = {literals.number(self.closed_end)}", bands[0 if right else -1]))
        return query.named(first_of(cases))

    def sql_problems(self, query: Query) -> list[Sql]:
        outside = f"{self.sql(query)} IS NULL AND {arithmetic.is_finite(self.operands[0].sql(query))}"
        return [*super().sql_problems(query), *self._sql_undefined_operand(query), outside]
