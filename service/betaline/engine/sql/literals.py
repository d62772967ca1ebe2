"""Names, text and numbers, as they are written in a query."""

import math
from typing import TypeAlias

from betaline.errors import InvalidInputError, invalid, quoted

Sql: TypeAlias = str

# The three databases share no way to write an infinity, so any number of this size or more stands for one.
INFINITY = 1e307
# PostgreSQL raises an error on underflow, so anything smaller is made 0 before it can be multiplied.
TINY = 1e-300


def not_exportable(reason: str) -> InvalidInputError:
    return invalid("not_exportable", f"The model cannot be written as SQL: {reason}.", field="format")


def identifier(name: str) -> Sql:
    return _enclosed(name, '"')


def text(value: str) -> Sql:
    return _enclosed(value, "'")


def _enclosed(value: str, quote: str) -> Sql:
    if "\0" in value:
        raise not_exportable(f"{quoted(value)} holds a NUL character")
    return quote + value.replace(quote, 2 * quote) + quote


def number(value: float) -> Sql:
    """With every digit, and with an exponent, without which DuckDB reads a decimal and SQLite perhaps an integer.

    A negative number is in parentheses, so that a minus before it cannot start a comment.
    """
    if math.isnan(value):
        return "NULL"
    size = min(abs(float(value)), INFINITY)
    # Some releases of SQLite round twice, and so can misread the shortest form of a number that has 16 digits.
    digits = f"{size:.15g}" if float(f"{size:.15g}") == size else f"{size:.17g}"
    written = digits if "e" in digits else f"{digits}e0"
    return f"(-{written})" if value < 0 else written
