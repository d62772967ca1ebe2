"""Everything needed to turn rows into design columns, learnt at fit time and stored with the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Literal

from betaline.caching import cached_property
from betaline.engine.design.expressions import Scalings, reads
from betaline.engine.design.frame import Label, level_name, level_positions
from betaline.engine.design.syntax import Call, Column, Variable, columns_of, label_of, source_of
from betaline.engine.design.terms import Specification
from betaline.errors import invalid, listing, quoted

InputType = Literal["number", "category", "text"]
INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Input:
    """A column that predictions need. A number that is also used in C() has levels too."""

    name: str
    type: InputType
    levels: tuple[Label, ...] | None = None
    low: float | None = None
    high: float | None = None

    @cached_property
    def positions(self) -> dict[str, int]:
        return level_positions(self.levels or ())


@dataclass(frozen=True)
class Part:
    """One variable's share of a term: the names of its columns and, for a category, the levels that have one."""

    variable: Variable
    kind: Literal["number", "poly", "category", "words"]
    names: tuple[str, ...]
    coded_levels: tuple[int, ...] = ()


@dataclass(frozen=True)
class CodedTerm:
    parts: tuple[Part, ...]
    start: int

    @property
    def label(self) -> str:
        return ":".join(label_of(part.variable) for part in self.parts)

    @cached_property
    def width(self) -> int:
        return prod(len(part.names) for part in self.parts)

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.width)

    @property
    def names(self) -> list[str]:
        # As in R, the first variable's columns vary fastest.
        return [":".join(reversed(names)) for names in product(*(part.names for part in reversed(self.parts)))]


@dataclass(frozen=True)
class Encoding:
    specification: Specification
    inputs: tuple[Input, ...]
    scalings: Scalings = field(default_factory=dict)
    vocabularies: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def intercept(self) -> bool:
        return self.specification.intercept

    @cached_property
    def input_named(self) -> dict[str, Input]:
        return {column.name: column for column in self.inputs}

    @cached_property
    def reads(self) -> list[tuple[str, int]]:
        """Each column that the terms read, with how many rows back."""
        return list(dict.fromkeys(read for variable in self.specification.variables for read in reads(variable)))

    @cached_property
    def history(self) -> int:
        return max((lag for _, lag in self.reads), default=0)

    @cached_property
    def width(self) -> int:
        return self.intercept + sum(term.width for term in self.terms)

    @cached_property
    def names(self) -> list[str]:
        return [INTERCEPT] * self.intercept + [name for term in self.terms for name in term.names]

    @cached_property
    def formula(self) -> str:
        terms = [":".join(map(source_of, term)) for term in self.specification.terms]
        return f"{source_of(self.specification.target)} ~ {' + '.join(terms) or 1}{'' if self.intercept else ' - 1'}"

    @cached_property
    def terms(self) -> tuple[CodedTerm, ...]:
        """R's coding: a category loses its reference level where the rest of its term is in an earlier term."""
        coded: list[CodedTerm] = []
        earlier: list[set[Variable]] = [set()]
        start = int(self.intercept)
        has_constant = self.intercept
        for term in self.specification.terms:
            parts = []
            for variable in term:
                every_level = False
                if self.is_category(variable):
                    rest = set(term) - {variable}
                    every_level = not has_constant or not any(rest <= other for other in earlier)
                    has_constant = True
                parts.append(self._part(variable, every_level=every_level))
            if len(parts) > 1 and any(part.kind == "words" for part in parts):
                raise invalid("invalid_formula", "words() cannot be part of an interaction.", field="formula")
            coded.append(CodedTerm(tuple(parts), start))
            earlier.append(set(term))
            start += coded[-1].width
        return tuple(coded)

    def is_category(self, variable: Variable) -> bool:
        if isinstance(variable, Column):
            return self.input_named[variable.name].type != "number"
        return variable.function == "C"

    def _part(self, variable: Variable, *, every_level: bool) -> Part:
        label = label_of(variable)
        if self.is_category(variable):
            column = self.input_named[label]
            levels = list(column.positions)
            reference = _reference(variable, levels)
            kept = tuple(index for index in range(len(levels)) if every_level or index != reference)
            return Part(variable, "category", tuple(f"{label}[{levels[index]}]" for index in kept), kept)
        if isinstance(variable, Call) and variable.function == "words":
            return Part(variable, "words", tuple(f"{label}[{word}]" for word in self.vocabularies[variable.text]))
        if isinstance(variable, Call) and variable.function == "poly":
            operand = variable.operands[0]
            base = operand.text if isinstance(operand, Call) else columns_of(operand)[0].name
            powers = [f"{base}^{power}" for power in range(2, int(variable.constants[0]) + 1)]
            return Part(variable, "poly", (base, *powers))
        return Part(variable, "number", (label,))


def _reference(variable: Variable, levels: Sequence[str]) -> int:
    if not isinstance(variable, Call) or not variable.constants:
        return 0
    wanted = level_name(variable.constants[0])
    if wanted not in levels:
        detail = f"The reference {quoted(wanted)} in {variable.text} is not among the levels: {listing(levels)}."
        raise invalid("unknown_level", detail, field="formula", column=label_of(variable))
    return levels.index(wanted)
