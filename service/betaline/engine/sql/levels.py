"""Which of a model's levels a cell holds, whatever the type and the collation of its column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache

from betaline.engine.data.frame import by_folded_case, level_name, spells_a_number
from betaline.engine.sql.cells import DIGITS, NO_NUMBER, is_sqlite_double, trimmed
from betaline.engine.sql.conditions import first_of, is_same_text, look_up
from betaline.engine.sql.literals import Sql, number, text
from betaline.engine.sql.query import Query

_MISSING = text("")
_UNKNOWN = text(" ")  # no level has outer spaces
_BOOLEANS = {"true": ["True", "TRUE", "1"], "false": ["False", "FALSE", "0"]}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]{1,3})?")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_NESTED_CALLS = 12  # SQLite's parser has a short stack
_DAY_ZERO = 306  # from 1 March of the year 0, where `_instant` counts from, to `datetime.min`


def level_cell(
    query: Query, name: str, trained: Collection[str] | None, known: Collection[str], *, as_text: bool = False
) -> Sql:
    """The name of the cell's level among those `known`, or NULL where it is missing.

    Any other cell gives a name that no level has or, if `as_text`, its own text. Only a column that has `trained`
    levels is matched without regard to case.
    """
    holds_numbers = bool(trained) and all(map(spells_a_number, trained or ()))
    results = {level: text(level) for level in known}
    codes = [code for code in ["", *query.na_values, *NO_NUMBER * holds_numbers] if code not in results]
    numbers = {level_name(code): _MISSING for code in codes if holds_numbers} | results
    by_text = dict.fromkeys(codes, _MISSING) | _with_spellings(results)
    stray, exact = query.column(name), "NULL"
    if not query.narrow:  # tidying is slow, so it is kept for the cells that match nothing as they stand
        written = query.named(f"CAST({stray} AS TEXT)")
        exact = query.named(_by_text(written, by_text))
        stray = first_of([(f"{exact} IS NULL", written)])
    cell = query.named(f"replace({trimmed(stray)}, '\u00a0', ' ')")
    matches = [
        *_by_value(query, name, results),
        exact,
        _by_text(cell, by_text),
        *_by_digits(cell, numbers),
        *_by_instant(query, cell, results),
        *_by_case(query, cell, by_folded_case(known) if trained else {}),
        cell if as_text else first_of([(f"{cell} IS NOT NULL", _UNKNOWN)]),
    ]
    return query.named(f"nullif(coalesce({', '.join(matches)}), {_MISSING})")


def _with_spellings(results: Mapping[str, Sql]) -> dict[str, Sql]:
    """A name as it stands comes before another name's other spelling."""
    spelt = dict(results)
    for name, result in results.items():
        for spelling in _spellings(name):
            spelt.setdefault(spelling, result)
    return spelt


def _spellings(name: str) -> Iterator[str]:
    yield unicodedata.normalize("NFD", name)
    yield from _BOOLEANS.get(name, ())
    if (moment := _moment(name)) and moment.tzinfo is None:
        yield moment.isoformat(" ", "seconds") + _fraction(moment)
        if moment.time() == datetime.min.time():
            yield moment.date().isoformat()


def _by_text(cell: Sql, results: Mapping[str, Sql]) -> Sql:
    """Under a collation such as NOCASE, `=` alone would take one text for another."""
    counts = Counter(map(str.casefold, results))
    delicate = {
        each: result
        for each, result in results.items()
        if each.upper() != each.lower() and (counts[each.casefold()] > 1 or result == _MISSING)
    }
    plain = {each: result for each, result in results.items() if each not in delicate}
    return first_of(
        [(is_same_text(cell, text(each)), result) for each, result in delicate.items()], look_up(cell, plain)
    )


def _by_value(query: Query, name: str, results: Mapping[str, Sql]) -> Iterator[Sql]:
    """For the levels that have more digits than SQLite prints."""
    values = {float(level): result for level, result in results.items() if _NUMBER.fullmatch(level)}
    if any(float(f"{value:.15g}") != value for value in values):
        cell = query.column(name)
        arms = "".join(f"WHEN {number(value)} THEN {result} " for value, result in values.items())
        yield query.named(first_of([(is_sqlite_double(cell), f"CASE CAST({cell} AS DOUBLE PRECISION) {arms}END")]))


def _by_digits(cell: Sql, results: Mapping[str, Sql]) -> Iterator[Sql]:
    """Decimals are padded with zeros, and each database has its own rule for when a float has an exponent."""
    printed = {form: result for name, result in results.items() for form in _printed_forms(name)}
    if printed:
        is_padded = f"{cell} LIKE '%.%0' AND ltrim({cell}, '-.0123456789') = ''"
        yield look_up(first_of([(is_padded, f"rtrim(rtrim({cell}, '0'), '.')")], cell), printed)


def _printed_forms(name: str) -> list[str]:
    if not _NUMBER.fullmatch(name):
        return []
    value = Decimal(name)
    if not value:
        return ["0", "-0"]
    digits, _, power = f"{value:e}".partition("e")
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    exponent = f"e{int(power):+03}"
    forms = [f"{value:f}", digits + exponent, *([] if "." in digits else [f"{digits}.0{exponent}"])]
    if abs(value) > 2**53 and Decimal(repr(double := float(value))) == value:  # PostgreSQL's 1e23 is 9.999…9e+22
        forms += [form for form in (f"{double:.15e}", f"{double:.16e}") if float(form) == double]
    return forms


def _moment(name: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(name) if _ISO_DATE.match(name) else None
    return None


def _fraction(moment: datetime) -> str:
    return f".{moment.microsecond:06}".rstrip("0").rstrip(".")


def _by_instant(query: Query, cell: Sql, results: Mapping[str, Sql]) -> Iterator[Sql]:
    """A `timestamptz` is printed in the zone of the session."""
    instants = {}
    for name, result in results.items():
        if (moment := _moment(name)) and moment.tzinfo:
            seconds = (moment - datetime.min.replace(tzinfo=UTC) + timedelta(_DAY_ZERO)) // timedelta(seconds=1)
            instants[f"{seconds}{_fraction(moment)}"] = result
    if instants:
        yield look_up(_instant(query, cell), instants)


def _instant(query: Query, cell: Sql) -> Sql:
    """Of text such as `2024-03-01 09:30:00.5+05:30`: its seconds since 1 March of the year 0, and their fraction."""
    zone = query.named(f"ltrim(substr({cell}, 20), '.0123456789')")
    fraction = f"rtrim(rtrim(substr({cell}, 20, length(substr({cell}, 20)) - length({zone})), '0'), '.')"
    fields = [f"substr({cell}, {start}, 2)" for start in (1, 3, 6, 9, 12, 15, 18)]
    joined = query.named(" || ".join([*fields, f"substr(replace(substr({zone}, 2), ':', '') || '0000', 1, 6)"]))
    is_zoned = f"{cell} LIKE '____-__-__ __:__:__%' AND length({zone}) IN (3, 6, 9) AND ltrim({joined}, {DIGITS}) = ''"
    digits = query.named(first_of([(is_zoned, joined)]))

    def field(start: int, length: int = 2) -> Sql:
        return f"CAST(substr({digits}, {start}, {length}) AS BIGINT)"

    def quotient(value: Sql, divisor: int) -> Sql:
        return f"CAST(floor(({value}) / {divisor}.0) AS BIGINT)"

    def seconds(start: int) -> Sql:
        return f"(3600 * {field(start)} + 60 * {field(start + 2)} + {field(start + 4)})"

    is_early = f"CAST({field(5)} < 3 AS INTEGER)"  # years start in March, so that a leap day comes last
    year = query.named(f"{field(1, 4)} - {is_early}")
    month = f"({field(5)} - 3 + 12 * {is_early})"
    leap_days = f"{quotient(year, 4)} - {quotient(year, 100)} + {quotient(year, 400)}"
    days = f"365 * {year} + {leap_days} + {quotient(f'153 * {month} + 2', 5)} + {field(7)} - 1"
    sign = look_up(f"substr({zone}, 1, 1)", {"+": "1", "-": "-1"})
    return query.named(f"CAST(86400 * ({days}) + {seconds(9)} - {sign} * {seconds(15)} AS TEXT) || {fraction}")


def _by_case(query: Query, cell: Sql, levels: Mapping[str, str]) -> Iterator[Sql]:
    """SQLite's `lower` knows only ASCII, so the other letters that could matter are replaced one by one."""
    results = {
        form: text(level)
        for folded, level in levels.items()
        if folded != folded.upper() and not _NUMBER.fullmatch(level)
        for form in (folded, unicodedata.normalize("NFD", folded))
    }
    if not results:
        return
    letters = set("".join(results))
    changes = [(letter, folded) for letter, folded in _foldings().items() if letters.issuperset(folded)]
    for count, (letter, folded) in enumerate(changes, 1):
        cell = f"replace({cell}, {text(letter)}, {text(folded)})"
        if count % _NESTED_CALLS == 0:
            cell = query.named(cell)
    yield look_up(f"lower({cell})", results)


@cache
def _foldings() -> dict[str, str]:
    """What `casefold` changes beyond ASCII."""
    return {letter: letter.casefold() for letter in map(chr, range(0x80, 0x1F000)) if letter != letter.casefold()}
