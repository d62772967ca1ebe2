"""Totals rows, told from data by their label and by adding up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.errors import listing, quoted
from betaline.tables.batches import Batch, Batches
from betaline.tables.cells.numbers import NumberMatches, is_number, matches, parse_numbers, plain_numbers
from betaline.tables.context import Bools, Cells, Floats, Ints, Skipped
from betaline.tables.detection.header import Header, is_value

_TOTAL = r"(^|[^a-z])((sub-?)?totals?|sum|summe|gesamt|insgesamt|totale|totaal)($|[^a-z])"
# Common as levels too, so these count only at the foot of a table.
_SUMMARY = re.compile(
    r"(all|overall|average|mean|avg|min(imum)?|max(imum)?|median|count|std|sd|stdev):?", re.IGNORECASE
)
BARE_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_FOOT_ROWS = 8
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
    if context.options.totals == "keep" or not header.value_columns:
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

    read_all = batches.read

    def read() -> Iterator[Batch]:
        for start, batch in _numbered(read_all()):
            keep = ~np.isin(np.arange(start, start + batch.num_rows), found)
            yield batch if keep.all() else batch.filter(pa.array(keep))

    return replace(batches, read=read)


def _numbered(batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
    start = 0
    for batch in batches:
        yield start, batch
        start += batch.num_rows


def _cells(batch: Batch, row: int) -> list[str]:
    values = (column[row].as_py() for column in batch.columns)
    return ["" if value is None else str(value) for value in values]  # a large file's numbers may be parsed already


def _candidates(batches: Batches, header: Header) -> tuple[list[_Candidate], int]:
    """Rows with a total's label, rows at the foot with a summary's, and the last row whatever it holds."""
    found: dict[int, _Candidate] = {}
    rows = 0
    foot: list[tuple[int, Batch, int]] = []  # each row, its batch and its place in that
    texts = sorted(set(range(header.width)).difference(header.value_columns))[:5]
    for start, batch in _numbered(batches.read()):
        for at in dict.fromkeys([0, *texts]):
            if pa.types.is_floating(batch.column(at).type):  # blank in the first rows, and then parsed as numbers
                continue
            labelled = _labelled_rows(batch.column(at))
            for row in labelled[: max(_MOST_CANDIDATES - len(found), 0)].tolist():
                found.setdefault(start + row, _Candidate(start + row, _cells(batch, row), at))
        rows = start + batch.num_rows
        foot = [*foot, *((start + row, batch, row) for row in range(batch.num_rows)[-_FOOT_ROWS:])]
        foot = foot[-_FOOT_ROWS:]
    for row, batch, place in reversed(foot):
        cells = _cells(batch, place)
        labels = (
            at
            for at, text in enumerate(cells)
            if _SUMMARY.fullmatch(text.strip()) or BARE_TOTAL.fullmatch(text.strip())
        )
        label_at = next(labels, None)
        if label_at is not None or row == rows - 1:
            found.setdefault(row, _Candidate(row, cells, label_at))
        if row not in found or not found[row].label:
            break
    return [found[row] for row in sorted(found)], rows


def _labelled_rows(cells: Cells) -> Ints:
    """Every label has a t or an m, and numbers and dates seldom do, which their bytes show faster than a pattern."""
    buffers = (chunk.buffers()[2] for chunk in getattr(cells, "chunks", [cells]))
    texts = (text.to_pybytes() for text in buffers if text is not None)
    if not any(letter in text for text in texts for letter in b"tTmM"):
        return np.zeros(0, int)
    return np.flatnonzero(matches(cells, _TOTAL, ignore_case=True))


def _confirmed(candidates: list[_Candidate], rows: int, batches: Batches, header: Header) -> Iterator[_Candidate]:
    labelled = [candidate for candidate in candidates if candidate.label]
    if not labelled:
        if rows > 4 and _is_unlabelled_total(candidates[0], batches, header):
            yield candidates[0]
        return
    positions, labels = np.array([each.row for each in labelled]), np.array([each.label for each in labelled])
    agrees, disagrees = np.zeros(len(labelled), dtype=bool), np.zeros(len(labelled), dtype=bool)
    for column in header.value_columns[:20]:
        values, fits = _adds_up(batches, column, positions, tolerance=2e-3)
        agrees |= fits & (values != 0)
        disagrees |= ~fits & ~np.isnan(values)
    at_foot = positions == np.arange(rows - len(labelled), rows)
    below_total = False
    for at, candidate in enumerate(labelled):
        bare, twins = bool(BARE_TOTAL.fullmatch(candidate.label)), labels == candidate.label
        # A label that could be a level must add up in every column, and so must every row that has it.
        proven = agrees[twins].all() and (bare or not disagrees[at])
        forced = bare and batches.context.options.totals == "drop"
        if proven or forced or candidate.label_at in header.value_columns or (below_total and at_foot[at]):
            below_total = bool(at_foot[at])
            yield candidate
        elif bare and twins.sum() == 1 and at_foot[at]:
            detail = (
                f"row {candidate.row + 1} is labelled {quoted(candidate.label)}, but is not the sum of the rows above. "
                "Set totals=drop to leave it out, or totals=keep if it is data."
            )
            raise batches.context.error("ambiguous_totals", detail)


def _is_unlabelled_total(last: _Candidate, batches: Batches, header: Header) -> bool:
    """Every number in the row is its column's exact sum, and more than one says so."""
    columns = [at for at in header.value_columns if at < len(last.cells) and is_value(last.cells[at].strip())]
    if not all(is_number(last.cells[at].strip()) for at in columns):  # a date is no sum
        return False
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
    number_matches = NumberMatches.of(cells)
    points, commas = number_matches.evidence
    return (
        parse_numbers(cells, number_matches.comma, ",")
        if commas > points
        else parse_numbers(cells, number_matches.point, ".")
    )


@np.errstate(all="ignore")
def _adds_up(
    batches: Batches, column: int, positions: Ints, tolerance: float, *, means: bool = True
) -> tuple[Floats, Bools]:
    """Each candidate's value, and whether it sums (or averages) all other rows or those since the last candidate."""
    own, sums, counts = np.full(len(positions), np.nan), np.zeros(len(positions) + 1), np.zeros(len(positions) + 1)
    for start, batch in _numbered(batches.read()):
        values = _lenient_numbers(batch, column).copy() if column < batch.num_columns else np.zeros(0)
        here = (positions >= start) & (positions < start + len(values))
        own[here] = values[positions[here] - start]
        values[positions[here] - start] = np.nan
        present = np.flatnonzero(~np.isnan(values))
        section = np.searchsorted(positions, start + present)
        sums += np.bincount(section, values[present], len(sums))
        counts += np.bincount(section, minlength=len(sums))
    expected = [np.where(counts[:-1] > 0, sums[:-1], np.nan), sums.sum()]
    if means:
        expected.append(sums.sum() / counts.sum())
    return own, np.logical_or.reduce([np.isclose(own, value, rtol=tolerance, atol=0) for value in expected])
