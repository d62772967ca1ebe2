"""Floating-point arithmetic that never raises an error.

Where numpy gives an infinity, NaN or 0, PostgreSQL and DuckDB may stop the whole query. So each operation tests its
operands first. It gives NULL for NaN, and ±`INFINITY` for an infinity, which later operations go on from as IEEE 754
does: 1 / (1 + exp(1000)) is 0.
"""

import math
from collections.abc import Sequence

from betaline.engine.sql.literals import INFINITY, TINY, Sql, number
from betaline.engine.sql.query import Query

_INFINITY = number(INFINITY)
_LARGEST_LOG = number(math.log(INFINITY))
_SMALLEST_LOG = number(math.log(TINY))
_TERMS_IN_A_GROUP = 30


def is_finite(value: Sql) -> Sql:
    """Whether the value is finite; NULL if the value is NULL."""
    return f"abs({value}) < {_INFINITY}"


def is_infinite(value: Sql) -> Sql:
    return f"abs({value}) >= {_INFINITY}"


def joined(operator: str, operands: Sequence[Sql], space: str = " ") -> Sql:
    """Joins the operands with an operator. Many are grouped, since databases limit the depth of an expression."""
    size = _TERMS_IN_A_GROUP
    if len(operands) <= size:
        return f"{space}{operator} ".join(operands)
    groups = [operands[start : start + size] for start in range(0, len(operands), size)]
    return joined(operator, [f"({joined(operator, group, space)})" for group in groups], space)


def polynomial(coefficients: Sequence[float], variable: Sql) -> Sql:
    """Σₖ coefficients[k] × variableᵏ, by Horner's rule. The caller sees to it that nothing overflows or underflows."""
    result = number(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = f"({result} * {variable} + {number(coefficient)})"
    return result


def add(query: Query, left: Sql, right: Sql) -> Sql:
    """a + b. An infinity absorbs a finite number, and two of opposite signs give NULL."""
    a = query.double(left)
    b = query.double(right)
    return query.double(
        f"CASE WHEN {is_finite(a)} AND {is_finite(b)} THEN {a} + {b} "
        f"WHEN {is_finite(a)} THEN {b} WHEN {is_finite(b)} OR sign({a}) = sign({b}) THEN {a} END"
    )


def subtract(query: Query, left: Sql, right: Sql) -> Sql:
    """a − b, with infinities as in `add`."""
    return add(query, left, f"-{query.double(right)}")


def multiply(query: Query, left: Sql, right: Sql) -> Sql:
    """a × b, where 0 × ∞ is NULL. The sum of the logarithms tells whether the product would be out of range."""
    a = query.double(left)
    b = query.double(right)
    infinity = f"sign({a}) * sign({b}) * {_INFINITY}"
    return query.double(
        f"CASE WHEN {_are_moderate(a, b)} THEN {a} * {b} "
        f"WHEN {is_infinite(a)} OR {is_infinite(b)} THEN NULLIF({infinity}, 0) "
        f"WHEN {a} = 0 OR {b} = 0 THEN {a} * {b} "
        f"{_unless_out_of_range(f'ln(abs({a})) + ln(abs({b}))', infinity, f'{a} * {b}')} END"
    )


def divide(query: Query, left: Sql, right: Sql) -> Sql:
    """a / b. a / 0 is an infinity with the sign of a, and both 0 / 0 and ∞ / ∞ are NULL."""
    a = query.double(left)
    b = query.double(right)
    infinity = f"sign({a}) * sign({b}) * {_INFINITY}"
    return query.double(
        f"CASE WHEN {_are_moderate(a, b)} THEN {a} / {b} "
        f"WHEN {b} = 0 THEN NULLIF(sign({a}), 0) * {_INFINITY} "
        f"WHEN {is_infinite(b)} THEN CASE WHEN {is_finite(a)} THEN 0 END "
        f"WHEN {is_infinite(a)} OR {a} = 0 THEN {infinity} "
        f"{_unless_out_of_range(f'ln(abs({a})) - ln(abs({b}))', infinity, f'{a} / {b}')} END"
    )


def power(query: Query, base: Sql, exponent: Sql) -> Sql:
    """aᵇ, which is NULL if a is negative and b is not whole."""
    a = query.double(base)
    b = query.double(exponent)
    sign = query.double(
        f"CASE WHEN {a} >= 0 THEN 1 WHEN {b} <> floor({b}) THEN CASE WHEN {is_infinite(a)} THEN 1 END "
        f"WHEN {b} = 0 OR {b} = 2 * floor({b} / 2) THEN 1 ELSE -1 END"
    )
    log_size = multiply(query, b, logarithm(query, f"abs({a})"))
    return query.double(
        f"CASE WHEN {a} IS NULL OR {b} IS NULL THEN NULL WHEN {b} = 0 THEN 1 WHEN abs({a}) = 1 THEN {sign} "
        f"WHEN {sign} IS NULL THEN NULL "
        f"{_unless_out_of_range(log_size, f'{sign} * {_INFINITY}', f'power({a}, {b})')} END"
    )


def exponential(query: Query, exponent: Sql) -> Sql:
    """eˣ, which is ∞ above ln(`INFINITY`) and 0 below ln(`TINY`)."""
    x = query.double(exponent)
    return query.double(f"CASE {_unless_out_of_range(x, _INFINITY, f'exp({x})')} END")


def logarithm(query: Query, operand: Sql) -> Sql:
    """ln x, which is −∞ at 0 and NULL below it."""
    x = query.double(operand)
    return query.double(
        f"CASE WHEN {x} >= {_INFINITY} THEN {x} WHEN {x} > 0 THEN ln({x}) WHEN {x} = 0 THEN -{_INFINITY} END"
    )


def logarithm_to_base(query: Query, operand: Sql, base: float) -> Sql:
    """ln x / ln base."""
    return divide(query, logarithm(query, operand), number(math.log(base)))


def exact_logarithm(query: Query, operand: Sql, base: float) -> Sql:
    """A logarithm that is exactly whole at each power of the base, as numpy's are, since bands often end there."""
    x = query.double(operand)
    result = logarithm_to_base(query, x, base)
    whole = query.double(f"CASE WHEN abs({result}) < 300 THEN floor({result} + 0.5) END")
    return query.double(f"CASE WHEN power({number(base)}, {whole}) = {x} THEN {whole} ELSE {result} END")


def square_root(query: Query, operand: Sql) -> Sql:
    """√x, which is NULL below 0."""
    x = query.double(operand)
    return query.double(f"CASE WHEN {x} >= {_INFINITY} THEN {x} WHEN {x} >= 0 THEN sqrt({x}) END")


def extreme(query: Query, comparison: str, left: Sql, right: Sql) -> Sql:
    """The lesser of two for `<`, and the greater for `>`. Unlike LEAST and GREATEST, it is NULL if either is."""
    a = query.double(left)
    b = query.double(right)
    return query.double(f"CASE WHEN {a} {comparison} {b} THEN {a} WHEN {a} IS NOT NULL THEN {b} END")


def _are_moderate(a: Sql, b: Sql) -> Sql:
    """The usual case, which takes no logarithms to tell."""
    return f"abs({a}) BETWEEN 1e-150 AND 1e150 AND abs({b}) BETWEEN 1e-150 AND 1e150"


def _unless_out_of_range(log_size: Sql, infinity: Sql, result: Sql) -> Sql:
    """The last arms of a CASE, given the logarithm of the result's size."""
    return f"WHEN {log_size} > {_LARGEST_LOG} THEN {infinity} WHEN {log_size} < {_SMALLEST_LOG} THEN 0 ELSE {result}"
