"""Assets with a cell that is no number: they get no figures, and a warning quotes a cell of each kind."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.frame import Categorical
from betaline.engine.numerics.arrays import Ints
from betaline.engine.risk.series import Series
from betaline.errors import ErrorLocation, InvalidInputError, Notice, listing, quoted
from betaline.tables.cells.columns import Column

_KINDS_QUOTED = 10


@dataclass(frozen=True)
class Unreadable:
    """`examples` holds an asset's first faulty cell of each kind."""

    asset: str
    error: InvalidInputError
    examples: dict[str, ErrorLocation]

    @classmethod
    def in_column(cls, asset: str, column: Column, error: InvalidInputError) -> "Unreadable":
        if error.code == "not_a_number":
            with suppress(InvalidInputError):  # a column of booleans or dates has no typos to tell apart
                rows = np.flatnonzero(column.numbers_despite_typos()[1])
                return cls(asset, error, _examples(column, column.texts(), rows, ""))
        return cls(asset, error, {error.code: error.faults[0]})

    @classmethod
    def in_rows(cls, asset: str, column: Column, texts: Categorical, rows: Ints) -> "Unreadable":
        """In long form, where `column` holds every asset's cells, and `rows` are this one's faulty ones."""
        examples = _examples(column, texts, rows, f" of {quoted(asset)}")
        first = next(iter(examples.values()))
        error = column.context.cell_error("not_a_number", column.name, rows[:1], lambda _: first.message)
        return cls(asset, error, examples)


def _examples(column: Column, texts: Categorical, rows: Ints, owner: str) -> dict[str, ErrorLocation]:
    """Cells that differ only in their digits are of one kind."""
    examples: dict[str, ErrorLocation] = {}
    for row in np.sort(rows[np.unique(texts.codes[rows], return_index=True)[1]]).tolist():
        text = str(texts.labels[texts.codes[row]])
        fault = ErrorLocation(f"{quoted(text)}{owner} is not a number", column.context.name, column.name, row + 1)
        examples.setdefault(re.sub(r"[-+]?[0-9][0-9.,]*", "0", text), fault)
        if len(examples) > _KINDS_QUOTED:
            break
    return examples


def report_unreadable(unreadable: Sequence[Unreadable], assets: Sequence[Series], market: Series) -> list[Notice]:
    """One bad asset does not fail the batch, but a bad market does, and so does having nothing else."""
    for each in unreadable:
        if each.asset in market.names and each.error.faults[0].field == market.source:
            raise each.error
    names = {name for series in assets for name in series.names}
    unreadable = [each for each in unreadable if each.asset in names]
    if not unreadable:
        return []
    if len(unreadable) == len(names):
        raise unreadable[0].error
    examples: dict[str, ErrorLocation] = {}
    for each in unreadable:
        for kind, fault in each.examples.items():
            examples.setdefault(kind, fault)
    sentences = [f"{len(unreadable)} asset(s) have no figures: {listing([each.asset for each in unreadable])}."]
    for fault in list(examples.values())[:_KINDS_QUOTED]:
        place = f"`{fault.field}`: Row {fault.row}, column {quoted(fault.column)}: " if fault.row else ""
        sentences.append(f"{place}{fault.message.removesuffix('.')}.")
    if len(examples) > _KINDS_QUOTED:
        sentences.append("There are more kinds.")
    sentences.append("Correct the cells, or list those that mean a missing value in `na_values`.")
    return [Notice("unreadable_asset", " ".join(sentences))]
