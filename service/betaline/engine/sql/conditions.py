"""Conditions, and the choices that are made by them or by a level."""

import re
from collections.abc import Iterable, Mapping

from betaline.engine.sql.arithmetic import joined
from betaline.engine.sql.literals import Sql, text

NEVER = "1 = 0"

_BOOLEANS = {"true": ["True", "TRUE", "1"], "false": ["False", "FALSE", "0"]}


def any_of(conditions: Iterable[Sql]) -> Sql:
    return f"({joined('OR', [f'({each})' for each in dict.fromkeys(conditions)]) or NEVER})"


def indicator(condition: Sql) -> Sql:
    """1, 0 or NULL. PostgreSQL cannot cast a boolean to a float."""
    return f"CAST({condition} AS INTEGER)"


def first_of(cases: Iterable[tuple[Sql, Sql]], otherwise: Sql = "NULL") -> Sql:
    """The result beside the first condition that holds."""
    arms = "".join(f"WHEN {condition} THEN {result} " for condition, result in cases)
    if not arms:
        return otherwise
    return f"CASE {arms}END" if otherwise == "NULL" else f"CASE {arms}ELSE {otherwise} END"


def is_among(level: Sql, names: Iterable[str]) -> Sql:
    """NULL where the level is, unless there are no names."""
    spellings = [text(spelling) for name in names for spelling in _spellings(name)]
    return f"{level} IN ({', '.join(dict.fromkeys(spellings))})" if spellings else NEVER


def look_up(level: Sql, results: Mapping[str, Sql], otherwise: Sql = "NULL") -> Sql:
    """The result for a level's name. A name as it stands comes before another name's other spelling."""
    arms = dict(results)
    for name, result in results.items():
        for spelling in _spellings(name):
            arms.setdefault(spelling, result)
    if not arms:
        return otherwise
    written = "".join(f"WHEN {text(spelling)} THEN {result} " for spelling, result in arms.items())
    return f"CASE {level} {written}END" if otherwise == "NULL" else f"CASE {level} {written}ELSE {otherwise} END"


def _spellings(name: str) -> list[str]:
    """What a cell of this level may be once it is cast to text, whatever the type of its column."""
    if re.fullmatch("-?(0|[1-9][0-9]*)", name):
        return [name, f"{name}.0", f"{name}.00"]
    if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", name):
        return [name, f"{name} 00:00:00"]
    return [name, *_BOOLEANS.get(name, ())]
