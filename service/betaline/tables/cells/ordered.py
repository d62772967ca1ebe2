"""Categories whose levels have an order of their own, as those of pandas and Arrow may."""

from collections.abc import Container, Iterable, Mapping, Sequence

from betaline.engine.data.frame import Categorical
from betaline.tables.cells.columns import CategoryColumn, Column
from betaline.tables.context import Context


class OrderedColumn(CategoryColumn):
    """`order` holds the names of its levels, first to last."""

    def __init__(self, name: str, context: Context, values: Column, order: Sequence[str]) -> None:
        super().__init__(name, context, values)
        self.order = order

    def labels(self, known: Container[str] | None = None) -> Categorical:
        coded = super().labels(known)
        return Categorical(coded.codes, coded.labels, self.order)


def orders_of(columns: Iterable[Column]) -> dict[str, list[str]]:
    return {column.name: list(column.order) for column in columns if isinstance(column, OrderedColumn)}


def joined_orders(parts: Iterable[Mapping[str, Sequence[str]]]) -> dict[str, list[str]]:
    """By column. An earlier order holds, unless a later one has all of its levels and more."""
    orders: dict[str, list[str]] = {}
    for part in parts:
        for name, order in part.items():
            earlier = orders.get(name, [])
            orders[name] = list(order if set(order) > set(earlier) else dict.fromkeys([*earlier, *order]))
    return orders
