"""The links at the top of a report. They are added as it is sent, so a job's stored page holds no address."""

from collections.abc import Mapping, Sequence

from betaline.reports.addresses import Addresses
from betaline.reports.site import render

PLACE = "<!-- navigation -->"  # in templates/page.html; escaping keeps it out of users' text

_NEIGHBOURS = 3  # on either side


def navigation(to: Addresses, refs: Sequence[str], kept_by_version: Mapping[int, bool]) -> str:
    """`refs` are what the report is about. For a single one, `kept_by_version` lists every version of its name."""
    names = list(dict.fromkeys(ref.partition("@")[0] for ref in refs))
    current = int(refs[0].partition("@")[2]) if kept_by_version else 0
    earlier = sorted(number for number in kept_by_version if number < current)
    later = sorted(number for number in kept_by_version if number > current)
    shown = sorted({*earlier[-_NEIGHBOURS:], current, *later[:_NEIGHBOURS], *later[-1:]} & kept_by_version.keys())
    pair = [*earlier[-1:], current] if earlier or not later else [current, later[0]]
    return render(
        "navigation",
        to,
        names=names,
        current=current,
        versions={number: kept_by_version[number] for number in shown},
        compared=[f"{names[0]}@{number}" for number in pair] if kept_by_version else refs,
    )
