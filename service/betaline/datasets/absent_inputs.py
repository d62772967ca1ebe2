"""Which inputs a table may leave out. A JSON row may, where nothing suggests a slip. A file may not."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Bools
from betaline.errors import InvalidInputError, listing, quoted
from betaline.tables.table import Table, folded

_SEPARATORS = re.compile(r"[\s_.\-]+")
_SHORTEST_WITH_TYPOS = 5


def absent_inputs(table: Table, model: Model, used: Collection[str]) -> list[str]:
    """The inputs that have no column, and count as missing in every row. `used` names the columns that are read."""
    optional = sorted(model.optional_inputs)
    if not optional:
        return []
    taken = set(table.found([*used, *model.recipe.needs.types]))
    spare = [name for name in table.names if name not in taken]
    _refuse_near_misses(table, optional, spare)
    if len(optional) == len(model.encoding.inputs):
        _refuse_empty_rows(table, optional)
    context = table.context
    if not context.stands_for_json and (context.from_file or context.reading.format != "json"):
        return []
    present = set(map(folded, table.names))
    absent = [name for name in optional if folded(name) not in present]
    if absent and spare:
        message = f"There is no column {listing(absent)}, so it is missing in every row."
        table.context.warn("input_absent", f"{message} The model does not read {listing(spare)}.")
    return absent


def _lacking(table: Table, name: str) -> Bools:
    """The rows that have no such field, as opposed to a null in it."""
    found = table.find(name)
    left_out = table.context.left_out(found) if found is not None and table.context.left_out else None
    return np.full(table.rows, found is None) if left_out is None else left_out


def _refuse_near_misses(table: Table, names: Sequence[str], spare: Sequence[str]) -> None:
    keys = [(key, folded(key), _SEPARATORS.sub("", folded(key))) for key in spare]
    for name in names if keys else ():
        if not (lacking := _lacking(table, name)).any():
            continue
        plain = folded(name)
        joined = _SEPARATORS.sub("", plain)
        takes_typos = len(name) >= _SHORTEST_WITH_TYPOS
        for key, plain_key, joined_key in keys:
            is_near = joined_key == joined or (takes_typos and _one_edit_apart(plain, plain_key))
            if is_near and (rows := lacking & ~_lacking(table, key)).any():
                fault = f"the row lacks this input, but has {quoted(key)}, which the model does not read"
                raise _refusal(table, name, rows, fault, "Rename that, or send null if the input is missing.")


def _refuse_empty_rows(table: Table, names: Sequence[str]) -> None:
    rows = np.ones(table.rows, dtype=bool)
    for name in names:
        rows &= _lacking(table, name)
        if not rows.any():
            return
    advice = f"The model reads {listing(names)}, and the table has {listing(table.names) or 'no column'}. "
    raise _refusal(table, names[0], rows, "the row has none of the inputs", advice + "Send null for a missing one.")


def _refusal(table: Table, name: str, rows: Bools, fault: str, advice: str) -> InvalidInputError:
    return table.context.cell_error("unknown_column", name, np.flatnonzero(rows), lambda _: fault, advice)


def _one_edit_apart(first: str, second: str) -> bool:
    """A character is added, left out or changed, or two neighbours are swapped."""
    if abs(len(first) - len(second)) > 1:
        return False
    shortest = min(len(first), len(second))
    shared = next((at for at in range(shortest) if first[at] != second[at]), shortest)
    a, b = first[shared:], second[shared:]
    return a[1:] in (b, b[1:]) or a in (b[1:], b[1::-1] + b[2:])
