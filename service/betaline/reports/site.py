"""The pages around the reports: what the store holds, the ways to a report or a comparison, and errors."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from betaline.reports.addresses import Addresses
from betaline.reports.formats import counted, figure
from betaline.reports.prose import with_code

if TYPE_CHECKING:
    from jinja2 import Environment

_FIRST_FIT = {
    "name": "rent",
    "family": "ols",
    "formula": "rent ~ area",
    "data": {"area": [32, 45, 51, 60, 68, 74, 83, 95], "rent": [540, 640, 770, 820, 960, 990, 1130, 1210]},
}
_ABOUT_A_MODEL = re.compile(r"/(?:v1/models|ui/versions)/(?P<ref>(?P<name>[^/@]+)[^/]*)(/.*)?")
_BYTE_UNITS = ("bytes", "kB", "MB", "GB", "TB")


def render(template: str, to: Addresses, **values: object) -> str:
    return _environment().get_template(f"{template}.html").render(to=to, **values)


def problem_page(to: Addresses, problem: Mapping[str, Any], path: str, request_id: str | None) -> str:
    """`path` is what was asked for. If it is about a model, the page leads on to that."""
    about = None if problem["code"] in ("model_not_found", "route_not_found") else _ABOUT_A_MODEL.fullmatch(path)
    return render("problem", to, problem=problem, about=about and about.groupdict(), request_id=request_id)


def first_command(address: str, *, needs_key: bool) -> str:
    """It carries its own rows, so it works from any folder."""
    authorization = ' -H "Authorization: Bearer $BETALINE_API_KEY"' if needs_key else ""
    return f"curl {address}/v1/models{authorization} -d '{json.dumps(_FIRST_FIT)}'"


def _number(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else figure(value)


def _exact(value: object) -> str:
    """A prediction, with enough digits to check it against another system's."""
    return f"{value:,.8g}" if isinstance(value, float) else figure(value)


def _bound(value: float | str) -> str:
    """A column's least or greatest value, with the digits that a year or an id needs."""
    return value if isinstance(value, str) else f"{value:.10g}"


def _size(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, len(_BYTE_UNITS) - 1)
    return f"{round(count / 1000**power, 1):g} {_BYTE_UNITS[power]}"


def _minute(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, "templates/site"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"number": _number, "bound": _bound, "counted": counted, "size": _size, "minute": _minute}
    environment.filters |= {"exact": _exact, "with_code": with_code}
    return environment
