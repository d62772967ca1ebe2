"""Values as a page writes them. Rounding never turns nearly certain into certain, nor rare into never."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

_DIGITS = 4
_MOST_DIGITS = 12  # any nearer to a whole, and the difference is the arithmetic's own
_LONGEST_TEXT = 2000


@dataclass(frozen=True)
class Written:
    """A number that is already in the form that it should have."""

    text: str


def is_defined(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return bool(value) if isinstance(value, Mapping | list) else value is not None


def figure(value: object) -> str:
    if not is_defined(value):
        return "–"
    if isinstance(value, Written):
        return value.text
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else _short_of(1, value + 0.0, _DIGITS)
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {figure(item)}" for key, item in value.items())
    return ", ".join(map(figure, value)) if isinstance(value, list | tuple) else _text(str(value))


def percent(share: float, digits: int = 3) -> str:
    """A percentage to so many significant digits, or to more if those would round it to 100%."""
    if not math.isfinite(share):
        return "–"
    return f"{100 * share:,.0f}%" if abs(share) >= 2 else f"{_short_of(100, 100 * share + 0.0, digits)}%"


def level(share: float) -> str:
    """A confidence or a quantile, with all the digits that it was asked for with."""
    return percent(share, _MOST_DIGITS)


def share_cell(share: float | None) -> Written | None:
    return None if share is None or not math.isfinite(share) else Written(percent(share))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _short_of(whole: int, value: float, digits: int) -> str:
    for tried in range(digits, _MOST_DIGITS + 1):
        text = f"{value:.{tried}g}"
        if abs(float(text)) != whole or abs(value) > whole:
            break
    return f"{float(text):.{_MOST_DIGITS}g}"


def _text(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    end = _LONGEST_TEXT // 2
    return f"{text[:end]} … ({counted(len(text) - 2 * end, 'character')} left out) … {text[-end:]}"
