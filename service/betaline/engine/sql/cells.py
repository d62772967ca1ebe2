"""Read a table's cells in SQL as the service reads them, whatever the type of their column."""

from betaline.engine.data.frame import spells_a_number
from betaline.engine.sql.arithmetic import is_finite
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import TINY, Sql, number, text
from betaline.engine.sql.query import Query

NO_NUMBER = ("NA", "NaN", "nan", "-nan", "n/a", "#N/A", "null", ".")
DIGITS = "'0123456789'"

_SPACES = text("".join(filter(str.isspace, map(chr, range(0x3001)))))
_EARLY_ZERO = text("\t" * 8 + "0")  # a valid literal for a column of any type
_IS_SQLITE = "CAST(0.9 AS INTEGER) = 0"  # the others round


def number_cell(query: Query, name: str) -> Sql:
    """The cell as a number; NULL if it is not a finite number, or is one of the `na_values`."""
    value = _as_double(query, name)
    codes = [number(float(code)) for code in query.na_values if spells_a_number(code)]
    absent = [(f"{value} IN ({', '.join(codes)})", "NULL")] if codes else []
    return query.double(first_of([*absent, (f"abs({value}) < {number(TINY)}", "0"), (is_finite(value), value)]))


def is_unreadable(query: Query, name: str) -> Sql:
    """Whether a cell is neither a finite number nor missing. No transform may treat such a cell as missing."""
    missing = ", ".join(map(text, ["", *NO_NUMBER, *query.na_values]))
    is_filled = query.named(f"{trimmed(query.column(name))} NOT IN ({missing})")
    return query.named(f"{is_filled} AND ({is_finite(_as_double(query, name))}) IS NOT TRUE")


def trimmed(cell: Sql) -> Sql:
    """The cell as text, without the outer spaces that `str.strip` would remove."""
    return f"trim(CAST({cell} AS TEXT), {_SPACES})"


def is_sqlite_double(cell: Sql) -> Sql:
    """Whether the cell is a double in SQLite, which prints only 15 digits, so that its text is not exact."""
    return first_of([(_IS_SQLITE, f"CAST({cell} AS TEXT) = CAST(CAST({cell} AS DOUBLE PRECISION) AS TEXT)")])


def _as_double(query: Query, name: str) -> Sql:
    """The test of the column's type is a constant, so a planner keeps only the arm that applies."""
    cell = query.column(name)
    value = f"CAST({cell} AS DOUBLE PRECISION)"
    holds_numbers = f"CAST(CASE WHEN 1 = 0 THEN {cell} ELSE '00' END AS TEXT) <> '00'"
    # A single-precision 0.3 means the decimal that it prints as.
    has_long_print = f"abs({value}) BETWEEN 1e-44 AND 3.4e38 AND ({value} <> floor({value}) OR abs({value}) > 1e7)"
    may_be_single = first_of([(has_long_print, f"CAST({value} AS REAL) = {value}")])
    typed = first_of([(may_be_single, f"CAST(CAST({cell} AS TEXT) AS DOUBLE PRECISION)")], value)
    written = trimmed(cell)
    parsed = f"CAST({written} AS DOUBLE PRECISION)"
    # A quick test for SQLite, which sorts numbers before text. Text that sorts this early would be cast to 0.
    is_stored_number = first_of([(_IS_SQLITE, f"coalesce({cell}, NULL) < {_EARLY_ZERO} AND {value} <> 0")])
    cases = [(is_stored_number, value), (holds_numbers, typed), (is_sqlite_double(cell), value)]
    return query.named(first_of([*cases, (_spells_a_double(written), parsed)]))


def _spells_a_double(written: Sql) -> Sql:
    """Whether a cast would neither stop the query nor, in SQLite, make 0 of a word. They share no regular expressions.

    With at most 200 characters and two digits in the exponent, the number can neither overflow nor underflow.
    """

    def without(prefix: str, rest: Sql) -> Sql:
        return f"substr(replace('^' || {rest}, '^{prefix}', '^'), 2)"

    plain = f"replace(lower({written}), '+', '-')"
    fraction = f"ltrim({without('-', plain)}, {DIGITS})"
    exponent = f"ltrim({without('.', fraction)}, {DIGITS})"
    tests = [
        f"rtrim({exponent}, {DIGITS}) IN ('', 'e', 'e-')",
        f"substr(ltrim({plain}, '-.'), 1, 1) NOT IN ('', 'e')",
        f"replace({plain}, '-', '') || ';' NOT LIKE '%e;'",
        f"replace({plain}, '-', '') NOT LIKE '%e___%'",
        f"length({written}) <= 200",
    ]
    return " AND ".join(tests)
