"""Score a few rows without arrays, whose overhead would be nearly all of the work.

This serves models of main effects alone, on rows that are valid and within the training range. It adds in the order
that `Matrix.times_in_order` does, so both give the same bits. Anything else is left to the general path.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from betaline.engine.design.encoding import CodedTerm
from betaline.engine.design.syntax import Column, label_of
from betaline.engine.model import Model
from betaline.engine.targets import is_plain

_LARGEST = 1e150


@dataclass(frozen=True)
class _Effect:
    """A number has its range and slope; a category has each level's coefficient, by the level's name."""

    name: str
    low: float = 0.0
    high: float = 0.0
    slope: float = 0.0
    levels: Mapping[str, float] | None = None
    missing_codes: frozenset[float] = frozenset()


class PlainScorer:
    def __init__(self, model: Model) -> None:
        self._outputs = [
            (
                float(weights[0]) * model.encoding.intercept,
                [_effect(model, term, weights) for term in model.layout.dense_terms],
                [_effect(model, term, weights) for term in model.layout.sparse_terms],
            )
            for weights in model.weights
        ]

    @classmethod
    def of(cls, model: Model) -> "PlainScorer | None":
        encoding, estimate = model.encoding, model.estimate
        main_effects = all(
            term.width
            and len(term.parts) == 1
            and (isinstance(term.parts[0].variable, Column) or term.parts[0].kind == "category")
            for term in encoding.terms
        )
        one_use = all(column.type != "number" or column.levels is None for column in encoding.inputs)
        special = (
            model.recipe.roles.offsets
            or model.recipe.family.scores
            or estimate.remainders is not None
            or estimate.dependencies is not None
            or model.is_separated
        )
        usual = estimate.link != "vote" and is_plain(encoding.specification.target)
        return cls(model) if main_effects and one_use and usual and not special and model.weights.size <= 2000 else None

    def linear_predictors(self, rows: Sequence[Mapping[str, Any]]) -> list[list[float]] | None:
        """By output, then by row; None unless every cell is plainly in order."""
        try:
            return [
                [_add_up(start, dense, row) + _add_up(0.0, sparse, row) for row in rows]
                for start, dense, sparse in self._outputs
            ]
        except (KeyError, TypeError):
            return None


def _effect(model: Model, term: CodedTerm, weights: np.ndarray) -> _Effect:
    part = term.parts[0]
    column = model.encoding.input_named[label_of(part.variable)]
    if part.kind == "category":
        by_level = dict(zip(part.coded_levels, weights[term.columns].tolist(), strict=True))
        tidy = {name: at for name, at in column.positions.items() if name and name.isascii() and name == name.strip()}
        return _Effect(column.name, levels={name: by_level.get(at, 0.0) for name, at in tidy.items()})
    low, high = (-_LARGEST, _LARGEST) if column.low is None or column.high is None else (column.low, column.high)
    return _Effect(
        column.name, low, high, float(weights[term.start]), missing_codes=_as_numbers(model.recipe.na_values)
    )


def _as_numbers(texts: Sequence[str]) -> frozenset[float]:
    numbers = set()
    for text in texts:
        with suppress(ValueError):
            numbers.add(float(text))
    return frozenset(numbers)


def _add_up(total: float, effects: Sequence[_Effect], row: Mapping[str, Any]) -> float:
    for effect in effects:
        value = row[effect.name]
        kind = type(value)
        if effect.levels is not None:
            total += effect.levels[str(value) if kind is int else value]
        elif (
            (kind is float or kind is int) and effect.low <= value <= effect.high and value not in effect.missing_codes
        ):
            total += effect.slope * value
        else:
            raise TypeError
    return total
