"""A model as one SELECT of its prediction."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from betaline.engine.fitting.absorbed import CONNECTED
from betaline.engine.formula.encoding import CodedTerm, CodedVariable
from betaline.engine.formula.transforms import BasisTransform, CategoryTransform
from betaline.engine.models.estimability import Dependencies
from betaline.engine.models.model import Model
from betaline.engine.models.predict import PLAIN, PredictionOptions
from betaline.engine.models.reasons import score_coefficients
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql.arithmetic import joined, logarithm, multiply
from betaline.engine.sql.cells import is_unreadable, number_cell
from betaline.engine.sql.conditions import any_of, first_of, look_up
from betaline.engine.sql.literals import INFINITY, TINY, Sql, not_exportable, number
from betaline.engine.sql.query import BYTES_PER_CHARACTER, MEMORY_PURPOSE, Query, TooWideError
from betaline.runtime.allowance import reserve_memory

_TOLERANCE = 1e-9
_COEFFICIENT_CHARACTERS = 30
_SAFE_FACTOR = 1e-20  # times `TINY`, it is still a number


@dataclass(frozen=True)
class _Summand:
    """`factor` × `value`, or the factor alone. The factor may depend on levels, and has one of the `sizes`."""

    factor: Sql
    sizes: Floats
    value: Sql | None = None

    def written(self) -> Sql:
        if self.value is None:
            return self.factor
        least = self.sizes[self.sizes > 0].min(initial=1)
        if least >= _SAFE_FACTOR:
            return f"{self.factor} * {self.value}"
        return f"{self.factor} * " + first_of([(f"abs({self.value}) < {number(TINY / least)}", "0")], self.value)


def model_as_sql(
    model: Model, table: Sequence[str], keys: Sequence[str] = (), options: PredictionOptions = PLAIN
) -> Sql:
    """The columns `keys` of the `table`, and `prediction`: the mean, or the event's probability.

    That is NULL in a row that the service would refuse. `table` is a name, after that of its schema if there is one.
    With a scale in the `options`, the column `points` follows.
    """
    options.check(model)

    def written(*, narrow: bool) -> Sql:
        query = Query(table, model.recipe.na_values, narrow=narrow)
        outputs = {name: query.column(name) for name in keys}
        eta = score_as_sql(query, model)
        assert model.predictor.glm is not None
        outputs["prediction"] = query.double(model.predictor.glm.link.inverse_in_sql(query, eta))
        if (scale := options.points) is not None:
            slope = -options.adverse_sign(model) * scale.double / math.log(2)
            change = multiply(query, query.double(number(slope)), eta)
            outputs["points"] = query.double(f"{number(float(scale.points(np.zeros(()))))} + {change}")
        return query.select(outputs)

    with suppress(TooWideError):
        return written(narrow=False)
    return written(narrow=True)


def score_as_sql(query: Query, model: Model) -> Sql:
    """The linear predictor with its offsets, which is NULL in a row that the service would refuse."""
    if model.segments is not None:
        raise not_exportable("it has a fit for each group under `by`. Fit one group with `where`, and export that")
    coefficients = score_coefficients(model)
    if coefficients is None or model.predictor.glm is None:
        raise not_exportable(
            f"only a model with one linear predictor and a link can, and this {model.recipe.family_name} model "
            "has several scores, no probabilities, or a score that is not linear in its terms"
        )
    _check_precision(model, coefficients)
    characters = sum(map(_characters_for, model.encoding.terms))
    if model.estimate.absorbed is not None:
        characters += 2 * _COEFFICIENT_CHARACTERS * len(model.estimate.absorbed.values)
    reserve_memory(MEMORY_PURPOSE, BYTES_PER_CHARACTER * characters)
    return _linear_predictor(query, model, coefficients)


def _characters_for(term: CodedTerm) -> int:
    """About how long its coefficients are to write. There is one for each combination of its levels."""
    sizes = [len(part.names) + len(part.uncoded_levels) for part in term.parts]
    longest = max((len(name) for part in term.parts for name in part.names), default=0)
    return math.prod(sizes) * (_COEFFICIENT_CHARACTERS + longest)


def _check_precision(model: Model, coefficients: Floats) -> None:
    """The service scores an ill-conditioned fit in twice the precision that a database has."""
    estimate = model.estimate
    if model.predictor.adds_in_order or estimate.center is None or estimate.deviations is None:
        return
    rounding = np.finfo(float).eps * np.abs(coefficients) @ np.hypot(estimate.center, estimate.deviations)
    typical_score = coefficients @ estimate.center + (coefficients[0] if model.encoding.intercept else 0)
    if rounding > _TOLERANCE * np.hypot(typical_score, estimate.target_deviation):
        raise not_exportable(
            "its terms cancel so nearly that a database's arithmetic would lose the prediction's digits. "
            "Centre the columns, as in poly(center(x), 3)"
        )


def _linear_predictor(query: Query, model: Model, coefficients: Floats) -> Sql:
    refusals = [*_refusals(query, model), *_broken_dependencies(query, model)]
    summands = [each for term in model.encoding.terms for each in _summands(query, term, coefficients[term.columns])]
    effects = [effect.sql(query) for effect in model.encoding.effects]
    summands += [_Summand(number(1), np.ones(1), each) for each in (*effects, *_offsets(query, model))]
    if (absorbed := model.estimate.absorbed) is not None:
        summands += _of_levels(query, model, absorbed.values)
        if absorbed.free is not None:
            moved = _total(0, list(_of_levels(query, model, absorbed.free)))
            refusals.append(f"abs({moved}) > {number(CONNECTED)}")
    total = _total(coefficients[0] if model.encoding.intercept else 0, summands)
    return query.double(first_of([(any_of(refusals), "NULL")] if refusals else [], total))


def _total(constant: float, summands: Sequence[_Summand], *, of_sizes: bool = False) -> Sql:
    """Each summand is held below its share of `INFINITY`, so that their sum cannot overflow."""
    in_range = [
        f"abs({each.value}) < {number(INFINITY / len(summands) / each.sizes.max(initial=1))}"
        for each in summands
        if each.value is not None
    ]
    written = [f"abs({each.written()})" if of_sizes else each.written() for each in summands]
    total = joined("+", [f"CAST({number(constant)} AS DOUBLE PRECISION)", *written], space="\n      ")
    return first_of([(joined("AND", in_range), f"\n      {total}")]) if in_range else total


def _broken_dependencies(query: Query, model: Model) -> Iterator[Sql]:
    """The rows that are `not_estimable`."""
    dependencies = Dependencies.of(model)
    if dependencies is None:
        return
    encoding = model.encoding

    def total(constant: float, factors: Floats, *, of_sizes: bool) -> Sql:
        terms = [term for term in encoding.terms if factors[term.columns].any()]
        summands = [each for term in terms for each in _summands(query, term, factors[term.columns])]
        if model.estimate.absorbed is not None and not of_sizes:
            summands += _of_levels(query, model, -model.estimate.absorbed.column_means @ factors)
        return query.double(_total(constant + factors[0] * encoding.intercept, summands, of_sizes=of_sizes))

    for at, pattern in enumerate(dependencies.patterns):
        miss = total(-dependencies.levels[at], pattern, of_sizes=False)
        allowed = total(dependencies.slacks[at], dependencies.allowances[at], of_sizes=True)
        yield f"(abs({miss}) <= {allowed}) IS NOT TRUE"


def _refusals(query: Query, model: Model) -> Iterator[Sql]:
    """The faults that do not make the sum NULL by themselves."""
    encoding = model.encoding
    for transform in encoding.transforms.values():
        if transform.operands:
            yield from transform.sql_missing_rows(query)
            yield from transform.sql_problems(query)
    for column in encoding.inputs:
        if column.type == "number" and column.name not in encoding.needed:
            yield is_unreadable(query, column.name)


def _offsets(query: Query, model: Model) -> Iterator[Sql]:
    roles = model.recipe.roles
    for offset in model.encoding.offsets:
        yield query.double(offset.sql(query))
    if roles.offset is not None:
        yield number_cell(query, roles.offset)
    if roles.exposure is not None:
        yield logarithm(query, number_cell(query, roles.exposure))


def _of_levels(query: Query, model: Model, values: Floats) -> Iterator[_Summand]:
    """For each absorbed effect, the row's one among these (levels,) values, or NULL at a level that was not fitted."""
    absorbed = model.estimate.absorbed
    assert absorbed is not None

    def found(parts: Sequence[Sql], table: Any) -> Sql:
        if not parts:
            return number(table)
        return look_up(parts[0], {name: found(parts[1:], inner) for name, inner in table.items()})

    for effect, table in zip(model.encoding.absorbed, absorbed.tables(model.encoding, values), strict=True):
        levels = [query.named(part.sql_level(query)) for part in effect]
        yield _Summand(query.double(found(levels, table)), np.ones(1))


def _summands(query: Query, term: CodedTerm, coefficients: Floats) -> Iterator[_Summand]:
    """One for each product of the term's numeric columns, whose coefficient is looked up by the term's levels."""
    by_part = coefficients.reshape([len(part.names) for part in term.parts], order="F")
    categories = [part for part in term.parts if part.is_category]
    numeric_axes = [axis for axis, part in enumerate(term.parts) if not part.is_category]
    by_column = np.moveaxis(by_part, numeric_axes, range(len(numeric_axes)))
    columns = [_numeric_columns(query, term.parts[axis]) for axis in numeric_axes]
    for chosen in product(*map(enumerate, columns)):
        by_level = np.asarray(by_column[tuple(position for position, _ in chosen)])
        value = reduce(partial(multiply, query), [column for _, column in chosen]) if chosen else None
        yield _Summand(_coefficient(query, categories, by_level), np.abs(by_level).ravel(), value)


def _numeric_columns(query: Query, part: CodedVariable) -> list[Sql]:
    transform = part.transform
    columns = transform.sql_columns(query) if isinstance(transform, BasisTransform) else [transform.sql(query)]
    return [query.double(column) for column in columns]


def _coefficient(query: Query, categories: Sequence[CodedVariable], by_level: Floats) -> Sql:
    """0 at a level that has no column, and NULL at one that the model does not know."""
    if not categories:
        return number(float(by_level))
    first, *others = categories
    assert isinstance(first.transform, CategoryTransform)
    coded = dict(zip(first.coded_levels, by_level, strict=True))
    nothing = np.zeros(by_level.shape[1:])
    results = {name: _coefficient(query, others, coded.get(at, nothing)) for name, at in first.transform.levels.items()}
    return look_up(query.named(first.transform.sql_level(query)), results)
