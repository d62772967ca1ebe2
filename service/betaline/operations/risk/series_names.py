"""Find series by the names that a request or a book gives them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from betaline.engine.risk.series import Series
from betaline.errors import MAX_LOCATIONS, ErrorLocation, InvalidInputError, listing, quoted, suggestion
from betaline.tables.table import folded


def spellings(known: Collection[str], wanted: Iterable[str]) -> dict[str, str]:
    """For each name that is found, the `known` one: the same, or else the only one without regard to case."""
    exact = set(known)
    found = {name: name for name in wanted}
    if inexact := [name for name in found if name not in exact]:
        counts = Counter(map(folded, exact))
        loose = {folded(name): name for name in exact if counts[folded(name)] == 1}
        found |= {name: loose.get(folded(name), name) for name in inexact}
    return {name: spelt for name, spelt in found.items() if spelt in exact}


def places_in(many: Sequence[Series]) -> dict[str, tuple[int, int]]:
    """For each name, which series holds it and in which row. Of two that share a name, the later is found."""
    return {name: (at, row) for at, series in enumerate(many) for row, name in enumerate(series.names)}


def locate(many: Sequence[Series], wanted: Sequence[str], field: str, others: Sequence[str]) -> list[tuple[int, int]]:
    """The places of names that must all be there. `others` are further names to suggest."""
    if not wanted:
        return []
    places = places_in(many)
    spelt = spellings(places, wanted)
    if absent := [name for name in wanted if name not in spelt]:
        raise no_series(absent, field, [*places, *others])
    return [places[spelt[name]] for name in wanted]


def no_series(absent: Sequence[str], field: str, known: Sequence[str]) -> InvalidInputError:
    hint = suggestion(absent[0], known[:5000]) or f" There are: {listing(known)}."
    detail = f"There is no series {quoted(absent[0])}.{hint}"
    faults = [ErrorLocation(detail, field, absent[0])]
    faults += [ErrorLocation(f"There is no series {quoted(name)}.", field, name) for name in absent[1:MAX_LOCATIONS]]
    detail += f" Also absent: {listing(absent[1:])}." if absent[1:] else ""
    if field == "holdings":
        detail += " Give a new listing a stand-in series in `proxies`, and list a holding that has no risk in `cash`."
    return InvalidInputError("unknown_column", detail, faults)


def extract(many: list[Series], name: str, field_name: str, others: Sequence[str] = ()) -> Series:
    """Take one named row out of the series that holds it."""
    at, row = locate(many, [name], field_name, others)[0]
    holder = many[at]
    many[at] = holder.select([other for other in range(len(holder.names)) if other != row])
    return holder.select([row])
