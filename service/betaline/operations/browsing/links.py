"""What stands above a report in a browser: links that stay on its rows, and the form that asks for it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from betaline.operations.browsing.choices import KEPT
from betaline.operations.browsing.lists import pair_with, version_entry
from betaline.operations.services import Services
from betaline.reports.addresses import Addresses
from betaline.reports.forms import Form
from betaline.reports.site import render

_NEIGHBOURS = 3  # on either side


@dataclass(frozen=True)
class Asked:
    """How a report was asked for. `typed` has the form's values, and so lacks any file."""

    form: Form
    typed: Mapping[str, str]
    is_drift: bool = False


def navigation(services: Services, to: Addresses, refs: Sequence[str], asked: Asked | None) -> str:
    """`refs` are the versions that the report is about."""
    typed = dict(asked.typed) if asked else {}
    is_kept = typed.get("data", "").startswith(KEPT)
    rows = {name: typed[name] for name in ("data", "where") if name in typed}
    links = {f"All versions of {name}": to.model(name) for name in (ref.partition("@")[0] for ref in refs)}
    versions: dict[int, str] = {}
    current = 0
    if len(refs) == 1:
        name, _, number = refs[0].partition("@")
        current = int(number)
        kept = services.store.listings.kept_by_version(name)
        for other in _near(current, sorted(kept)):
            ref = f"{name}@{other}"
            if is_kept or asked is None:
                settings = {key: value for key, value in typed.items() if key != "data"}
                versions[other] = to.report(ref, kept[other], **settings)
            else:
                versions[other] = (to.drift if asked.is_drift else to.report_on)(ref, **typed)
        pair = pair_with(current, list(kept), services.store.listings.aliases_of(name))
        links["Compare"] = to.compare(*(f"{name}@{each}" for each in pair), **rows)
        if asked and asked.is_drift:
            links |= {"Report": to.report_on(refs[0], **rows)} if _with_reports(services, refs) else {}
        else:
            links["Drift"] = to.drift(refs[0], **({} if is_kept else rows))
    elif refs:
        links |= (
            {} if is_kept else {f"Report on {ref}": to.report_on(ref, **rows) for ref in _with_reports(services, refs)}
        )
        links["Change the comparison"] = to.compare(*refs, **rows)
    return render("navigation", to, links=links, versions=versions, current=current, asked=asked)


def _with_reports(services: Services, refs: Sequence[str]) -> list[str]:
    return [ref for ref in refs if version_entry(services, ref).has_report]


def _near(current: int, numbers: list[int]) -> list[int]:
    """A few on either side, and the latest."""
    earlier = [number for number in numbers if number <= current]
    later = numbers[len(earlier) :]
    return sorted({*earlier[-_NEIGHBOURS - 1 :], *later[:_NEIGHBOURS], *later[-1:]})
