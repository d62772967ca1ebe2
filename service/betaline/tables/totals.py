"""Totals rows, told from data by their label and by adding up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import listing, quoted
from betaline.tables.batches import Batch, Batches
from betaline.tables.context import Floats, Ints, Skipped
from betaline.tables.header import Header, is_value
from betaline.tables.numbers import Readings, matches, parse_numbers, plain_numbers

_SUMS = r"(\S+ )?(sub-?)?totals?( \S+)?|sum|summe|gesamt|insgesamt|totale|totaal"
_MEANS = "average|mean|avg"
TOTALS_LABEL = rf"^\s*({_SUMS}|{_MEANS})\s*:?\s*$"
_BARE_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum|summe|gesamt", re.IGNORECASE)
_MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class _Candidate:
    row: int  # from 0
    cells: list[str]
    label_at: int | None

    @property
    def label(self) -> str:
        return "" if self.label_at is None else self.cells[self.label_at].strip()


def without_totals(batches: Batches, header: Header) -> Batches:
    context = batches.context
    if context.options.totals == "keep" or not header.valued:
        return batches
    candidates, rows = _candidates(batches, header)
    if rows - len(candidates) < 2 or not candidates:
        return batches
    found = np.array([candidate.row for candidate in _confirmed(candidates, rows, batches, header)], dtype=int)
    if not len(found):
        return batches
    context.reading.skipped += [Skipped("totals", row=row + 1) for row in found[:100].tolist()]
    message = f"Row(s) {listing((found + 1).tolist())} of `{context.name}` hold totals, and were left out. "
    context.warn("totals_skipped", message + "If they are data, set totals=keep.")

    def read() -> Iterator[Batch]:
        for start, batch in _numbered(batches):
            keep = ~np.isin(np.arange(start, start + batch.num_rows), found)
            yield batch if keep.all() else batch.filter(pa.array(keep))

    return Batches(batches.names, read, context)


def _numbered(batches: Batches) -> Iterator[tuple[int, Batch]]:
    start = 0
    for batch in batches.read():
        yield start, batch
        start += batch.num_rows


def _cells(batch: Batch, row: int) -> list[str]:
    return [column[row].as_py() for column in batch.columns]


def _candidates(batches: Batches, header: Header) -> tuple[list[_Candidate], int]:
    """Rows labelled in the first column, and the last row whatever it holds."""
    found: list[_Candidate] = []
    rows, last = 0, []
    for start, batch in _numbered(batches):
        first = batch.column(0)
        if 0 not in header.valued or plain_numbers(first) is None:
            labelled = np.flatnonzero(matches(first, TOTALS_LABEL, ignore_case=True))[: _MOST_CANDIDATES - len(found)]
            found += [_Candidate(start + row, _cells(batch, row), 0) for row in labelled.tolist()]
        rows, last = start + batch.num_rows, _cells(batch, batch.num_rows - 1)
    if rows and (not found or found[-1].row < rows - 1):
        label_at = next((at for at, text in enumerate(last) if re.match(TOTALS_LABEL, text, re.IGNORECASE)), None)
        found.append(_Candidate(rows - 1, last, label_at))
    return found, rows


def _confirmed(candidates: list[_Candidate], rows: int, batches: Batches, header: Header) -> Iterator[_Candidate]:
    labelled = [candidate for candidate in candidates if candidate.label]
    if not labelled:
        if rows > 4 and _is_unlabelled_total(candidates[0], batches, header):
            yield candidates[0]
        return
    positions = np.array([candidate.row for candidate in labelled])
    agreeing, disagreeing = np.zeros(len(labelled), dtype=int), np.zeros(len(labelled), dtype=int)
    for column in header.valued[:20]:
        values, fits = _adds_up(batches, column, positions, tolerance=2e-3)
        agreeing += fits & (values != 0)
        disagreeing += ~fits & ~np.isnan(values)
    repeats = [candidate.label for candidate in labelled]
    for candidate, agrees, disagrees in zip(labelled, agreeing, disagreeing, strict=True):
        bare = bool(_BARE_TOTAL.fullmatch(candidate.label))
        at_end = candidate.row >= rows - 3
        # A word that is also a level, such as "average", must agree in every column, and so must all of its rows.
        alone = repeats.count(candidate.label) == 1
        proven = agrees > 0 and (bare or (not disagrees and (at_end or "total" in candidate.label.lower())))
        if not alone:
            proven = proven and all(agreeing[np.array(repeats) == candidate.label] > 0)
        if candidate.label_at in header.valued or proven or (bare and batches.context.options.totals == "drop"):
            yield candidate
        elif bare and alone and candidate.row == rows - 1:
            detail = (
                f"the last row is labelled {quoted(candidate.label)}, but is not the sum of the rows above. "
                "Set totals=drop to leave it out, or totals=keep if it is data."
            )
            raise batches.context.error("ambiguous_totals", detail)


def _is_unlabelled_total(last: _Candidate, batches: Batches, header: Header) -> bool:
    """Every number in the row is its column's exact sum, and more than one says so."""
    columns = [at for at in header.valued if at < len(last.cells) and is_value(last.cells[at].strip())]
    has_blank = any(not text.strip() for text in last.cells)
    telling = 0
    for column in columns:
        values, fits = _adds_up(batches, column, np.array([last.row]), tolerance=1e-9, means=False)
        if not fits[0]:
            return False
        telling += abs(values[0]) > 2  # sums of 0 and 1 come about by chance
    return telling >= (1 if has_blank and last.row > 9 else 2)


def _lenient_numbers(batch: Batch, column: int) -> Floats:
    values = plain_numbers(batch.column(column)[:50])
    values = None if values is None else plain_numbers(batch.column(column))
    if values is not None:
        return values
    cells = pc.utf8_trim_whitespace(batch.column(column))
    readings = Readings.of(cells)
    points, commas = readings.evidence
    return parse_numbers(cells, readings.comma, ",") if commas > points else parse_numbers(cells, readings.point, ".")


@np.errstate(all="ignore")
def _adds_up(
    batches: Batches, column: int, positions: Ints, tolerance: float, *, means: bool = True
) -> tuple[Floats, Ints]:
    """Each candidate's value, and whether it sums (or averages) all other rows or those since the last candidate."""
    own, sums, counts = np.full(len(positions), np.nan), np.zeros(len(positions) + 1), np.zeros(len(positions) + 1)
    for start, batch in _numbered(batches):
        values = _lenient_numbers(batch, column).copy() if column < batch.num_columns else np.zeros(0)
        here = (positions >= start) & (positions < start + len(values))
        own[here] = values[positions[here] - start]
        values[positions[here] - start] = np.nan
        present = np.flatnonzero(~np.isnan(values))
        stretch = np.searchsorted(positions, start + present)
        sums += np.bincount(stretch, values[present], len(sums))
        counts += np.bincount(stretch, minlength=len(sums))
    expected = [np.where(counts[:-1] > 0, sums[:-1], np.nan), sums.sum()]
    if means:
        expected.append(sums.sum() / counts.sum())
    return own, np.any([np.isclose(own, value, rtol=tolerance, atol=0) for value in expected], axis=0)
