"""Read a table's cells in SQL as the service reads them."""

from collections.abc import Collection

from betaline.engine.data.frame import spells_a_number
from betaline.engine.sql.arithmetic import is_finite, is_infinite
from betaline.engine.sql.conditions import is_among
from betaline.engine.sql.literals import TINY, Sql, number, text
from betaline.engine.sql.query import Query

_NO_NUMBER = ("NA", "NaN", "nan", "-nan", "n/a", "#N/A", "null", ".")


def number_cell(query: Query, name: str) -> Sql:
    """NULL unless the cell is a finite number, and none of the `na_values`."""
    value = _as_double(query, name)
    absent = _is_no_number(query, name)
    if codes := [number(float(code)) for code in query.na_values if spells_a_number(code)]:
        absent += f" OR {value} IN ({', '.join(codes)})"
    return query.double(
        f"CASE WHEN {absent} THEN NULL WHEN abs({value}) < {number(TINY)} THEN 0 "
        f"WHEN {is_finite(value)} THEN {value} END"
    )


def is_unreadable(query: Query, name: str) -> Sql:
    """Whether a cell is neither a finite number nor missing, which no transform may then take it for."""
    missing = ", ".join(map(text, ["", *_NO_NUMBER, *query.na_values]))
    is_amiss = f"{_is_no_number(query, name)} OR {is_infinite(_as_double(query, name))}"
    return query.named(f"({is_amiss}) AND {_as_text(query, name)} NOT IN ({missing})")


def level_cell(query: Query, name: str, levels: Collection[str]) -> Sql:
    """The cell as trimmed text; NULL where it is empty or stands for missing, as none of the known `levels` does."""
    holds_numbers = bool(levels) and all(map(spells_a_number, levels))
    missing = [code for code in ["", *query.na_values, *_NO_NUMBER * holds_numbers] if code not in levels]
    value = _as_text(query, name)
    return query.named(f"CASE WHEN NOT ({is_among(value, missing)}) THEN {value} END")


def _as_double(query: Query, name: str) -> Sql:
    return f"CAST({query.column(name)} AS DOUBLE PRECISION)"


def _as_text(query: Query, name: str) -> Sql:
    return f"trim(CAST({query.column(name)} AS TEXT))"


def _is_no_number(query: Query, name: str) -> Sql:
    """Any column of SQLite's can hold text, and a cast would turn that into 0."""
    return f"{query.column(name)} <> {_as_double(query, name)}"
