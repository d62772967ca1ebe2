"""Values and tables as plain text."""

from collections.abc import Sequence
from typing import Any


def printable(value: object) -> str:
    """Control characters are spelt out, so that a caller's text cannot steer a terminal."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def text_table(rows: Sequence[dict[str, Any]]) -> list[str]:
    """A header and a line for each row. Text is flush left, numbers flush right, and empty columns are left out."""
    columns = []
    for name in rows[0] if rows else ():
        values = [row[name] for row in rows]
        if any(value is not None for value in values):
            cells = [printable(name), *map(printable, values)]
            justify = str.ljust if any(isinstance(value, str) for value in values) else str.rjust
            width = max(map(len, cells))
            columns.append([justify(cell, width) for cell in cells])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]
