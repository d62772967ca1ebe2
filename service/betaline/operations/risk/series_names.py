"""Find series by the names that a request or a book gives them."""

from collections import Counter
from collections.abc import Sequence

from betaline.engine.risk.series import Series
from betaline.errors import MAX_FAULTS, Fault, InvalidInputError, listing, quoted, suggestion
from betaline.tables.table import folded


def locate(many: Sequence[Series], wanted: Sequence[str], field: str, others: Sequence[str]) -> list[tuple[int, int]]:
    """For each name, which series holds it and in which row."""
    if not wanted:
        return []
    places = {name: (at, row) for at, series in enumerate(many) for row, name in enumerate(series.names)}
    if inexact := [name for name in wanted if name not in places]:
        spellings = Counter(map(folded, places))
        loose = {folded(name): place for name, place in places.items() if spellings[folded(name)] == 1}
        if absent := [name for name in inexact if folded(name) not in loose]:
            raise _no_series(absent, field, [*places, *others])
        places |= {name: loose[folded(name)] for name in inexact}
    return [places[name] for name in wanted]


def _no_series(absent: Sequence[str], field: str, known: Sequence[str]) -> InvalidInputError:
    hint = suggestion(absent[0], known[:5000]) or f" There are: {listing(known)}."
    detail = f"There is no series {quoted(absent[0])}.{hint}"
    faults = [Fault(detail, field, absent[0])]
    faults += [Fault(f"There is no series {quoted(name)}.", field, name) for name in absent[1:MAX_FAULTS]]
    detail += f" Also absent: {listing(absent[1:])}." if absent[1:] else ""
    detail += " List a holding that has no risk in `cash`." if field == "holdings" else ""
    return InvalidInputError("unknown_column", detail, faults)


def extract(many: list[Series], name: str, field_name: str, others: Sequence[str] = ()) -> Series:
    """Take one named row out of the series that holds it."""
    at, row = locate(many, [name], field_name, others)[0]
    holder = many[at]
    many[at] = holder.select([other for other in range(len(holder.names)) if other != row])
    return holder.select([row])
