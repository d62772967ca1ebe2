"""What the page and the workbook of a rating table share: its heading, and its lines by input."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from betaline.engine.data.frame import Label, level_name
from betaline.engine.models.points import PointScale
from betaline.tables.writing import ResultTable

BASE = "(base)"


@dataclass(frozen=True)
class Sheets:
    """`document` is the answer in JSON. `lines` are its rows, after one for the base."""

    document: Mapping[str, Any]
    lines: ResultTable
    formula: str
    scale: PointScale | None
    adverse: Label | None

    @property
    def title(self) -> str:
        group = "" if self.document["group"] is None else f", for {self.document['group']}"
        return f"{'Rating' if self.scale is None else 'Points'} table of {self.document['model']}{group}"

    @property
    def measure(self) -> str:
        return str(self.document["measure"])

    @property
    def rule(self) -> str:
        """How the table is used."""
        rule: str = self.document["conventions"][self.measure]
        if self.scale is None or self.adverse is None:
            return rule
        return (
            f"{rule} Odds of {self.scale.odds:g} to 1 against “{level_name(self.adverse)}” earn {self.scale.base:g} "
            f"points, and every {self.scale.double:g} points double the odds."
        )

    @property
    def by_input(self) -> dict[str, list[dict[str, Any]]]:
        return {name: list(rows) for name, rows in groupby(self.lines.records()[1:], itemgetter("input"))}

    @property
    def two_way(self) -> dict[str, Mapping[str, Any]]:
        return {":".join(each["inputs"]): each for each in self.document["interactions"]}
