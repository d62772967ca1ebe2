"""Score a few plain rows quickly. Anything that could cause a warning or an error is left to `predict`."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from betaline.engine.formula.single_row import RowDesign
from betaline.engine.formula.syntax import Symbol
from betaline.engine.formula.transforms import Cells, Row, UnusualRowError
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Floats

_MOST_COEFFICIENTS = 2000
_LARGEST_SCORE = 700  # its exponential is still finite


class RowScorer:
    """It adds in the order that `Matrix.times_in_order` does, so it gives the bits that `Model.scores` gives."""

    def __init__(self, model: Model) -> None:
        encoding = model.encoding
        roles = model.recipe.roles
        self._predictor = model.predictor
        self._design = RowDesign(model.plan)
        self._coefficients: list[list[float]] = model.coefficients.tolist()
        columns = [] if roles.offset is None else [encoding.transform(Symbol(roles.offset))]
        self._offsets = [offset.for_row() for offset in (*encoding.offsets, *columns)]
        self._exposure = None if roles.exposure is None else encoding.transform(Symbol(roles.exposure)).for_row()
        self._inputs = list(encoding.input_named)
        self._missing_codes = _spellings(model.recipe.na_values)

    @classmethod
    def of(cls, model: Model) -> "RowScorer | None":
        """None for a model whose every answer needs the batch: its history, its precision, or its checks."""
        needs_checks = model.estimate.dependencies is not None or model.is_separated
        is_small = model.coefficients.size <= _MOST_COEFFICIENTS
        can = model.predictor.adds_in_order and is_small and not (model.encoding.history or needs_checks)
        return cls(model) if can else None

    @np.errstate(all="ignore")
    def scores(self, rows: Sequence[Row]) -> Floats | None:
        """(outputs, rows); None unless every cell is plainly in order."""
        try:
            by_row = [self._score(row) for row in rows]
        except (UnusualRowError, KeyError, TypeError, ArithmeticError):
            return None
        scores = np.array(by_row).T
        is_moderate = all(-_LARGEST_SCORE < score < _LARGEST_SCORE for row in by_row for score in row)
        if is_moderate and self._predictor.takes_any_score:
            return scores
        return scores if self._predictor.in_range(scores).all() else None

    def _score(self, row: Row) -> list[float]:
        if self._missing_codes and any(row[name] in self._missing_codes for name in self._inputs):
            raise UnusualRowError
        dense = self._design.dense_cells(row)
        sparse = self._design.sparse_cells(row)
        scores = [_add_up(dense, coefficients) + _add_up(sparse, coefficients) for coefficients in self._coefficients]
        if not self._offsets and self._exposure is None:
            return scores
        offset = 0.0
        for part in self._offsets:
            offset += part(row)
        if self._exposure is not None:
            offset += float(np.log(self._exposure(row)))
        return [score + offset for score in scores]


def _add_up(cells: Cells, coefficients: list[float]) -> float:
    total = 0.0
    for column, value in cells:
        total += coefficients[column] * value
    return total


def _spellings(texts: Sequence[str]) -> set[str | float]:
    """Each text, and the number that it spells, if any."""
    spellings: set[str | float] = set(texts)
    for text in texts:
        with suppress(ValueError):
            spellings.add(float(text))
    return spellings
