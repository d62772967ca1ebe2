"""Dates as people write them. A whole column shares one reading, and a timestamp counts as its own local date."""

import calendar
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial

_MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 4, 9)}
_TIME = r"(?:(?:T|,? +)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AP]M)? ?(?:Z|[A-Z]{3,4})? ?(?:[+-]\d\d:?(?:\d\d)?)?)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_NAMED = r"(?P<m>[a-z]{3,9})\.?"


def _form(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern + _TIME, re.IGNORECASE | re.ASCII)


_UNAMBIGUOUS = {
    "YYYY-MM-DD": _form(r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)"),
    "D Mon YYYY": _form(rf"{_WEEKDAY}(?P<d>\d\d?)\.?[- /]?{_NAMED}[- /,]*{_YEAR}"),
    "Mon D, YYYY": _form(rf"{_WEEKDAY}{_NAMED}[- /](?P<d>\d\d?)(?:, ?|[- /]){_YEAR}"),
    "YYYY-MM": _form(r"(?P<y>[12]\d{3})[-/M](?P<m>\d\d)"),
    "Mon YYYY": _form(rf"{_NAMED}[- /](?P<y>\d{{4}})"),
    "Mon-YY": _form(rf"{_NAMED}-(?P<y>\d\d)"),
    "MM/YYYY": _form(r"(?P<m>\d\d?)/(?P<y>[12]\d{3})"),
}
_DAY_FIRST = _form(rf"(?P<d>\d\d?)[-/.](?P<m>\d\d?)[-/.]{_YEAR}")
_MONTH_FIRST = _form(rf"(?P<m>\d\d?)[-/.](?P<d>\d\d?)[-/.]{_YEAR}")
_YEAR_FIRST = _form(r"(?P<y>\d\d)[-/.](?P<m>\d\d)[-/.](?P<d>\d\d)")
_PACKED_DAY = re.compile(r"(?P<y>1[89]\d\d|2[01]\d\d)(?P<m>\d\d)(?P<d>\d\d)", re.ASCII)
_PACKED_MONTH = re.compile(r"(?P<y>1[89]\d\d|2[01]\d\d)(?P<m>\d\d)", re.ASCII)
_ANY_MONTH_NAME = re.compile(
    r"(?:\d\d?\.?[- /]?(?:de )?)?(?P<m>[^\W\d_]{3,12})\.?[- /](?:de |\d\d?, )?(?:[12]\d{3}|\d\d)"
)
_CODE = re.compile(r"[A-Za-z]\w*")  # such as a ticker. A date that starts with a word has a gap or a mark after it
_PLAIN_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d+)?", re.ASCII)

Parser = Callable[[str], date | None]


@dataclass(frozen=True)
class DateReading:
    """`dates` is None where a text is no date. `rival` is the place of a text that reads two ways."""

    name: str
    dates: list[date | None]
    rival: int | None = None

    @property
    def failures(self) -> int:
        return self.dates.count(None)


def _matched(pattern: re.Pattern[str], text: str) -> date | None:
    """A month without a day stands for its last day."""
    if (match := pattern.fullmatch(text)) is None:
        return None
    parts = match.groupdict()
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 2000 if year < 50 else 1900
    try:
        month = int(parts["m"]) if parts["m"].isdigit() else _MONTHS[parts["m"].lower()]
        return date(year, month, int(parts["d"]) if "d" in parts else calendar.monthrange(year, month)[1])
    except (ValueError, KeyError):
        return None


def _counted(origin: date, per_day: float, low: float, high: float, text: str) -> date | None:
    if not _PLAIN_NUMBER.fullmatch(text) or not low <= float(text) <= high:
        return None
    return origin + timedelta(days=float(text) // per_day)


def _formatted(pattern: str, text: str) -> date | None:
    try:
        return datetime.strptime(text, pattern).date()
    except (ValueError, re.error):
        return None


def _or_unambiguous(parser: Parser | None, text: str) -> date | None:
    found = parser(text) if parser else None
    return found or next(filter(None, (_matched(pattern, text) for pattern in _UNAMBIGUOUS.values())), None)


def is_date(text: str) -> bool:
    """Whether a text is plainly a date. A bare number never is."""
    return (
        len(text) < 50
        and not _CODE.fullmatch(text)
        and bool(_or_unambiguous(partial(_matched, _DAY_FIRST), text) or _matched(_MONTH_FIRST, text))
    )


def foreign_month(text: str) -> str | None:
    """The word in the month's place, if a text has the shape of a date and that word is no English month."""
    match = _ANY_MONTH_NAME.fullmatch(text)
    return match["m"] if match and match["m"].lower() not in _MONTHS else None


def read_dates(texts: Sequence[str], date_format: str | None) -> DateReading:
    """`date_format` is tried first, and settles day against month. Other tables of a request need not follow it."""

    def reading(name: str, parser: Parser) -> DateReading:
        return DateReading(name, [parser(text) for text in texts])

    if date_format and "%" in date_format and _formatted(date_format, texts[0]):
        return reading(date_format, partial(_formatted, date_format))
    if sum(bool(_PLAIN_NUMBER.fullmatch(text)) for text in texts) * 2 > len(texts):
        return min((reading(*option) for option in _numeric_parsers(texts)), key=lambda option: option.failures)
    if not any(_DAY_FIRST.fullmatch(text) for text in texts):
        name = next((name for name, pattern in _UNAMBIGUOUS.items() if pattern.fullmatch(texts[0])), "mixed")
        return reading(name, partial(_or_unambiguous, None))
    day_first = reading("DD/MM/YYYY", partial(_or_unambiguous, partial(_matched, _DAY_FIRST)))
    month_first = reading("MM/DD/YYYY", partial(_or_unambiguous, partial(_matched, _MONTH_FIRST)))
    if order := re.match(r"[^dmy]*([dm])", (date_format or "").lower()):
        return day_first if order[1] == "d" else month_first
    if _may_be_year_first(texts, min(day_first, month_first, key=lambda option: option.failures)):
        return DateReading(day_first.name, [_matched(_YEAR_FIRST, text) for text in texts], rival=0)
    if day_first.failures != month_first.failures:
        return min(day_first, month_first, key=lambda option: option.failures)
    dotted = all(re.match(r"\d+\.", text) for text in texts)  # nobody writes the month first with points
    pairs = enumerate(zip(day_first.dates, month_first.dates, strict=True))
    rival = None if dotted else next((at for at, (a, b) in pairs if a and b and a != b), None)
    return DateReading(day_first.name, day_first.dates, rival)


def _may_be_year_first(texts: Sequence[str], usual: DateReading) -> bool:
    """21-01-04, 21-01-05 and so on: with the year first they lie close together, and otherwise years apart."""
    rivals = [found for text in texts if (found := _matched(_YEAR_FIRST, text))]
    dates = [found for found in usual.dates if found]
    return len(rivals) == len(texts) and (not dates or max(rivals) - min(rivals) < max(dates) - min(dates))


def _numeric_parsers(texts: Sequence[str]) -> list[tuple[str, Parser]]:
    epoch = date(1970, 1, 1)
    parsers: list[tuple[str, Parser]] = [
        ("YYYYMMDD", partial(_matched, _PACKED_DAY)),
        ("YYYYMM", partial(_matched, _PACKED_MONTH)),
        ("YYYY", lambda text: _matched(_PACKED_MONTH, f"{text}12")),
        ("spreadsheet serial", partial(_counted, date(1899, 12, 30), 1, 10_000, 80_000)),
        ("epoch seconds", partial(_counted, epoch, 86_400, 1e8, 5e9)),
    ]
    if any(len(text) >= 11 for text in texts):
        parsers.append(("epoch milliseconds", partial(_counted, epoch, 86_400_000, -5e12, 5e12)))
    return parsers
