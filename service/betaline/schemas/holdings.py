"""The fields that say what a book holds."""

from typing import Literal

from pydantic import Field

from betaline.schemas.common import ColumnName, StrictFields, TableSource


class HoldingsFields(StrictFields):
    holdings: TableSource = Field(
        description="A table of assets and their values, weights or share counts, such as a broker's download."
    )
    holdings_asset: ColumnName | None = Field(
        None, description="Default: `asset`, a ticker, or the only column of text."
    )
    holdings_value: ColumnName | None = Field(
        None, description="Money or weights. Default: a column named like a market value, or else like a weight."
    )
    holdings_quantity: ColumnName | None = Field(
        None, description="Share counts, valued at the table's own price, or else at the last price in the window."
    )
    holdings_ignore: list[ColumnName] | None = Field(
        None, description="Columns that are not to be read as a value, side, date, currency or name."
    )
    cash: list[ColumnName] | None = Field(None, description="Holdings with no risk, besides those labelled as cash.")
    benchmark: TableSource = Field(
        None, description="Like `holdings`, or weights that are scaled to it. Subtracted: volatility is tracking error."
    )
    base_currency: str | None = Field(
        None, min_length=1, max_length=20, description="The currency of the answer, such as USD."
    )
    fx: TableSource = Field(None, description="A dated table of exchange rates, with a column for each other currency.")
    fx_unit: Literal["in_base", "per_base"] | None = Field(
        None, description="Required with `fx`: the price of one unit, or the units that one of the base currency buys."
    )
    values_in_base: bool = Field(False, description="The values are in the base currency, so convert the prices alone.")
    max_staleness: int = Field(
        2, ge=0, le=10**6, description="The weekdays by which the window may end before `as_of` or the last price."
    )
