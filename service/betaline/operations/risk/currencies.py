"""The currencies of a book, and their rates in the base currency."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betaline.datasets.sources import Sources
from betaline.engine.risk.calendars import iso
from betaline.engine.risk.series import Series, joined
from betaline.errors import invalid, listing, quoted
from betaline.operations.risk.dated_tables import DatedTable, dated_tables
from betaline.operations.risk.holdings_columns import CURRENCY_CODE
from betaline.operations.risk.lots import Lots, currency_code
from betaline.schemas.holdings import HoldingsFields
from betaline.tables.table import folded


def with_currencies(tables: Sequence[Lots], request: HoldingsFields) -> tuple[list[Lots], str | None]:
    """The lots, in which a currency is now blank unless it is foreign; and the base currency, if it is known."""
    if request.fx is None and request.fx_unit is not None:
        raise invalid("option_not_applicable", "`fx_unit` needs `fx`.", field="fx_unit")
    named = list(dict.fromkeys(code for lots in tables for code in (*lots.currencies, *lots.price_currencies) if code))
    base = currency_code(request.base_currency) if request.base_currency else next(iter(named), None)
    if request.fx is not None:
        _check_fields(request, has_currencies=bool(named))
    if request.fx is None and set(named) - {base}:
        lots = next(lots for lots in tables if {*lots.currencies, *lots.price_currencies} - {base, ""})
        are_values = bool(set(lots.currencies) - {base, ""})
        codes = lots.currencies if are_values else lots.price_currencies
        advice = (
            f"The book is in {listing(named)}. Give `base_currency`, the rates in `fx`, and `fx_unit`, with "
            "values_in_base=true if only the prices need converting. If neither does, list the column in "
            "`holdings_ignore`."
        )
        column = (lots.roles.currency if are_values else lots.roles.price_currency) or ""
        wrong = (codes != base) & (codes != "")
        raise lots.refusal("mixed_currencies", column, wrong, lambda lot: f"{codes[lot]} is not {base}", advice)
    return [_foreign(lots, request, base or "", is_mixed=bool(set(named) - {base})) for lots in tables], base


def _check_fields(request: HoldingsFields, *, has_currencies: bool) -> None:
    if request.base_currency is None:
        raise invalid("invalid_request", "`fx` needs `base_currency`, such as USD.", field="base_currency")
    if request.fx_unit is None:
        detail = "`fx` needs `fx_unit`: in_base for the price of one unit, or per_base, as the ECB quotes."
        raise invalid("invalid_request", detail, field="fx_unit")
    if not has_currencies:
        detail = "`fx` needs a column of `holdings` named `currency`, which says what each holding is priced in."
        raise invalid("option_not_applicable", detail, field="fx")


def _foreign(lots: Lots, request: HoldingsFields, base: str, *, is_mixed: bool) -> Lots:
    """Cash that is called by a currency's code is in that currency. Weights, like `values_in_base`, need no rate."""
    of_values = np.where(lots.currencies == "", lots.price_currencies, lots.currencies)
    of_prices = np.where(lots.price_currencies == "", of_values, lots.price_currencies)
    riskless = lots.is_cash | lots.may_be_cash
    if is_mixed and lots.roles.currency:
        for lot in np.flatnonzero(riskless & (of_prices == "")):
            if CURRENCY_CODE.fullmatch(folded(lots.assets[lot])):
                of_values[lot] = of_prices[lot] = currency_code(lots.assets[lot])
        if (blank := (of_prices == "") & ~riskless).any():
            raise lots.refusal("missing_value", lots.roles.currency, blank, lambda _: "the currency is missing")
    if lots.roles.measure == "weight" or (request.values_in_base and lots.roles.measure != "count"):
        of_values = np.full(len(of_values), base, dtype=object)
    return replace(
        lots,
        currencies=np.where(of_values == base, "", of_values),
        price_currencies=np.where(of_prices == base, "", of_prices),
    )


def read_rates(tables: Sequence[Lots], request: HoldingsFields, sources: Sources, base: str) -> Series | None:
    """The price in the base currency of one unit of each foreign one."""
    wanted = list(dict.fromkeys(code for lots in tables for code in (*lots.currencies, *lots.price_currencies) if code))
    if not wanted:
        return None
    table = sources.table("fx")
    blocks = dated_tables(table, None)
    if not blocks[0].dated:
        raise table.context.error("dates_missing", "exchange rates need a column of dates.")
    rates = [_quotes(blocks, code, base) for code in wanted]
    if absent := [code for code, found in zip(wanted, rates, strict=True) if found is None]:
        advice = f"`fx` needs a column named {absent[0]}, and has {listing(table.names)}."
        raise no_rate(tables, absent[0], "", advice)
    own = _quotes(blocks, base, base)
    together = joined([*filter(None, rates), *([own] if own else [])])
    # A column for the base currency too says that all are quoted against a third.
    values = together.values[: len(wanted)] / (together.values[-1] if own else 1)
    return replace(together, names=wanted, values=values if request.fx_unit == "in_base" else 1 / values)


def _quotes(blocks: Sequence[DatedTable], code: str, base: str) -> Series | None:
    """From the column named by the code, or by its pair with the base currency, such as `EURUSD=X`."""
    for block in blocks:
        for name in block.others():
            if "".join(filter(str.isalpha, currency_code(name).removesuffix("=X"))) in (code, code + base, base + code):
                if len(rows := np.flatnonzero(block.table.column(name).numbers() <= 0)):
                    raise block.table.context.cell_error(
                        "invalid_rate", name, rows, lambda _: "the rate is not above 0"
                    )
                return block.wide([name], "price", [code])
    return None


def no_rate(tables: Sequence[Lots], code: str, when: str, advice: str) -> Exception:
    lots = next(lots for lots in tables if code in (*lots.currencies, *lots.price_currencies))
    column = (lots.roles.price_currency if code in lots.price_currencies else lots.roles.currency) or ""
    wrong = (lots.currencies == code) | (lots.price_currencies == code)
    return lots.refusal("rate_missing", column, wrong, lambda _: f"{quoted(code)} has no rate{when}", advice)


def no_rate_on(tables: Sequence[Lots], code: str, day: int) -> Exception:
    return no_rate(tables, code, f" on {iso(day)}", "A rate in `fx` holds for up to 7 days.")
