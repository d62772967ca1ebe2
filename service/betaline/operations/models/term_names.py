"""Read the names of coefficients as Betaline, R and statsmodels write them. Nothing in a name is run as code."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from betaline.engine.data.frame import Label, level_name, level_positions
from betaline.engine.formula.grammar import parse_variable
from betaline.engine.formula.syntax import NAME, Symbol, Variable, columns_of, source_of
from betaline.engine.formula.transforms.category import Category, Reference
from betaline.engine.formula.variables import is_declared_category
from betaline.errors import InvalidInputError, invalid, listing, quoted

_LONGEST_NAME = 5000
_MOST_COLONS_IN_A_PART = 8

_BACKTICKED = r"`(?:[^`\\]|\\.)*`"
_STRING = r"""(?:"[^"]*"|'[^']*')"""
_QUOTED = re.compile(rf"{_BACKTICKED}|Q\({_STRING}\)")
_FUNCTION = re.compile(rf"(?:^|[-+*/^(] ?){NAME}\(")
_POWER = re.compile(r"(?P<base>[^^]+)\^(?P<power>[0-9]+)")
_RAW_POLYNOMIAL = re.compile(r"poly\((?P<base>.+), (?:degree = )?[0-9]+, raw = T(?:RUE)?\)(?P<power>[0-9]+)")
_POLYNOMIAL_CONTRAST = re.compile(r"\.[LQC]|\^[0-9]+")
_MOST_ENDS_TRIED = 12
_WHEN_TRUE = re.compile(r"(?P<condition>.*\))(?:TRUE|\[T\.True\])")


@dataclass(frozen=True)
class Level:
    """The indicator of one level. `reference` is the level that the name itself says it is measured against."""

    column: str
    name: str
    reference: str | None = None


Part = Level | Variable


def refusal(detail: str, field: str = "coefficients") -> InvalidInputError:
    return invalid("invalid_model", detail, field=field)


class TermNames:
    """Reads each of `names` as the product of its parts, given every level of each category."""

    def __init__(self, names: Iterable[str], levels: Mapping[str, Sequence[Label]]) -> None:
        self._levels = {column: level_positions(labels) for column, labels in levels.items()}
        self._name_lengths = sorted(set(map(len, levels)))
        # Beside g[mid], a name such as gtop is not in R's style, so it is a column of its own.
        self._bracketed = {column for name in names for column in re.findall(r"(?:^|:)([^\[\]:]+)\[", name)}

    def parts(self, name: str) -> list[Part]:
        if len(name) > _LONGEST_NAME:
            raise refusal(f"The term {quoted(name)} has over {_LONGEST_NAME} characters.")
        pieces = name.split(":")
        parts = []
        while pieces:
            part, used = self._first_part(pieces)
            parts.append(part)
            pieces = pieces[used:]
        return parts

    def _first_part(self, pieces: list[str]) -> tuple[Part, int]:
        """A colon joins parts, unless it is within a level, brackets or a quoted name."""
        runs = [":".join(pieces[:count]) for count in range(1, min(len(pieces), _MOST_COLONS_IN_A_PART + 1) + 1)]
        for count, text in reversed(list(enumerate(runs, 1))):
            if level := self._level(text):
                return level, count
        count, text = next(((count, text) for count, text in enumerate(runs, 1) if _is_closed(text)), (1, runs[0]))
        if not text.strip():
            raise refusal("Each term needs a name, and may be given only once.")
        self._refuse_stray_level(text)
        return _number(text), count

    def _level(self, text: str) -> Level | None:
        found = {}
        for column, reference, rest in self._categories(text):
            known = self._levels.get(column, {})
            if rest.startswith("[") and rest.endswith("]"):
                spellings = [rest[1:-1], rest[1:-1].removeprefix("T."), rest]
            else:
                spellings = [] if column in self._bracketed or not rest else [rest]
            if names := [name for name in map(level_name, spellings) if name in known]:
                found[f"{column}[{names[0]}]"] = Level(column, names[0], reference)
        if len(found) > 1:
            raise refusal(f"{quoted(text)} could be any of {listing(list(found))}. Write it in that way.")
        return next(iter(found.values()), None)

    def _categories(self, text: str) -> Iterator[tuple[str, str | None, str]]:
        """Each way in which the text starts with a category: its column, any reference, and the text after it."""
        for length in self._name_lengths:
            if length <= len(text) and text[:length] in self._levels:
                yield text[:length], None, text[length:]
        variable, rest = _leading_variable(text)
        if isinstance(variable, Symbol):
            yield variable.name, None, rest
        elif variable is not None and is_declared_category(variable):
            column = columns_of(variable)[0].name
            yield column, self._reference(column, Category.reference_of(variable)), rest

    def _reference(self, column: str, stated: Reference) -> str | None:
        """A position leaves the order of `levels` to decide."""
        if stated.level is None or column not in self._levels:
            return None
        name = level_name(stated.level)
        if name not in self._levels[column] and stated.position is None:
            raise refusal(f"The reference {quoted(name)} is not among the `levels` of {quoted(column)}.", "levels")
        return name if name in self._levels[column] else None

    def _refuse_stray_level(self, text: str) -> None:
        for column, _, rest in self._categories(text):
            is_wrapped = not text.startswith((f"{column}{rest}", "`", "Q("))
            if column in self._levels and _POLYNOMIAL_CONTRAST.fullmatch(rest) and column not in self._bracketed:
                raise refusal(f"{quoted(text)} is a contrast of an ordered factor. Refit it as an unordered one.")
            if rest.startswith("[") or (is_wrapped and rest):
                raise _unlisted(text, column)
        if match := re.fullmatch(r"([^\[\]()`]+)\[.*\]", text):
            raise _unlisted(text, match[1])


def _unlisted(text: str, column: str) -> InvalidInputError:
    detail = f"{quoted(text)} is a level, so `levels` must list it, with all the others of {quoted(column)}."
    return refusal(f"{detail} If it is a column, put its name in backticks.", "levels")


def _is_closed(text: str) -> bool:
    bare = _QUOTED.sub("", text)
    return "`" not in bare and sum(map(bare.count, "([")) <= sum(map(bare.count, ")]"))


def _leading_variable(text: str) -> tuple[Variable | None, str]:
    """The call or quoted name that the text starts with, if any, and the text after it."""
    for end in islice(re.finditer(r"[)`]", text), _MOST_ENDS_TRIED):
        with suppress(InvalidInputError):
            return parse_variable(text[: end.end()]), text[end.end() :]
    return None, text


def _number(text: str) -> Variable:
    if match := _WHEN_TRUE.fullmatch(text):  # how R and statsmodels name a condition's column
        return read_variable(match["condition"], "coefficients")
    if match := _RAW_POLYNOMIAL.fullmatch(text) or _POWER.fullmatch(text):
        base = _number(match["base"])
        is_linear = match.re is _RAW_POLYNOMIAL and match["power"] == "1"
        return base if is_linear else read_variable(f"I({source_of(base)}^{match['power']})", "coefficients")
    variable = read_variable(text, "coefficients")
    if variable == Symbol(text) and ("[" in text or "]" in text):
        raise refusal(f"{quoted(text)} is no level of a column in `levels`. A column's name goes in backticks.")
    return variable


def read_variable(text: str, field: str) -> Variable:
    """A column, or a transform of columns."""
    with suppress(InvalidInputError):
        return parse_variable(text)
    if _FUNCTION.search(text):
        advice = "Compute it as a column of its own or, if it is a column already, put its name in backticks."
        raise refusal(f"{quoted(text)} is not a transform that can be imported. {advice}", field)
    return Symbol(text)  # a name with spaces, or other characters that a formula would need backticks for
