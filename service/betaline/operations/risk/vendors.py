"""Find the price of each asset in a vendor's download of open, high, low and close."""

import re
from collections.abc import Sequence

import numpy as np

from betaline.errors import InvalidInputError, listing
from betaline.tables.table import Table, folded

_ADJUSTED = ("adj close", "adjusted close", "adjclose", "close adj", "closeadj", "close adjusted", "adj price")
_PRICE_NAMES = (*_ADJUSTED, "adjusted", "close/last", "close", "price", "last")
_VENDOR_NAMES = {*_PRICE_NAMES, "open", "high", "low", "volume", "vol", "change %", "dividends", "stock splits"}
_FIELD_AND_TICKER = re.compile(r"(?P<field>.+?) \((?P<ticker>.+)\)|\('(?P<first>.+)', '(?P<second>.+)'\)")
_DOTTED = re.compile(r"(?P<ticker>.+)\.(?P<field>Open|High|Low|Close|Volume|Adjusted)")
_FILE_SUFFIXES = re.compile(r"(\.(csv|tsv|txt|json|jsonl|xlsx?|parquet|arrow|feather|gz|zip))+$", re.IGNORECASE)

# The words for each part of a day's trading, with the best for a price first.
_ROLES = {
    "close": "clos(?:e|ing)|cls|schluss|cl[oô]ture|cierre|chiusura|fechamento|slot|zamkni[eę]cie|終値|收盘价?",
    "last": "last|settle(?:ment)?|letzter|dernier|[uú]ltimo|zuletzt",
    "open": "open(?:ing)?|opn|first|er[oö]ffnung|erster|ouverture|apertura|abertura|otwarcie|始値|开盘价?",
    "high": "high(?:est)?|hgh|max(?:imum)?|hoch|haut|m[aá]xim[oa]|massimo|najwy[zż]szy|高値|最高价?",
    "low": "low(?:est)?|lw|min(?:imum)?|tief|bas|m[ií]nim[oa]|najni[zż]szy|安値|最低价?",
    "volume": "vol(?:ume)?",
}
_ROLE_WORDS = {role: re.compile(f"(?:{words})(?:s?kurs)?", re.IGNORECASE) for role, words in _ROLES.items()}
_PART_OF_A_PRICE = re.compile("|".join((*_PRICE_NAMES, _ROLES["close"], _ROLES["last"])))
_ADJUSTED_WORD = re.compile(r"adj(usted)?", re.IGNORECASE)
_FILLER = re.compile(r"prices?|pric|prc|px|plus|cours|precio|day|daily|of|[0-9]\.", re.IGNORECASE)
_WORD = re.compile(r"^[0-9]\.|[A-Z]?[a-z]+(?=[A-Z][a-z])|[^\s_()/,:*]+")
_WIDEST_DOWNLOAD = 15


def price_columns(table: Table, columns: Sequence[str], value_column: str | None = None) -> dict[str, str]:
    """From asset to price column, among these `columns`. It is empty unless they are laid out as a download."""
    if value_column is None and not _PART_OF_A_PRICE.search(" ".join(columns).lower()):
        return {}  # one search spares thousands of tickers the closer look
    by_asset: dict[str, dict[str, str]] = {}
    for name in columns:
        field_name, asset = _field_and_ticker(name)
        by_asset.setdefault(asset, {})[field_name] = name
    known = sum(name in _VENDOR_NAMES for fields in by_asset.values() for name in fields)
    if value_column is None and known * 2 <= len(columns) and not (known >= 4 and len(by_asset) == 1):
        return _by_roles(table, columns)
    preferred = _PRICE_NAMES if value_column is None else (_plain(value_column),)
    chosen = {}
    for asset, fields in by_asset.items():
        if column := next((fields[name] for name in preferred if name in fields), None):
            chosen[asset or _file_stem(table) or column] = column
    if value_column is not None and not chosen:
        table.require([value_column], "value_column")
    return chosen or _by_roles(table, columns)


def _file_stem(table: Table) -> str:
    return _FILE_SUFFIXES.sub("", table.file_name or "")


def _by_roles(table: Table, columns: Sequence[str]) -> dict[str, str]:
    """Names that are alike but for words meaning open, high, low and close belong to one asset."""
    groups: dict[str, dict[str, str]] = {}
    for name in columns:
        words = [word.strip(".-") for word in _WORD.findall(name) if not _FILLER.fullmatch(word)]
        is_adjusted = any(map(_ADJUSTED_WORD.fullmatch, words))
        words = [word for word in words if word and not _ADJUSTED_WORD.fullmatch(word)]
        for at, word in enumerate(words):
            for role in (role for role, pattern in _ROLE_WORDS.items() if pattern.fullmatch(word)):
                rest = " ".join(words[:at] + words[at + 1 :])
                groups.setdefault(rest, {}).setdefault("adjusted " * is_adjusted + role, name)
    closes = {}
    for rest, roles in groups.items():
        close = next((roles[role] for role in ("adjusted close", "close", "last") if role in roles), None)
        if close and ({"high", "low"} <= roles.keys() or (len(groups) > 1 and roles.keys() & {"open", "volume"})):
            closes[rest] = close
    if len(closes) == 1 and _file_stem(table):
        return {_file_stem(table): next(iter(closes.values()))}
    return {rest or column: column for rest, column in closes.items()}


def refuse_unknown_download(table: Table, columns: Sequence[str]) -> None:
    """Open, high, low and close in words that are not known, told by their values from the prices of four assets.

    Two columns lie between a high and a low on every row, and each of those two bounds is sometimes met.
    """
    if not 4 <= len(columns) <= _WIDEST_DOWNLOAD:
        return
    try:
        prices = np.array([table.column(name).numbers() for name in columns])
    except InvalidInputError:
        return
    never_below = np.array([~(row < prices).any(axis=1) for row in prices])
    bounds = never_below & ~never_below.T & np.array([(row == prices).any(axis=1) for row in prices])
    for high, low in np.argwhere(never_below & ~never_below.T):
        between = never_below[high] & never_below[:, low] & ~never_below[:, high] & ~never_below[low]
        inner = np.ix_(between, between)
        cross = ~never_below[inner] & ~never_below.T[inner]
        if cross.any() and bounds[high, between].any() and bounds[between, low].any():
            detail = (
                f"{listing([name for name, is_in in zip(columns, between, strict=True) if is_in])} always lie between "
                "two other columns, as an open and a close do. Name the price in `value_column`, or list `assets`."
            )
            raise table.context.error("ambiguous_column", detail)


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
