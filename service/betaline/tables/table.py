"""A table: columns found by name, and built only when they are asked for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from betaline.caching import cached_property
from betaline.errors import ErrorLocation, InvalidInputError, invalid, listing, quoted, suggestion
from betaline.runtime.allowance import Claim
from betaline.tables.cells.columns import Column, RepeatedColumn
from betaline.tables.context import Context

LONGEST_NAME = 1000

_COLUMN_BYTES = 2000
_CELL_BYTES = 10  # as a number, with a mask or two

_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")
_NAME_OF_DATES = re.compile(r"(.*[ _])?(date|datum|fecha)s?|date ?time|timestamp|month|week|day|caldt")
_COPY = re.compile(r"(.*) \(copy \d+ of \d+\)", re.DOTALL)


def unnamed(position: int) -> str:
    return f"Unnamed: {position}"


def is_unnamed(name: str) -> bool:
    """Whether the name is one that data-frame libraries give to a row index."""
    return _UNNAMED.fullmatch(name) is not None


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def names_dates(name: str) -> bool:
    return _NAME_OF_DATES.fullmatch(folded(name)) is not None


def distinct_names(names: Sequence[str]) -> list[str]:
    """Series pasted side by side repeat the name of their dates: `Date, A, Date, M` becomes `Date, A, Date.1, M`.

    Any other repeated name becomes `x (copy 1 of 2)` and so on, under which a table refuses to use the column.
    """
    counts = Counter(names)
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        if counts[name] > 1 and not names_dates(name):
            distinct.append(f"{name} (copy {seen[name]} of {counts[name]})")
        else:
            distinct.append(f"{name}.{seen[name] - 1}" if seen[name] > 1 else name)
    return distinct


def unless_repeated(column: Column) -> Column:
    copy = _COPY.fullmatch(column.name) if column.name.endswith(")") else None
    return RepeatedColumn(copy[1], column) if copy else column


def check_name_lengths(names: Iterable[str], field: str) -> None:
    """Refuse column names that are too long for a model to store."""
    for name in names:
        if len(name) > LONGEST_NAME:
            detail = f"The name {quoted(name)} has {len(name)} characters, and a model's input at most {LONGEST_NAME}."
            raise invalid("name_too_long", f"{detail} Shorten it.", field=field, column=name)


def check_shape(names: Sequence[str], rows: int, context: Context) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise context.error("duplicate_columns", f"more than one column is named {listing(repeated)}.", repeated[0])
    if rows == 0:
        raise context.error("no_rows", "there is a header but no data rows." if names else "the table has no rows.")


class Table:
    def __init__(
        self,
        names: Sequence[str],
        rows: int,
        build: Callable[[str], Column],
        context: Context,
        read_ahead: Callable[[list[str]], None] | None = None,
    ) -> None:
        check_shape(names, rows, context)
        context.check_rows(rows)
        context.reading.rows = rows
        self.names = names
        self.rows = rows
        self.context = context
        self.file_name: str | None = None
        self._build = build
        self._read_ahead = read_ahead
        self._columns: dict[str, Column | None] = dict.fromkeys(names)
        self._claim = Claim(("columns", context.name))

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(folded(name), []).append(name)
        for name in self.names:
            if copy := _COPY.fullmatch(name):
                groups.setdefault(folded(copy[1]), [name])
        return groups

    def find(self, name: str) -> str | None:
        """An exact match, else the only one without regard to case and outer spaces."""
        if name in self._columns:
            return name
        candidates = self._by_folded.get(folded(name), [])
        return candidates[0] if len(candidates) == 1 else None

    def found(self, names: Iterable[str | None]) -> list[str]:
        """Those that are present, once each, as the table spells them."""
        return list(dict.fromkeys(filter(None, map(self.find, filter(None, names)))))

    def require(self, names: Iterable[str], field: str | None = None) -> None:
        absent = [name for name in dict.fromkeys(names) if self.find(name) is None]
        if absent:
            faults = [ErrorLocation(self.absence(name), field or self.context.name, name) for name in absent[:20]]
            others = f" Also absent: {listing(absent[1:])}." if absent[1:] else ""
            raise InvalidInputError("unknown_column", faults[0].message + others, faults)

    def absence(self, name: str, hint: str = "") -> str:
        """Why `name` is not found. A `hint` takes the place of the usual one, which offers the nearest name."""
        if rivals := self._by_folded.get(folded(name)):
            return f"{quoted(name)} could be any of {listing(rivals)}. Spell it exactly."
        hint = hint or suggestion(name, self.names[:5000]) or f" The columns are {listing(self.names)}."
        if (
            len(self.names) == 1
            and self.context.from_file
            and folded(name) in re.split(r"[ |:]+", folded(self.names[0]))
        ):
            hint = f" The file was read as the one column {quoted(self.names[0])}. Set `delimiter`."
        return f"`{self.context.name}` has no column {quoted(name)}.{hint}"

    def expect(self, names: Iterable[str]) -> None:
        """These columns are about to be asked for, and some sources read them faster together."""
        if self._read_ahead is not None:
            self._read_ahead([name for name in self.found(names) if self._columns[name] is None])

    def column(self, name: str) -> Column:
        found = self.find(name)
        if found is None:
            self.require([name])
        assert found is not None
        column = self._columns[found]
        if column is None:
            self._claim.add(_COLUMN_BYTES + _CELL_BYTES * self.rows)
            column = self._columns[found] = unless_repeated(self._build(found))
        return column
