"""Callers' names, made short enough for a chart without two of them becoming one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from betaline.terminal import printable

_LEAST_ROOM = 8
_NUMBER = r"-?(?:Inf|\d+(?:\.\d+)?(?:e[+-]\d+)?)"
_BAND = re.compile(rf"([(\[])({_NUMBER}), ({_NUMBER})([)\]])")


def label(value: object, limit: int = 36) -> str:
    """One name that stands alone."""
    return labels([value], limit)[0]


def labels(values: Iterable[object], limit: int = 36) -> list[str]:
    """Names that stand together. Each loses its middle, unless that is where it differs from another."""
    texts = [printable(value if value is None else str(value)) for value in values]
    unique = list(dict.fromkeys(texts))
    short = dict(zip(unique, _numbered(_shortened(_with_short_bands(unique, limit), limit)), strict=True))
    # A legend hides labels that start with an underscore.
    return [f" {short[text]}" if short[text].startswith("_") else short[text] for text in texts]


def _with_short_bands(texts: list[str], limit: int) -> list[str]:
    """A band such as (0.000123457, 0.000234568] loses digits, because without its middle it would be unreadable."""
    ends = {end for text in texts for band in _BAND.finditer(text) for end in (band[2], band[3])}
    short = texts
    for digits in range(8, 1, -1):
        rounded = {end: min(end, f"{float(end):.{digits}g}", key=len) for end in ends}
        if all(len(text) <= limit for text in short if _BAND.search(text)) or len(set(rounded.values())) < len(ends):
            break
        short = [_with_ends(text, rounded) for text in texts]
    return short


def _with_ends(text: str, ends: dict[str, str]) -> str:
    return _BAND.sub(lambda band: f"{band[1]}{ends[band[2]]}, {ends[band[3]]}{band[4]}", text)


def _shortened(texts: Sequence[str], limit: int) -> list[str]:
    alike = defaultdict(list)
    for text in texts:
        alike[_without_middle(text, limit)].append(text)
    short: dict[str, str] = {}
    for cut, group in alike.items():
        can_part = len(group) > 1 and limit >= _LEAST_ROOM
        short |= zip(group, _from_difference(group, limit) if can_part else [cut] * len(group), strict=True)
    return [short[text] for text in texts]


def _without_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 2
    return f"{text[: limit - 1 - tail]}…{text[len(text) - tail :]}"


def _from_difference(texts: Sequence[str], limit: int) -> list[str]:
    """A few of the letters that they all start with, and then each from the word at which they part."""
    head = texts[0][: limit // 4]
    room = limit - len(head) - 1
    start = next(at for at, letters in enumerate(zip_longest(*texts)) if len(set(letters)) > 1)
    earliest = max(start - room // 2, len(head))
    while start > earliest and texts[0][start - 1].isalnum():
        start -= 1
    rests = [text[start:] for text in texts]
    cut = [rest if len(rest) <= room else f"{rest[: room - 1]}…" for rest in rests]
    return [f"{head}…{rest}" for rest in (cut if len(set(cut)) == len(cut) else _shortened(rests, room))]


def _numbered(texts: Sequence[str]) -> list[str]:
    """The last resort, for names that differ in more places than there is room for."""
    counts = Counter(texts)
    return [text if counts[text] == 1 else f"{text} #{at}" for at, text in enumerate(texts, 1)]
