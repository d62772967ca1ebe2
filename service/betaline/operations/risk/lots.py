"""The rows of a table of holdings, each with its sign, date and currency."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betaline.engine.numerics.arrays import Bools, Floats, Ints
from betaline.errors import InvalidInputError, listing, quoted
from betaline.operations.risk.dated_tables import asset_name
from betaline.operations.risk.holdings_columns import (
    CURRENCY_CODE,
    SHORT_FORMS,
    SIGNS,
    HoldingsColumns,
    find_roles,
    words,
)
from betaline.schemas.holdings import HoldingsFields
from betaline.tables.table import Table, folded

Texts = NDArray[np.object_]

UNDATED = -(2**40)
_UNNAMED_CASH = "Cash"
_MAJOR_CURRENCIES = ("usd", "eur", "gbp", "jpy", "chf")
_TICKER_LENGTH = 6  # no other word for cash is this short, so most tickers need no search
_LARGEST_VALUE = 1e50
_BLANKS = ("", "-", "--", "---", "–", "—", "n/a")
_IGNORE_IT = "If the column means something else, list it in `holdings_ignore`."
_CASH = re.compile(r"\b(cash|money market|us dollars?|pending activity|net (other|current) assets|liquidität)\b")
_BESIDE_CASH = re.compile(
    r"and|or|in|at|of|held|bank|sweep|balances?|equivalents?|investments?|collateral|margins?|funds?|other|net|total"
    rf"|assets|liabilities|position|account|currency|foreign|cur|us|{CURRENCY_CODE.pattern}"
)


@dataclass(frozen=True)
class Lots:
    """Each array has an entry for each lot, in order of date and then as the table lists them. A blank text is ""."""

    table: Table
    roles: HoldingsColumns
    skipped: int
    rows: Ints
    days: Ints
    assets: Texts
    amounts: Floats  # signed: a value, or a count where `is_count`
    is_count: Bools
    is_cash: Bools  # as listed in `cash`, or with no ticker
    may_be_cash: Bools  # if there is no series of that name
    currencies: Texts  # of the amounts
    price_currencies: Texts
    groups: Texts

    def where(self, keep: Bools | Ints | slice) -> "Lots":
        kept: dict[str, Any] = {name: each[keep] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **kept)

    def refusal(
        self, code: str, column: str, wrong: Bools, describe: Callable[[int], str], advice: str = ""
    ) -> InvalidInputError:
        """An error that names the rows of the `wrong` lots. `describe` is given the position of a lot."""
        lot_in = dict(zip(self.rows[wrong].tolist(), np.flatnonzero(wrong).tolist(), strict=True))
        rows = np.sort(self.rows[wrong])
        return _cell_error(self.table, code, column, rows, lambda row: describe(lot_in[row]), advice)


def read_lots(table: Table, request: HoldingsFields, by: str | None) -> Lots:
    roles = find_roles(table, request, by)
    assets = texts_of(table, roles.asset)
    sizes = _numbers(table, roles.size)
    has_size = ~np.isnan(sizes)
    if not has_size.any():
        raise _cell_error(table, "missing_value", roles.size, np.arange(table.rows), lambda _: "the value is missing")
    _refuse(table, "not_finite", roles.size, np.abs(sizes) > _LARGEST_VALUE, "the value is too large")

    listed = set(map(folded, request.cash or ()))
    is_cash = _each(assets, lambda name: folded(name) in listed) if listed else np.zeros(table.rows, dtype=bool)
    currencies = _currencies(table, roles.currency)
    unnamed = assets == ""
    may_be_cash = _look_like_cash(table, roles, assets, sizes, currencies)
    if unnamed.any():
        is_cash |= unnamed & may_be_cash
        advice = "A row with no asset is taken for cash only if it says so, or has neither a count nor a price."
        _refuse(table, "missing_value", roles.asset, unnamed & has_size & ~is_cash, "the asset is missing", advice)
    riskless = is_cash | may_be_cash
    if (left_out := ~has_size & ~unnamed & ~riskless).any():
        message = f"`{table.context.name}` gives no value for {listing(assets[left_out].tolist())}, which "
        table.context.warn("rows_skipped", message + "was left out.")

    amounts = _signed(table, roles, sizes, riskless)
    is_count = np.full(table.rows, roles.measure == "count")
    if roles.measure == "count" and roles.price:
        prices = _numbers(table, roles.price)
        wrong = has_size & ((prices < 0) | (prices > _LARGEST_VALUE))
        _refuse(table, "invalid_price", roles.price, wrong, "the price is negative, or too large")
        is_count = ~(prices > 0)
        amounts = np.where(is_count, amounts, amounts * prices)
    days = _days(table, roles, has_size)
    price_currencies = _currencies(table, roles.price_currency)
    lots = Lots(
        table=table,
        roles=roles,
        skipped=int((~has_size).sum()),
        rows=np.arange(table.rows),
        days=days,
        assets=np.where(unnamed, _UNNAMED_CASH, assets),
        amounts=amounts,
        is_count=is_count,
        is_cash=is_cash,
        may_be_cash=may_be_cash,
        currencies=currencies,
        price_currencies=price_currencies,
        groups=texts_of(table, table.find(by or "")),
    )
    return lots.where(np.flatnonzero(has_size)[np.argsort(days[has_size], kind="stable")])


def refuse_namesakes(lots: Lots, assets: Ints, is_cash: Bools) -> None:
    """Refuse lots of one date and asset whose names or ISINs show them to be different securities."""
    for column in lots.roles.identities:
        labels = texts_of(lots.table, column)[lots.rows]
        first: dict[tuple[int, int], str] = {}
        keys = list(zip(lots.days.tolist(), assets.tolist(), strict=True))
        differs = np.array(
            [
                bool(label) and _plain(first.setdefault(key, label)) != _plain(label)
                for key, label in zip(keys, labels, strict=True)
            ]
        )
        if (wrong := differs & ~is_cash).any():
            rivals = [first.get(key, "") for key in keys]
            raise _namesakes(lots, column, wrong, labels, rivals)


def _namesakes(lots: Lots, column: str, wrong: Bools, labels: Texts, rivals: list[str]) -> InvalidInputError:
    def describe(lot: int) -> str:
        return f"{quoted(lots.assets[lot])} is {quoted(labels[lot])} here, but {quoted(rivals[lot])} in an earlier row"

    advice = "Give each security a ticker of its own or, if they are one, list the column in `holdings_ignore`."
    return lots.refusal("ambiguous_asset", column, wrong, describe, advice)


def _plain(label: str) -> str:
    return "".join(filter(str.isalnum, label)).casefold()


def texts_of(table: Table, column: str | None) -> Texts:
    if column is None:
        return np.full(table.rows, "", dtype=object)
    cells = table.column(column).texts()
    labels = ["" if folded(name) in _BLANKS else name for name in map(asset_name, cells.labels)]
    return np.array([*labels, ""], dtype=object)[cells.codes]


def _each(texts: Texts, test: Callable[[str], bool]) -> Bools:
    verdicts = {text: test(text) for text in set(texts)}
    return np.array([verdicts[text] for text in texts], dtype=bool)


def _says_cash(text: str) -> bool:
    """Whether a text means cash, as `Cash & Cash Equivalents` does and `Cash Converters` does not."""
    if len(text) <= _TICKER_LENGTH and "cash" not in text.casefold():
        return False
    rest, found = _CASH.subn("", words(text))
    return bool(found) and all(map(_BESIDE_CASH.fullmatch, rest.split()))


def _numbers(table: Table, column: str) -> Floats:
    """A column's numbers. A dash counts as a blank, since downloads write one where a cell does not apply."""
    cells = table.column(column)
    values, wrong = cells.numbers_despite_typos()
    if wrong.any() and (wrong := wrong & (texts_of(table, column) != "")).any():
        raise cells.refuse_cells("not_a_number", cells.texts(), wrong, "is not a number")
    return values


def _look_like_cash(table: Table, roles: HoldingsColumns, assets: Texts, sizes: Floats, currencies: Texts) -> Bools:
    """Which rows look like cash, by their words or by having no asset and no price but 1.

    A price shows a security, though its `Type` may be that of a cash account. NOK is a ticker as well as a currency.
    """
    blank = np.full(table.rows, np.nan)
    counts, prices = (
        table.column(each).numbers_despite_typos()[0] if each else blank for each in (roles.count, roles.price)
    )
    is_at_par = (prices == 1) | ((counts == sizes) & (roles.measure == "money"))
    is_unpriced = np.isnan(prices) | is_at_par | (prices == 100)
    found = _each(assets, lambda name: _says_cash(name) or folded(name) in _MAJOR_CURRENCIES)
    found |= (assets == currencies) & (assets != "") & is_unpriced
    for column in roles.descriptions:
        texts = texts_of(table, column)
        found |= is_unpriced & _each(texts, _says_cash)
        if is_at_par.any():
            found |= is_at_par & _each(texts, lambda text: bool(_CASH.search(words(text))))
    has_value_alone = (
        np.isnan(counts) & np.isnan(prices) & bool((roles.count or roles.price) and roles.measure != "count")
    )
    return np.asarray(found | ((assets == "") & (has_value_alone | is_at_par)))


def _signed(table: Table, roles: HoldingsColumns, sizes: Floats, riskless: Bools) -> Floats:
    """Cash and closed positions need no side. With no column of sides, a negative count makes a value short."""
    if roles.side is None:
        if roles.count is None or roles.measure == "count":
            return sizes
        return np.where(table.column(roles.count).numbers_despite_typos()[0] < 0, -np.abs(sizes), sizes)
    sides = texts_of(table, roles.side)
    known = SIGNS | SHORT_FORMS
    signs = np.array([known.get(folded(side), 0) for side in sides])
    if len(rows := np.flatnonzero((signs == 0) & (np.abs(sizes) > 0) & ~riskless)):

        def describe(row: int) -> str:
            return f"{quoted(sides[row]) if sides[row] else 'a blank'} is neither long nor short"

        raise _cell_error(table, "invalid_side", roles.side, rows, describe, _IGNORE_IT)
    fault = f"the value is negative, but {quoted(roles.side)} says that the position is long"
    _refuse(table, "invalid_side", roles.size, (signs > 0) & (sizes < 0), fault, _IGNORE_IT)
    return np.where(signs < 0, -np.abs(sizes), sizes)


def _days(table: Table, roles: HoldingsColumns, has_size: Bools) -> Ints:
    """Where the table has one date, a row that leaves it blank has that date too."""
    if roles.date is None:
        return np.full(table.rows, UNDATED)
    dates = table.column(roles.date).dates()
    blank = np.isnat(dates)
    days = dates.astype(np.int64)
    known = np.unique(days[has_size & ~blank])
    if len(known) > 1:
        _refuse(table, "missing_value", roles.date, has_size & blank, "the date is missing", _IGNORE_IT)
    return np.where(blank, known[0] if len(known) else UNDATED, days)


def _currencies(table: Table, column: str | None) -> Texts:
    texts = texts_of(table, column)
    return np.array([currency_code(text) for text in texts], dtype=object) if column else texts


def currency_code(text: str) -> str:
    """`GBp` is pence, and not another spelling of pounds."""
    return "GBX" if text.strip() == "GBp" else text.strip().upper()


def _refuse(table: Table, code: str, column: str, wrong: Bools, fault: str, advice: str = "") -> None:
    if wrong.any():
        raise _cell_error(table, code, column, np.flatnonzero(wrong), lambda _: fault, advice)


def _cell_error(
    table: Table, code: str, column: str, rows: Ints, describe: Callable[[int], str], advice: str = ""
) -> InvalidInputError:
    advice = f"{advice} The row is in `benchmark`.".strip() if table.context.name == "benchmark" else advice
    return table.context.cell_error(code, column, rows, describe, advice)
