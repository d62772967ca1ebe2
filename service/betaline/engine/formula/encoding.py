"""Everything needed to turn rows into design columns, learnt at fit time and stored with the model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import inf, prod
from typing import Any, TypeAlias, cast

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Input
from betaline.engine.formula.syntax import Expression, Variable, columns_of, source_of
from betaline.engine.formula.terms import Specification
from betaline.engine.formula.transforms import (
    BasisTransform,
    CategoryTransform,
    Learner,
    NumberTransform,
    SparseTransform,
    TargetLearner,
    Transform,
)
from betaline.engine.formula.transforms.credibility import Credibility
from betaline.engine.formula.variables import bind, column_uses, is_plain, lags_in, open_columns
from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.engine.numerics.freedom import Freedom
from betaline.errors import invalid, listing, quoted, suggestion

INTERCEPT = "Intercept"

Bounds: TypeAlias = Mapping[str, tuple[float, float]]
_UNBOUNDED = (-inf, inf)


@dataclass(frozen=True)
class CodedVariable:
    """One variable's share of a term: the names of its columns and, for a category, the levels that have one."""

    variable: Variable
    transform: Transform = field(compare=False)
    names: tuple[str, ...]
    coded_levels: tuple[int, ...] = ()

    @property
    def is_category(self) -> bool:
        return isinstance(self.transform, CategoryTransform)

    @property
    def uncoded_levels(self) -> list[str]:
        """A category's reference level, unless the term has a column for that too."""
        levels = self.transform.levels if isinstance(self.transform, CategoryTransform) else {}
        coded = set(self.coded_levels)
        return [level for level, at in levels.items() if at not in coded]


@dataclass(frozen=True)
class CodedTerm:
    """A term's columns are the products of its parts' columns, and stand from `start` on.

    It also says how their coefficients are fitted: within which `bounds`, and at what cost in degrees of freedom.
    `bounded` holds the bounds that were asked for, by the name of a column.
    """

    parts: tuple[CodedVariable, ...]
    start: int
    bounded: Bounds = field(default_factory=dict, compare=False)

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """The lowest and the highest value that each column's coefficient may take."""
        return [self.bounded.get(name, _UNBOUNDED) for name in self.names]

    @property
    def learnt_freedom(self) -> dict[str, int]:
        """The degrees of freedom that each transform in it has used beyond a column's own, by the transform's text."""
        return {text: transform.extra_freedom for text, transform in self.taught.items()}

    @property
    def label(self) -> str:
        return ":".join(part.transform.label for part in self.parts)

    @property
    def counts_as_one(self) -> bool:
        return any(part.transform.counts_as_one for part in self.parts)

    @cached_property
    def taught(self) -> dict[str, TargetLearner]:
        """Its transforms that learn from the target, by their text. Each brings degrees of freedom of its own."""
        nodes = (node for part in self.parts for node in part.transform.nodes())
        return {node.call.text: node for node in nodes if isinstance(node, TargetLearner)}

    def contains(self, other: "CodedTerm") -> bool:
        """Whether it is an interaction of the other term with something more."""
        return {part.variable for part in other.parts} < {part.variable for part in self.parts}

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
    """`learnt` holds what each transform has learnt, by the text of its call. `bounded` goes by a column's name."""

    specification: Specification
    inputs: tuple[Input, ...]
    learnt: Mapping[str, Any] = field(default_factory=dict)
    bounded: Bounds = field(default_factory=dict, kw_only=True)

    @property
    def intercept(self) -> bool:
        return self.specification.intercept

    @cached_property
    def input_named(self) -> dict[str, Input]:
        return {column.name: column for column in self.inputs}

    @cached_property
    def _open_columns(self) -> set[tuple[str, bool]]:
        return open_columns(self.specification.right_side)

    def transform(self, expression: Expression) -> Transform:
        return bind(expression, self.input_named, self.learnt, self._open_columns)

    @cached_property
    def target(self) -> Transform:
        return self.transform(self.specification.target)

    @cached_property
    def transforms(self) -> dict[Variable, Transform]:
        """Of the terms' variables, the offsets and the groups."""
        return {variable: self.transform(variable) for variable in self.specification.right_side}

    @cached_property
    def offsets(self) -> list[Transform]:
        return [self.transforms[offset] for offset in self.specification.offsets]

    @cached_property
    def absorbed(self) -> list[tuple[CategoryTransform, ...]]:
        """For each absorbed effect, the categories that it crosses."""
        effects = self.specification.absorbed
        return [tuple(cast(CategoryTransform, self.transforms[each]) for each in effect) for effect in effects]

    @cached_property
    def credibility(self) -> list[Credibility]:
        return [cast(Credibility, self.transforms[group]) for group in self.specification.credibility]

    @cached_property
    def effects(self) -> Sequence[NumberTransform]:
        """What groups, or other models, add to a score. Unlike offsets they were fitted, so a null model lacks them."""
        return self.credibility

    @property
    def has_parts(self) -> bool:
        """Whether its effects are the scores of other models, as in a combination."""
        return len(self.effects) > len(self.credibility)

    @cached_property
    def learners(self) -> dict[str, Learner]:
        """The transforms that learn, by their text."""
        nodes = (node for tree in (self.target, *self.transforms.values()) for node in tree.nodes())
        return {node.call.text: node for node in nodes if isinstance(node, Learner)}

    @cached_property
    def taught_by_target(self) -> set[str]:
        """The texts of the transforms that learn from the target, or from something that does."""
        learners = self.learners.items()
        return {text for text, each in learners if any(isinstance(node, TargetLearner) for node in each.nodes())}

    @cached_property
    def needed(self) -> set[str]:
        """The columns that the terms have no answer without."""
        return {name for transform in self.transforms.values() for name in transform.needed}

    @cached_property
    def summands(self) -> list[tuple[str, slice]]:
        """The design's columns by name; but those of a spline, or of a set of bands, together under their term's."""
        summands = [(INTERCEPT, slice(0, 1))] * self.intercept
        for term in self.terms:
            if term.counts_as_one and term.width:
                summands.append((term.label, term.columns))
            else:
                summands += [(name, slice(at, at + 1)) for at, name in enumerate(term.names, term.start)]
        return summands

    @cached_property
    def reads(self) -> list[tuple[str, int]]:
        """Each column that the terms read, with how many rows back."""
        return list(dict.fromkeys((use.name, use.lag) for use in column_uses(self.specification.right_side)))

    @cached_property
    def lags(self) -> list[int]:
        """How far back each of the earlier rows stands that a row needs."""
        return lags_in(self.specification.right_side)

    @cached_property
    def history(self) -> int:
        """How many earlier rows a row needs."""
        return max(self.lags, default=0)

    def has_levels_of(self, columns: Iterable[str]) -> bool:
        """Whether each of these columns is a category among the terms, with an estimate for each of its levels."""
        categories = (variable for variable, each in self.transforms.items() if isinstance(each, CategoryTransform))
        groups = (group.operands[0] for group in self.specification.credibility if len(group.operands) == 1)
        plain = (each for each in (*categories, *groups) if isinstance(each, Variable) and is_plain(each))
        return set(columns) <= {columns_of(variable)[0].name for variable in plain}

    @cached_property
    def width(self) -> int:
        return self.intercept + sum(term.width for term in self.terms)

    @cached_property
    def names(self) -> list[str]:
        return [INTERCEPT] * self.intercept + [name for term in self.terms for name in term.names]

    @property
    def stated_names(self) -> list[str]:
        """The names of the coefficients that an answer shows. Absorbed effects hold the intercept."""
        return self.names[bool(self.specification.absorbed) :]

    def absence(self, name: str) -> str:
        """Why there is no coefficient of this name, and what may have been meant."""
        for term in self.terms:
            if name == term.label and name not in term.names:
                return f"{quoted(name)} is no coefficient. Name one of its columns: {listing(term.names)}."
            if len(term.parts) == 1 and name in (f"{term.label}[{level}]" for level in term.parts[0].uncoded_levels):
                return f"{quoted(name)} is the reference level, whose coefficient is always 0."
        hint = suggestion(name, self.stated_names) or f" Its terms are {listing(self.stated_names)}."
        return f"The model has no term {quoted(name)}.{hint}"

    def held(self, coefficients: Floats) -> Bools:
        """Which of the (outputs, width) coefficients lie on a bound."""
        if not self.bounded:
            return np.zeros(coefficients.shape, dtype=bool)
        return np.asarray((coefficients == self.bounds[:, None]).any(axis=0))

    @cached_property
    def bounds(self) -> Floats:
        """The lowest and the highest value of each coefficient, (2, width), and infinite where there is no bound."""
        constant = [self.bounded.get(INTERCEPT, _UNBOUNDED)] * self.intercept
        return np.array(constant + [pair for term in self.terms for pair in term.bounds]).reshape(-1, 2).T

    def freedom(self, rows: int, kept: Ints, effects: float = 0) -> Freedom:
        """Of a fit in which the columns `kept` are independent and have free coefficients.

        Their terms add what they learnt from the target, and a transform that several share counts once.
        """
        is_kept = np.zeros(self.width, dtype=bool)
        is_kept[kept] = True
        terms = [term for term in self.terms if term.taught and is_kept[term.columns].any()]
        learnt = {text: count for term in terms for text, count in term.learnt_freedom.items()}
        return Freedom(rows, len(kept), sum(learnt.values()), effects, self.intercept)

    @cached_property
    def preferred_columns(self) -> Ints:
        """The columns, from the one to keep first where they depend on each other.

        A category that lost a column would merge a level with the reference, and so make the other estimates depend on
        how the levels are named. So categories come first, and the finer before the coarser that it may explain.
        """

        def preference(term: CodedTerm) -> tuple[bool, int, int]:
            levels = [len(part.names) + len(part.uncoded_levels) for part in term.parts if part.is_category]
            return len(levels) < len(term.parts), len(term.parts), -prod(levels)

        columns = [at for term in sorted(self.terms, key=preference) for at in range(term.start, term.columns.stop)]
        return np.array([0] * self.intercept + columns, dtype=np.intp)

    @cached_property
    def formula(self) -> str:
        terms = [":".join(map(source_of, term)) for term in self.specification.terms]
        terms += [f"offset({source_of(offset)})" for offset in self.specification.offsets]
        terms += [group.text for group in self.specification.credibility]
        text = f"{source_of(self.specification.target)} ~ {' + '.join(terms) or 1}{'' if self.intercept else ' - 1'}"
        absorbed = [":".join(map(source_of, effect)) for effect in self.specification.absorbed]
        return f"{text} | {' + '.join(absorbed)}" if absorbed else text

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
                transform = self.transforms[variable]
                if len(term) > 1 and not transform.tags.interacts:
                    detail = f"{transform.name}() cannot be part of an interaction."
                    raise invalid("invalid_formula", detail, field="formula")
                if isinstance(transform, CategoryTransform):
                    rest = set(term) - {variable}
                    is_spanned = has_constant and any(rest <= other for other in earlier)
                    parts.append(_coded_category(variable, transform, drops_reference=is_spanned))
                    has_constant = True
                elif isinstance(transform, BasisTransform | SparseTransform):
                    parts.append(CodedVariable(variable, transform, transform.column_names))
                else:
                    parts.append(CodedVariable(variable, transform, (transform.label,)))
            coded.append(CodedTerm(tuple(parts), start, self.bounded))
            earlier.append(set(term))
            start += coded[-1].width
        return tuple(coded)


def _coded_category(variable: Variable, transform: CategoryTransform, *, drops_reference: bool) -> CodedVariable:
    reference = transform.reference
    kept = {level: at for level, at in transform.levels.items() if not (drops_reference and at == reference)}
    names = tuple(f"{transform.label}[{level}]" for level in kept)
    return CodedVariable(variable, transform, names, tuple(kept.values()))
