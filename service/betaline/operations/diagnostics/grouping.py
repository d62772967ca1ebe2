"""Read the column that `by` names."""

from betaline.engine.diagnostics.lift import Grouping, Groups
from betaline.engine.models.model import Model
from betaline.engine.options import inapplicable
from betaline.tables.cells.numbers import is_missing, is_number
from betaline.tables.table import Table


def check_grouping(model: Model, by: str | None) -> None:
    if by is not None and model.predictor.glm is None:
        raise inapplicable("by", "needs a model of a number, or of the probability of one event")


def grouping_in(table: Table, by: str | None) -> Grouping | None:
    """Cells are taken as they are written, so that every stretch of a table reads them alike."""
    if by is None:
        return None
    table.require([by], "by")
    return Grouping(by, table.column(by).texts())


def settled(groups: Groups) -> Groups:
    """Among numbers, a word such as NA is a missing value. Only all the rows can tell."""
    words = {name for name in groups.sums if name is not None and not is_number(name)}
    if not all(map(is_missing, words)):
        return groups
    each = (Groups(groups.column, {None if name in words else name: sums}) for name, sums in groups.sums.items())
    return sum(each, Groups(groups.column)) if words else groups
