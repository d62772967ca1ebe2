"""Figures for each scored row, in a form that serves both JSON and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betaline.engine.data.frame import Categorical, Label, level_name
from betaline.engine.models.reasons import Reasons
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.runtime.allowance import reserve_memory
from betaline.tables.writing import Values

_OBJECT_BYTES = 100  # of a figure that becomes a Python object under a key


def _blanked(rows: list[Any], valid: Bools) -> list[Any]:
    return [row if ok else None for row, ok in zip(rows, valid.tolist(), strict=True)]


@dataclass
class Vector:
    """One value a row, under `key` in JSON and `column` in a table."""

    key: str
    column: str
    values: Floats | Categorical

    def json(self, valid: Bools) -> Any:
        return self.values.values() if isinstance(self.values, Categorical) else np.ascontiguousarray(self.values)

    def columns(self) -> dict[str, Values]:
        return {self.column: self.values}

    def layout(self) -> object:
        return self.column


@dataclass
class Grid:
    """Several values a row, one for each label: a list in JSON, and columns named `prefix[label]` in a table."""

    key: str
    prefix: str
    labels: Sequence[Label]
    values: Floats  # (labels, rows)

    def json(self, valid: Bools) -> Any:
        rows = np.ascontiguousarray(self.values.T)
        return rows if np.count_nonzero(valid) == len(rows) else _blanked(rows.tolist(), valid)

    def columns(self) -> dict[str, Values]:
        pairs = zip(self.labels, self.values, strict=True)
        return {f"{self.prefix}[{level_name(label)}]": values for label, values in pairs}

    def layout(self) -> list[str]:
        return list(self.columns())


@dataclass
class Contributions:
    """Each term's share of the linear predictor; by class first, where each class has its own."""

    terms: Sequence[str]
    classes: Sequence[Label] | None
    values: Floats  # (outputs, terms, rows)
    key: str = "contributions"

    def json(self, valid: Bools) -> Any:
        def by_term(values: list[float]) -> dict[str, Any]:
            return dict(zip(self.terms, values, strict=True))

        reserve_memory(self.key, _OBJECT_BYTES * self.values.size)
        rows = self.values.transpose(2, 0, 1).tolist()  # what is not finite is written as null
        if self.classes is None:
            return _blanked([by_term(row[0]) for row in rows], valid)
        names = [level_name(label) for label in self.classes]
        return _blanked([dict(zip(names, map(by_term, row), strict=True)) for row in rows], valid)

    def columns(self) -> dict[str, Values]:
        return {name: values for grid in self._grids() for name, values in grid.columns().items()}

    def layout(self) -> object:
        by_term = [dict(zip(self.terms, grid.layout(), strict=True)) for grid in self._grids()]
        return by_term[0] if self.classes is None else dict(zip(map(level_name, self.classes), by_term, strict=True))

    def _grids(self) -> list[Grid]:
        prefixes = [f"contribution[{level_name(label)}]" for label in self.classes or ()] or ["contribution"]
        pairs = zip(prefixes, self.values, strict=True)
        return [Grid(self.key, prefix, self.terms, values) for prefix, values in pairs]


@dataclass
class RankedReasons:
    """A list a row in JSON. A table has `reason[1]`, `reason_amount[1]`, `reason[2]` and so on."""

    reasons: Reasons
    key: str = "reasons"

    def json(self, valid: Bools) -> Any:
        def listed(ranked: list[int], amounts: list[float]) -> list[dict[str, Any]]:
            pairs = zip(ranked, amounts, strict=True)
            return [{"input": self.reasons.inputs[at], "amount": amount} for at, amount in pairs if at >= 0]

        reserve_memory(self.key, 3 * _OBJECT_BYTES * self.reasons.amounts.size)
        return _blanked(list(map(listed, self.reasons.ranked.T.tolist(), self.reasons.amounts.T.tolist())), valid)

    def columns(self) -> dict[str, Values]:
        columns: dict[str, Values] = {}
        for rank, (ranked, amounts) in enumerate(zip(self.reasons.ranked, self.reasons.amounts, strict=True), 1):
            columns[f"reason[{rank}]"] = Categorical(ranked, self.reasons.inputs)
            columns[f"reason_amount[{rank}]"] = amounts
        return columns

    def layout(self) -> object:
        names = list(self.columns())
        return [{"input": name, "amount": amount} for name, amount in zip(names[::2], names[1::2], strict=True)]


Output = Vector | Grid | Contributions | RankedReasons
