"""`bins(x, 5)` makes bands at the training quantiles, closed on the right and open at both ends."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical, Frame, level_positions
from betaline.engine.formula.bands import (
    band_names,
    breaks_passed,
    crowded_maximum,
    maximum_shares_its_band,
    quantile_breaks,
)
from betaline.engine.formula.literals import Parameter, count_up_to
from betaline.engine.formula.quantiles import QuantileSearch, evenly_spaced
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.transforms import CategoryTransform, QuantileLearner
from betaline.engine.formula.transforms.base.learners import are_rising, has_keys
from betaline.engine.sql import literals
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import Notice, invalid, quoted

MISSING_BAND = "missing"


class LearntBands(QuantileLearner, CategoryTransform):
    """It learns its `breaks`, and whether there is a `missing_band`, as there is if training had a missing value.

    Where the highest quantile falls on the largest value, a last band starts at that value, the `top`, and includes it.
    """

    def _require_values(self, search: QuantileSearch) -> None:
        if not search.size:
            detail = f"{quoted(self.label)} has no value to make bands from, as all are missing."
            raise invalid("no_values", detail, column=self.column_name)

    @property
    def _edges(self) -> list[float]:
        return [*self.learnt["breaks"], *([self.learnt["top"]] if "top" in self.learnt else [])]

    @property
    def _top(self) -> float | None:
        top: float | None = self.learnt.get("top")
        return top

    @cached_property
    def _bands(self) -> list[str]:
        names = band_names([-math.inf, *self._edges, math.inf], right=True)
        if self._top is not None:
            names[-2:] = f"{names[-2][:-1]})", f"[{names[-1][1:]}"
        return names

    @cached_property
    def _levels(self) -> dict[str, int]:
        return level_positions(self._bands + [MISSING_BAND] * self.learnt["missing_band"])

    @property
    def counts_as_one(self) -> bool:
        return True

    @property
    def levels(self) -> Mapping[str, int]:
        return self._levels

    @property
    def takes_missing(self) -> bool:
        return not self.is_learnt or bool(self.learnt["missing_band"])

    def problems(self, frame: Frame) -> list[RowProblem]:
        return super().problems(frame) + self._undefined_operand(frame)

    def evaluate(self, frame: Frame) -> Categorical:
        values = self.operands[0].evaluate(frame)
        codes = breaks_passed(self.learnt["breaks"], values, right=True)
        if self._top is not None:
            codes += values >= self._top
        codes[np.isnan(values)] = self.levels.get(MISSING_BAND, -1)
        return Categorical(codes, list(self.levels))

    def sql(self, query: Query) -> Sql:
        value = self.operands[0].sql(query)
        bands = list(map(literals.text, self._bands))
        missing = literals.text(MISSING_BAND) if self.takes_missing else "NULL"
        below = [f"{value} <= {literals.number(point)}" for point in self.learnt["breaks"]]
        if self._top is not None:
            below.append(f"{value} < {literals.number(self._top)}")
        return query.named(first_of(zip([f"{value} IS NULL", *below], [missing, *bands], strict=False), bands[-1]))

    def sql_problems(self, query: Query) -> list[Sql]:
        return super().sql_problems(query) + self._sql_undefined_operand(query)


class Bins(LearntBands):
    name = "bins"
    example = "bins(x, 4)"
    parameters = (Parameter("n", count_up_to(100)),)

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        return "bins() needs two or more bands." if call.constants[0] < 2 else None

    @property
    def probabilities(self) -> Sequence[Fraction]:
        return evenly_spaced(self.arguments["n"])

    def from_quantiles(self, search: QuantileSearch) -> dict[str, Any]:
        self._require_values(search)
        learnt = {"breaks": quantile_breaks(search), "missing_band": search.absent > 0}
        top = crowded_maximum(search)
        return learnt | {"top": top} if top is not None and maximum_shares_its_band(search) else learnt

    def is_consistent(self) -> bool:
        learnt = self.learnt
        if not (has_keys(learnt, "breaks", "missing_band") or has_keys(learnt, "breaks", "missing_band", "top")):
            return False
        return are_rising(learnt["breaks"]) and are_rising(self._edges) and type(learnt["missing_band"]) is bool

    def notices(self) -> Iterator[Notice]:
        if not self._edges:
            message = f"Nearly all values in {quoted(self.label)} are the same, so they make one band. Use cut()."
            yield Notice("single_level", message)
