"""Conditions, and the choices that are made by them or by a level."""

from collections.abc import Iterable, Mapping

from betaline.engine.sql.arithmetic import joined
from betaline.engine.sql.literals import Sql, text

NEVER = "1 = 0"


def any_of(conditions: Iterable[Sql]) -> Sql:
    return f"({joined('OR', [f'({each})' for each in dict.fromkeys(conditions)]) or NEVER})"


def indicator(condition: Sql) -> Sql:
    """The condition as 1, 0 or NULL. It is an integer, since PostgreSQL cannot cast a boolean to a float."""
    return f"CAST({condition} AS INTEGER)"


def first_of(cases: Iterable[tuple[Sql, Sql]], otherwise: Sql = "NULL") -> Sql:
    """The result beside the first condition that holds."""
    arms = "".join(f"WHEN {condition} THEN {result} " for condition, result in cases)
    if not arms:
        return otherwise
    return f"CASE {arms}END" if otherwise == "NULL" else f"CASE {arms}ELSE {otherwise} END"


def is_among(level: Sql, names: Iterable[str]) -> Sql:
    """Whether the level is one of the names. A NULL level gives NULL, unless there are no names."""
    listed = ", ".join(map(text, names))
    return f"{level} IN ({listed})" if listed else NEVER


def is_same_text(left: Sql, right: Sql) -> Sql:
    """Whether two texts are equal letter for letter. `=` follows a column's collation, and `replace` does not."""
    return f"({left} = {right} AND replace({left}, {right}, '') = '')"


def look_up(level: Sql, results: Mapping[str, Sql], otherwise: Sql = "NULL") -> Sql:
    """The result for a level's name."""
    if not results:
        return otherwise
    written = "".join(f"WHEN {text(name)} THEN {result} " for name, result in results.items())
    return f"CASE {level} {written}END" if otherwise == "NULL" else f"CASE {level} {written}ELSE {otherwise} END"
