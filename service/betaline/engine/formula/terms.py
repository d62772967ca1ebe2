"""Expand a formula's operators into a list of terms, in R's order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

from betaline.engine.formula.syntax import (
    Combination,
    Crossing,
    Dot,
    Formula,
    FunctionCall,
    Intercept,
    Symbol,
    Terms,
    Variable,
    columns_of,
)
from betaline.errors import InvalidInputError, invalid

MAX_TERMS = 10_000
_MAX_WORK = 2_000_000

Term: TypeAlias = tuple[Variable, ...]
_TermSet: TypeAlias = dict[frozenset[int], None]  # a dict, for its order


@dataclass(frozen=True)
class Specification:
    """A formula's parts. Only the `terms` have design columns.

    `offsets` are added to the linear predictor as they are. Each of the `absorbed` effects adds a free value for each
    combination of its categories' levels. Each group with `credibility` adds such a value, but shrunk.
    The categories in `by` choose which of several fits a row belongs to.
    """

    target: Variable
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[FunctionCall, ...] = ()
    absorbed: tuple[Term, ...] = ()
    credibility: tuple[FunctionCall, ...] = ()
    by: tuple[Variable, ...] = ()

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def right_side(self) -> list[Variable]:
        """All that a prediction evaluates."""
        absorbed = chain.from_iterable(self.absorbed)
        return list(dict.fromkeys([*self.variables, *self.offsets, *absorbed, *self.credibility, *self.by]))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column.name for variable in self.right_side for column in columns_of(variable)))


def expand(formula: Formula, others: Sequence[str]) -> Specification:
    """`others` are the columns that `.` stands for."""
    dot = [Symbol(name) for name in others]
    variables: dict[Variable, None] = {}
    for seen in dict.fromkeys(formula.variables):
        variables |= dict.fromkeys(dot if isinstance(seen, Dot) else [seen])
    ordered = list(variables)
    expansion = _Expansion(ordered, dot)
    found = sorted(expansion.terms(formula.terms, removing=False), key=len)
    terms = tuple(tuple(ordered[index] for index in sorted(term)) for term in found)
    intercept = expansion.intercept or bool(formula.absorbed)  # the effects hold one, whatever is written
    return Specification(formula.target, terms, intercept, formula.offsets, formula.absorbed, formula.credibility)


class _Expansion:
    def __init__(self, variables: Sequence[Variable], dot: Sequence[Symbol]) -> None:
        self._index = {variable: index for index, variable in enumerate(variables)}
        self._dot = dot
        self._work = 0
        self.intercept = True

    def terms(self, node: Terms, *, removing: bool) -> _TermSet:
        match node:
            case Intercept(present):
                self.intercept = present != removing
                return {}
            case Dot():
                return self._checked({frozenset([self._index[column]]): None for column in self._dot})
            case Crossing(base, degree):
                crossed = single = self.terms(base, removing=removing)
                for _ in range(degree - 1):
                    crossed = self._interact(single, crossed)
                return crossed
            case Combination(parts):
                result: _TermSet = {}
                for operator, part in parts:
                    result = self._join(result, operator, self.terms(part, removing=removing != (operator == "-")))
                return result
        return {frozenset([self._index[node]]): None}

    def _join(self, left: _TermSet, operator: str, right: _TermSet) -> _TermSet:
        if operator == ":":
            return self._interact(left, right)
        if operator == "-":
            for term in right:
                left.pop(term, None)
        else:
            left |= right | self._interact(left, right) if operator == "*" else right
        if len(left) > MAX_TERMS:
            raise _too_many()
        return left

    def _interact(self, left: _TermSet, right: _TermSet) -> _TermSet:
        if len(left) * len(right) > 20 * MAX_TERMS:
            raise _too_many()
        self._work += len(left) * len(right)
        return self._checked({a | b: None for a in left for b in right})

    def _checked(self, terms: _TermSet) -> _TermSet:
        self._work += len(terms)
        if len(terms) > MAX_TERMS or self._work > _MAX_WORK:
            raise _too_many()
        return terms


def _too_many() -> InvalidInputError:
    return invalid("too_many_terms", f"The formula expands to more than {MAX_TERMS} terms.", field="formula")
