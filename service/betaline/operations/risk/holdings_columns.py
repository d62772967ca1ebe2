"""What each column of a table of holdings is for, told by its name and, for sides, by its words."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from betaline.errors import InvalidInputError, listing, quoted
from betaline.schemas.holdings import HoldingsFields
from betaline.tables.table import Table, folded, is_unnamed

Measure = Literal["money", "weight", "count", "unknown"]

_WORD = re.compile(r"%|[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_CODES = "usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|cnh|hkd|sgd|sek|nok|dkk|inr|krw|brl|mxn|zar|pln|twd"
CURRENCY_CODE = re.compile(_CODES)


def _any_of(pattern: str) -> Callable[[str], object]:
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)").search


def _only(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern).fullmatch


# Each list runs from the surest name to the least sure.
_ASSETS = [
    _only("ticker|symbol"),
    _only("((stock|holding|security|issuer|trading|bloomberg|bbg) )?(ticker|symbol|ticker symbol)( (code|cusip))?"),
    _only("isin|cusip|sedol|ric|permno|identifier|(security|instrument|asset) id"),
]
_MONEY = [
    _any_of("(market|mkt) ?val(ue)?|mv|marktwert|kurswert"),
    _only(
        rf"((current|position|holding|total|fair|net|base|local) )?(value|wert)"
        rf"( (in|base|local|ccy|currency|{_CODES}))*"
    ),
    _only(rf"((net|market) )?(exposure|notional( value)?)( in)?( ({_CODES}))?|(amount|position)( in)? ({_CODES})"),
]
_WEIGHTS = [
    _any_of("weights?|weighting|wgt|wt|gewicht(ung)?"),
    _only(
        r"(%|pct|percent(age)?)( of)?( (total|net))? "
        r"(portfolio|account|acct|fund|assets|nav|holdings?|market value)\b.*"
        r"|(portfolio|account|fund|holdings?|nav|net assets|assets|market value|mv) (%|pct|percent(age)?)"
        r"|allocation( %)?|%|pct|percent(age)?"
    ),
]
_COUNTS = [_any_of("shares?(?! price| class)|units?(?! price)|quantity|qty|stück(zahl)?|anzahl")]
_PRICES = [_any_of("price|px|kurs"), _only("last|close|mark")]
_NOT_OF_THE_POSITION = _any_of(
    "cost|change|chng|chg|gain|loss|pnl|prior|previous|prev|average|avg|purchase|paid|entry|open|trade|target|strike"
    "|outstanding|benchmark|bench|index|active|per|earnings|date|currency code|high|low"
)
_SHARE = _any_of("%|pct|percent|percentage|weight")
_MONEY_OR_UNITS = _any_of("positions?|pos|holdings?|held|amount|amt|size|balance|nominal|lots|contracts|volume|count")
_NO_SIZE = _any_of("price|px|cost")
_SIDE_NAME = _only(
    "((position|trade) )?(side|direction)|(long (or )?short|buy (or )?sell|l ?s|b s)( (flag|indicator))?"
)
_NO_SIDE = _any_of("term|period|rating|recommendation|consensus|analyst|signal|duration|maturity|horizon|tax|gain")
_DATE = _only(
    "((positions?|holdings?|portfolio|report(ing)?|valuation|business|effective|snapshot|statement|nav|cob|eod) )?"
    "(date|dt|datum|as ?(of|at)( ?(date|dt))?)|date as of|stichtag|day|timestamp"
)
_CURRENCY = _any_of("currency|ccy|curr|crncy|cur|währung")
_QUOTED_IN = _any_of("market|local|price|pricing|trading|quote|listing")
_OTHER_CURRENCY = _any_of("base|reporting|account|fund|portfolio|settlement|settle|cost|dividend|rate|hedged?")
_IDENTITY = _only(
    "((security|company|issuer|holding|instrument|asset|stock) )?(name|description)|company|security|issuer"
    "|isin( code)?|cusip|sedol"
)
_CLASS = _only("((asset|security|instrument|investment) )?(class|type|category)|sector|holding")

SIGNS = {"long": 1, "buy": 1, "short": -1, "sell": -1}
SHORT_FORMS = {"l": 1, "b": 1, "bought": 1, "s": -1, "sold": -1, "sell short": -1, "short sell": -1, "1": 1, "-1": -1}


@dataclass(frozen=True)
class HoldingsColumns:
    """The column that plays each part in a table of holdings. `size` holds each lot's `measure`.

    `currency` is that of the values, and `price_currency` that of the asset's prices. `identities` tell two securities
    apart, and `descriptions` may say that a row is cash.
    """

    asset: str
    size: str
    measure: Measure
    weight: str | None
    count: str | None
    price: str | None
    side: str | None
    date: str | None
    currency: str | None
    price_currency: str | None
    identities: list[str]
    descriptions: list[str]


def words(name: str) -> str:
    """A name in lower case and without marks, so that `marketValue ($)` is `market value`."""
    return " ".join(_WORD.findall(name)).casefold()


def find_roles(table: Table, fields: HoldingsFields, by: str | None) -> HoldingsColumns:
    ignored = table.found(fields.holdings_ignore or ())
    names = _Names(table, [name for name in table.names if name not in ignored and not is_unnamed(name)])
    asset = next(iter(table.found([fields.holdings_asset, "asset"])), None)
    given = table.found([asset, fields.holdings_value, fields.holdings_quantity])
    names.take(given)
    side = names.side()
    date = names.one([_DATE], "dates the book", lambda name: names.kind(name) is not None)
    names.take([side, date])
    currency, price_currency = names.currencies()
    names.take([currency, price_currency])
    asset = asset or next((found[0] for test in _ASSETS if (found := names.matching(test, names.kind))), None)
    names.take([asset])
    size, measure = _size(names, fields, has_asset=asset is not None)
    names.take([size])
    if asset is None:
        texts = [name for name in names.free if names.kind(name) == "category"]
        candidates = [name for name in texts if name != table.find(by or "")] or texts or names.numeric()
        if len(candidates) != 1:
            raise _unclear(table)
        asset = candidates[0]
        names.take([asset])
    price = names.one(_PRICES, "is the price", names.is_figure) if measure == "count" else names.first(_PRICES)
    return HoldingsColumns(
        asset=asset,
        size=size,
        measure=measure,
        weight=names.first(_WEIGHTS),
        count=names.first(_COUNTS),
        price=price,
        side=side,
        date=date,
        currency=currency,
        price_currency=price_currency,
        identities=names.matching(_IDENTITY, names.kind),
        descriptions=names.matching(lambda name: _IDENTITY(name) or _CLASS(name), names.kind),
    )


def _size(names: "_Names", fields: HoldingsFields, *, has_asset: bool) -> tuple[str, Measure]:
    table = names.table
    if column := table.find(fields.holdings_quantity or ""):
        return column, "count"
    if column := table.find(fields.holdings_value or "") or next(iter(names.matching("value".__eq__, bool)), None):
        return column, _measure_of(table, column)

    def is_money(name: str) -> bool:
        return names.is_figure(name) and not _SHARE(words(name))

    advice = "Name it in `holdings_value`."
    for test in _MONEY[:2]:
        if found := _in_wanted_currency(names.matching(test, is_money), fields):
            return names.sole(found, "is the market value", advice), "money"
    if column := names.one(_WEIGHTS, "is the weight", names.is_figure, advice):
        return column, "weight"
    if column := names.one(_MONEY[2:], "is the market value", is_money, advice):
        return column, "money"
    if column := names.one(_COUNTS, "counts the shares", is_money, "Name it in `holdings_quantity`."):
        return column, "count"
    candidates = names.numeric()
    if not candidates and has_asset:
        candidates = [name for name in names.free if names.kind(name) == "category"]
    if len(candidates) != 1:
        raise _unclear(table)
    (column,) = candidates
    measure = _measure_of(table, column)
    if _NO_SIZE(words(column)) or (measure == "unknown" and _MONEY_OR_UNITS(words(column))):
        detail = (
            f"{quoted(column)} does not say whether it holds money or units. Name it in `holdings_value` if it is "
            "what each holding is worth, or in `holdings_quantity` if it counts shares."
        )
        raise table.context.error("ambiguous_column", detail, column)
    return column, measure


def _measure_of(table: Table, column: str) -> Measure:
    """Whether a column holds money or weights. One that is just called `value` may be either."""
    name = words(column)
    table.column(column).numbers()  # which notes any signs of a currency or of percent
    if any(test(name) for test in _WEIGHTS) or column in table.context.reading.percent_columns:
        return "weight"
    is_named = name != "value" and any(test(name) for test in _MONEY)
    return "money" if is_named or table.context.currencies.get(column) else "unknown"


def _in_wanted_currency(columns: list[str], fields: HoldingsFields) -> list[str]:
    """Of a value that is given in both the local and the base currency, the one that `values_in_base` speaks of."""
    in_base = [name for name in columns if {"base", folded(fields.base_currency or "")} & set(words(name).split())]
    return (in_base if fields.values_in_base else [name for name in columns if name not in in_base]) or columns


def _unclear(table: Table) -> InvalidInputError:
    detail = (
        f"it is not clear which of {listing(table.names)} hold the asset and its value. Call them `asset` and `value`, "
        "or name them in `holdings_asset` and in `holdings_value` or, for share counts, `holdings_quantity`."
    )
    return table.context.error("ambiguous_column", detail)


class _Names:
    """The columns that are still `free` of a role."""

    def __init__(self, table: Table, free: list[str]) -> None:
        self.table = table
        self.free = free
        self._words = {name: words(name) for name in free}

    def take(self, names: Sequence[str | None]) -> None:
        self.free = [name for name in self.free if name not in names]

    def kind(self, name: str) -> str | None:
        """None for a column that is empty, or cannot be used."""
        column = self.table.column(name)
        with suppress(InvalidInputError):
            if column.texts().labels:
                return "number" if column.holds_numbers() else column.kind()
        return None

    def numeric(self) -> list[str]:
        return [name for name in self.free if self.kind(name) == "number"]

    def is_figure(self, name: str) -> bool:
        """Whether it holds numbers about the position as it stands."""
        return not _NOT_OF_THE_POSITION(self._words[name]) and self.kind(name) == "number"

    def matching(self, test: Callable[[str], object], suits: Callable[[str], object]) -> list[str]:
        return [name for name in self.free if test(self._words[name]) and suits(name)]

    def first(self, tests: Sequence[Callable[[str], object]]) -> str | None:
        return next((name for test in tests for name in self.matching(test, self.is_figure)), None)

    def one(
        self, tests: Sequence[Callable[[str], object]], role: str, suits: Callable[[str], object], advice: str = ""
    ) -> str | None:
        found = next(filter(None, (self.matching(test, suits) for test in tests)), None)
        return self.sole(found, role, advice) if found else None

    def sole(self, found: Sequence[str], role: str, advice: str = "") -> str:
        if len(found) > 1:
            advice = advice or "List the others in `holdings_ignore`."
            detail = f"it is not clear which of {listing(found)} {role}. {advice}"
            raise self.table.context.error("ambiguous_column", detail)
        return found[0]

    def side(self) -> str | None:
        """The column of sides, by its name or its cells. A tax lot's term and an analyst's rating are not sides."""
        return self.one([_SIDE_NAME], "gives the side", self.kind) or self.one(
            [lambda name: not _NO_SIDE(name)], "gives the side", self._holds_sides
        )

    def _holds_sides(self, name: str) -> bool:
        if self.kind(name) != "category":
            return False
        cells = self.table.column(name).texts()
        is_side = np.array([folded(str(label)) in SIGNS for label in cells.labels])
        return bool(is_side[cells.codes[cells.codes >= 0]].mean() >= 0.5)

    def currencies(self) -> tuple[str | None, str | None]:
        """The columns with the currency of the values and of the prices, which a fund's download may keep apart."""
        named = self.matching(
            lambda name: _CURRENCY(name) and not _OTHER_CURRENCY(name), lambda name: self.kind(name) == "category"
        )
        of_prices = [name for name in named if _QUOTED_IN(self._words[name])]
        of_values = [name for name in named if name not in of_prices]
        if not named:
            return None, None
        role = "gives the currency"
        return self.sole(of_values or of_prices, role), self.sole(of_prices or of_values, role)
