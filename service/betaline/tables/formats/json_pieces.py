"""Parse a body's long list of records or rows a piece at a time, so that other threads get their turns."""

import re
import secrets
from collections.abc import Collection
from typing import Any

from betaline.runtime.progress import checkpoint
from betaline.tables.formats.json_tables import parse_json

_PIECE_BYTES = 2**19
_LONGEST_PIECE_BYTES = 6 * 2**20
_MOST_LISTS = 1000
_MOST_ITEMS = 1_000_000  # more would keep the garbage collector busy
_LIST_START = re.compile(rb"\[\s*([\[{])")
_ITEM_GAPS = {b"{": re.compile(rb"\}\s*(,)\s*\{"), b"[": re.compile(rb"\]\s*(,)\s*\[")}
_LIST_ENDS = {b"{": re.compile(rb"\}\s*\]"), b"[": re.compile(rb"\]\s*\]")}


def parse_in_pieces(body: bytes, table_fields: Collection[str]) -> Any:
    """As `parse_json`, or None unless the body is valid and most of it is lists of flat records or rows.

    The cuts are guesses. One that falls inside a string or an item leaves a piece that does not parse.
    """
    lists: dict[str, list[Any]] = {}
    outline = []  # the body, with a name in the place of each long list
    done = searched = 0
    try:
        for _ in range(_MOST_LISTS):
            if not (start := _LIST_START.search(body, searched)):
                break
            if not (end := _LIST_ENDS[start[1]].search(body, start.end())):
                return None
            searched = end.end()
            if searched - start.start() >= _PIECE_BYTES:
                name = secrets.token_hex(16)
                lists[name] = _items(body, start.start() + 1, searched - 1, _ITEM_GAPS[start[1]])
                outline += [body[done : start.start()], f'"{name}"'.encode()]
                done = searched
        document = _parsed(b"".join([*outline, body[done:]]))
    except ValueError:
        return None

    def filled(value: Any, fields: Collection[str]) -> Any:
        if isinstance(value, dict):
            return value | {field: filled(value[field], ["data"]) for field in fields if field in value}
        return lists.pop(value, value) if isinstance(value, str) else value

    document = filled(document, {*table_fields, "data"})
    return None if lists else document


def _items(body: bytes, start: int, stop: int, gaps: re.Pattern[bytes]) -> list[Any]:
    items = []
    while start < stop:
        checkpoint()
        cut = gap.start(1) if (gap := gaps.search(body, start + _PIECE_BYTES, stop)) else stop
        items += _parsed(b"[" + body[start:cut] + b"]")
        start = cut + 1
        if len(items) > _MOST_ITEMS:
            raise ValueError("too many items to hold as objects")
    return items


def _parsed(piece: bytes) -> Any:
    if len(piece) > _LONGEST_PIECE_BYTES:
        raise ValueError("too long to parse at once")
    return parse_json(piece)
