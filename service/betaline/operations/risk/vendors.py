"""Find the price of each asset in a vendor's download of open, high, low and close."""

import re
from collections.abc import Sequence

from betaline.tables.table import Table, folded

_ADJUSTED = ("adj close", "adjusted close", "adjclose", "close adj", "closeadj", "close adjusted", "adj price")
_PRICE_NAMES = (*_ADJUSTED, "adjusted", "close/last", "close", "price", "last")
_VENDOR_NAMES = {*_PRICE_NAMES, "open", "high", "low", "volume", "vol", "change %", "dividends", "stock splits"}
_FIELD_AND_TICKER = re.compile(r"(?P<field>.+?) \((?P<ticker>.+)\)|\('(?P<first>.+)', '(?P<second>.+)'\)")
_DOTTED = re.compile(r"(?P<ticker>.+)\.(?P<field>Open|High|Low|Close|Volume|Adjusted)")
_FILE_SUFFIXES = re.compile(r"(\.(csv|tsv|txt|json|jsonl|xlsx?|parquet|arrow|feather|gz|zip))+$", re.IGNORECASE)


def price_columns(table: Table, columns: Sequence[str], value_column: str | None = None) -> dict[str, str]:
    """From asset to price column, among these `columns`. It is empty unless they are laid out as a download."""
    by_asset: dict[str, dict[str, str]] = {}
    for name in columns:
        field_name, asset = _field_and_ticker(name)
        by_asset.setdefault(asset, {})[field_name] = name
    known = sum(name in _VENDOR_NAMES for fields in by_asset.values() for name in fields)
    if value_column is None and known * 2 <= len(columns) and not (known >= 4 and len(by_asset) == 1):
        return {}
    preferred = _PRICE_NAMES if value_column is None else (_plain(value_column),)
    stem = _FILE_SUFFIXES.sub("", table.file_name or "")
    chosen = {}
    for asset, fields in by_asset.items():
        if column := next((fields[name] for name in preferred if name in fields), None):
            chosen[asset or stem or column] = column
    if value_column is not None and not chosen:
        table.require([value_column], "value_column")
    return chosen


def _plain(name: str) -> str:
    return " ".join(re.split(r"[ _.*]+", folded(name))).strip()


def _field_and_ticker(name: str) -> tuple[str, str]:
    if match := _DOTTED.fullmatch(name):
        if match["ticker"].lower() != "adj":
            return _plain(match["field"]), match["ticker"]
    elif match := _FIELD_AND_TICKER.fullmatch(name):
        first = match["field"] or match["first"]
        second = match["ticker"] or match["second"]
        for field_name, ticker in ((first, second), (second, first)):
            if _plain(field_name) in _VENDOR_NAMES:
                return _plain(field_name), ticker
    return _plain(name), ""
