"""Timestamps that name their zone, and the dates that they stand for."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.tables.cells.dates import DateReading
from betaline.tables.context import Bools, Dates

_ZONED_TIME = re.compile(
    r"[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)? ?(?P<half>[AP]M)? ?"
    r"(?:Z|UTC|GMT|(?:[A-Z]{1,4} ?)?(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)$",
    re.IGNORECASE | re.ASCII,
)
_TICKS_A_SECOND = {"epoch seconds": 1, "epoch milliseconds": 1000}
_LONGEST_WEEKEND_DAYS = 3


def is_zone(name: str) -> bool:
    return bool(name) and _is_installed(installed_name(name))


def installed_name(zone: str) -> str:
    """The name that Arrow knows a zone by. It reads the system's zones, which may lack older names like US/Eastern."""
    return zone if _is_installed(zone) else _links().get(zone, zone)


def _is_installed(zone: str) -> bool:
    try:
        pc.local_timestamp(pa.array([0], pa.timestamp("s", zone)))
    except (pa.ArrowInvalid, UnicodeError):
        return False
    return True


@cache
def _links() -> dict[str, str]:
    """From each older name to the present one. IANA lists them as `L America/New_York US/Eastern`."""
    lines = (files("tzdata") / "zoneinfo" / "tzdata.zi").read_text("utf-8").splitlines()
    return {link: target for _, target, link in (line.split() for line in lines if line.startswith("L "))}


def in_zone(instants: Dates, zone: str) -> Dates:
    """The date in that zone at each instant, which is given in UTC."""
    return local_times(instants.astype("datetime64[s]"), zone).astype("datetime64[D]")


def local_times(instants: Dates, zone: str) -> Dates:
    """What the clocks of that zone show at each instant, which is given in UTC."""
    stamps = pa.array(instants)
    local = pc.local_timestamp(stamps.cast(pa.timestamp(stamps.type.unit, installed_name(zone))))
    return np.asarray(local.to_numpy(zero_copy_only=False))


def instants_of(texts: Sequence[str], reading: DateReading) -> tuple[Dates, Bools]:
    """Each text's instant in UTC, or NaT if it names no zone; and whether it was written in UTC."""
    if ticks := _TICKS_A_SECOND.get(reading.name):
        seconds = np.array([float(text) // ticks for text in texts], dtype=np.int64)
        return seconds.astype("datetime64[s]"), np.ones(len(texts), dtype=bool)
    instants = np.full(len(texts), "NaT", dtype="datetime64[s]")
    is_utc = np.zeros(len(texts), dtype=bool)
    for at, text in enumerate(texts):
        if ":" in text and (time := _ZONED_TIME.search(text)):
            hour = int(time["hour"])
            if time["half"]:
                hour = hour % 12 + 12 * (time["half"].upper() == "PM")
            offset = (60 * int(time["hours"] or 0) + int(time["minutes"] or 0)) * (-1 if time["sign"] == "-" else 1)
            minutes = 60 * hour + int(time["minute"]) - offset
            instants[at] = np.datetime64(reading.dates[at]) + np.timedelta64(minutes, "m")
            is_utc[at] = offset == 0
    return instants, is_utc


def look_like_local_midnights(instants: Dates) -> bool:
    """East of Greenwich, the midnights of Monday to Friday fall on Sunday to Thursday in UTC.

    Stamps at midnight in UTC are left aside, since London has those for half of the year.
    """
    instants = np.unique(instants[~np.isnat(instants)])
    dates = instants.astype("datetime64[D]")
    if len(dates) < 2 or not 1 <= np.median(np.diff(dates).astype(int)) <= _LONGEST_WEEKEND_DAYS:
        return False
    dates = dates[dates != instants]
    return bool(np.is_busday(dates, weekmask="Sun").any() and not np.is_busday(dates, weekmask="Fri").any())
