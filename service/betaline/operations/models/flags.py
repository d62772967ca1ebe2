"""Booleans form a category, so `impute(flag)` stands for `impute(C(flag))`. Only the rows can tell that it does."""

import numpy as np

from betaline.datasets.row_groups import OpenDataset
from betaline.engine.formula.grammar import parse_formula
from betaline.engine.formula.syntax import Dot, Formula, Symbol
from betaline.engine.formula.tokens import Tokens
from betaline.engine.formula.transforms import transform_of
from betaline.engine.formula.transforms.impute import ImputeNumber
from betaline.engine.formula.variables import calls_in
from betaline.tables.table import Table


def with_flags_declared(formula: Formula, text: str, table: Table, dataset: OpenDataset | None) -> tuple[Formula, str]:
    """The formula and its text, with `C()` around each column of booleans that is imputed as a number."""
    calls = calls_in(variable for variable in formula.variables if not isinstance(variable, Dot))
    imputed = [call.operands[0] for call in calls if issubclass(transform_of(call), ImputeNumber)]
    starts = {each.position for each in imputed if isinstance(each, Symbol) and _is_flag(each.name, table, dataset)}
    for start in sorted(starts, reverse=True):
        end = start + len(Tokens(text[start:]).take().text)
        text = f"{text[:start]}C({text[start:end]}){text[end:]}"
    return (parse_formula(text) if starts else formula), text


def _is_flag(name: str, table: Table, dataset: OpenDataset | None) -> bool:
    """A dataset may not fit in memory, so it is judged by its first row group that has a value."""
    if (found := table.find(name)) is None or (dataset and dataset.stored.layout.holds_numbers(found)):
        return False
    for part in (dataset.stored.row_group(group, [found]) for group in dataset.groups) if dataset else [table]:
        column = part.column(found)
        if not column.holds_numbers():
            return all(isinstance(label, bool) for label in column.labels().labels)
        if not np.isnan(column.numbers_despite_typos()[0]).all():
            break
    return False
