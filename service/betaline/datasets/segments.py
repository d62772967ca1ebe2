"""Write the files that an upsert changes, in time and space that follow the rows that were sent.

New rows become a segment of their own. It takes in the segments before it while they are not much longer than it is,
so a part of n rows has about log n files, and a row is copied about log n times in all. A correction cuts a long file
into the slices that it touches and those that it does not. Only the first get any new columns, and the next
correction there writes only that slice.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from itertools import count, groupby

import numpy as np
import pyarrow as pa

from betaline.datasets.access import DataAccess
from betaline.datasets.merging import DROP, KEEP, stacked, summarize, with_rows, write_arrow, write_parquet
from betaline.datasets.parts import file_facts, group_cells
from betaline.datasets.stored import ARROW_SUFFIX, open_dataset
from betaline.datasets.upserts import SentRows
from betaline.engine.numerics.arrays import Ints
from betaline.runtime.allowance import WORKSPACE, Claim, reserve_memory
from betaline.runtime.progress import checkpoint
from betaline.store.catalog import Part, numbered_parts
from betaline.tables.context import ReadOptions
from betaline.tables.formats.arrow import ROWS_PER_GROUP

_SMALL_CELLS = 2_000_000  # a last part up to this size takes new rows
_MOST_CUTS = 32  # of a part, unless its row groups are shorter
_FEWEST_CUT_ROWS = 1000
_MERGE_RATIO = 4
_WORKING_COPIES = 4
_SUMMARY_BYTES = 2000  # for each column of a new file


@dataclass(frozen=True)
class _Slice:
    """Rows of one row group, and what becomes of each."""

    cells: pa.Table
    sources: Ints

    @property
    def is_touched(self) -> bool:
        return bool((self.sources != KEEP).any())


class Rewrite(ExitStack):
    """The `new` files are to take the place of the `old`. If its block fails, they are deleted."""

    def __init__(self, access: DataAccess, name: str, parts: list[Part], sent: SentRows) -> None:
        super().__init__()
        self.old: list[Part] = []
        self.new: list[Part] = []
        self._store = access.store
        self._name = name
        self._parts = parts
        self._sent = sent
        self._width = len(sent.joined_layout.types)
        self._group_cells = max(group_cells(access.read_limits), self._width)
        self._numbers = count(min([0, *(part.number for part in parts)]) - 1, -1)
        self._called = {(name, kind): called for name, (kind, called) in sent.types.items()}
        self._claim = Claim("summaries")

    def apply(self, plans: Mapping[int, Ints], added: Ints) -> None:
        """`plans` are as `SentRows.matches` gives them, and `added` are the sent rows that match none."""
        merged = self._append(plans, added) if len(added) else []
        for part in self._parts:
            if part.number in plans and part not in merged:
                self._correct(part, plans[part.number])

    def _is_small(self, rows: int) -> bool:
        return rows <= ROWS_PER_GROUP and rows * self._width <= _SMALL_CELLS

    def _append(self, plans: Mapping[int, Ints], added: Ints) -> list[Part]:
        """Returns the segments that were merged with the new rows."""
        number, segments = next(reversed(numbered_parts(self._parts).items()), (0, []))
        held = sum(segment.summary["rows"] for segment in segments)
        if not (segments and self._is_small(held)):
            number, segments, held = number + 1, [], 0
        is_full = not self._is_small(held + len(added))  # so it takes no more rows, and is best read as one file
        rows, start = len(added), len(segments)
        may_merge = (held + rows) * self._width <= 2 * _SMALL_CELLS
        while may_merge and start and (is_full or segments[start - 1].summary["rows"] <= _MERGE_RATIO * rows):
            start -= 1
            rows += segments[start].summary["rows"]
        merged = segments[start:]
        place = [number, (*segments[start - 1].place, 0)[1] + 1] if start else [number]
        sent = self._sent
        tables = [
            self._corrected(piece) for segment in merged for piece in self._slices(segment, plans.get(segment.number))
        ]
        tables.append(sent.cells if len(added) == len(sent.cells) else sent.cells.take(added))
        self.old += merged
        self._write([self._joined(tables)], place, segments[0] if segments else None, as_arrow=not is_full)
        return merged

    def _correct(self, part: Part, sources: Ints) -> None:
        if self._changes_nothing(part, sources):
            return
        self.old.append(part)
        pieces = (each for each in self._slices(part, sources) if (each.sources != DROP).any())
        if len(sources) > self._slice_rows(part):
            place = part.place if part.number < 0 else [part.number, 0]  # which lies before any later segment
            for at, (_, run) in enumerate(groupby(pieces, lambda piece: piece.is_touched)):
                self._write(map(self._corrected, run), [*place, at], part, as_arrow=False)
        elif tables := list(map(self._corrected, pieces)):
            self._write([self._joined(tables)], part.place, part, as_arrow=part.data_key.endswith(ARROW_SUFFIX))

    def _joined(self, tables: list[pa.Table]) -> pa.Table:
        cells = sum(map(len, tables)) * len({name for each in tables for name in each.column_names})
        copies = _WORKING_COPIES if len(tables) > 1 else 1
        reserve_memory(WORKSPACE, copies * max(8 * cells, sum(each.nbytes for each in tables)))
        return reduce(partial(stacked, layout=self._sent.joined_layout, context=self._sent.stored_context()), tables)

    def _changes_nothing(self, part: Part, sources: Ints) -> bool:
        for piece in self._slices(part, sources, only_touched=True):
            rows = np.flatnonzero(piece.sources != KEEP)
            before = _Slice(piece.cells.take(rows), piece.sources[rows])
            after = self._corrected(before)
            both = self._joined([before.cells, after])  # in like types
            if after.shape != before.cells.shape or not both[: len(rows)].equals(both[len(rows) :]):
                return False
        return True

    def _slice_rows(self, part: Part) -> int:
        """Few enough to hold with all of the dataset's columns."""
        rows: int = sum(each.summary["rows"] for each in self._parts if each.place[0] == part.place[0])
        return min(self._group_cells // self._width, max(rows // _MOST_CUTS, _FEWEST_CUT_ROWS))

    def _slices(self, part: Part, sources: Ints | None, *, only_touched: bool = False) -> Iterator[_Slice]:
        dataset = open_dataset(self._store, [part], self._name, ReadOptions())
        types = dataset.stored.layout.types
        length = self._slice_rows(part)
        for group in dataset.groups:
            own = np.full(group.rows, KEEP) if sources is None else sources[group.first_row - 1 :][: group.rows]
            if only_touched and (own == KEEP).all():
                continue
            checkpoint()
            reserve_memory("row group", 8 * group.rows * len(types))
            cells = dataset.stored.cells(group)
            reserve_memory("row group", cells.nbytes)
            for name, kind in zip(cells.column_names, cells.schema.types, strict=True):
                self._called.setdefault((name, kind), types[name])
            for start in range(0, group.rows, length):
                piece = _Slice(cells.slice(start, length), own[start : start + length])
                if piece.is_touched or not only_touched:
                    yield piece

    def _corrected(self, piece: _Slice) -> pa.Table:
        if not piece.is_touched:
            return piece.cells
        sent = self._sent
        reserve_memory(WORKSPACE, _WORKING_COPIES * (8 * len(piece.sources) * self._width + piece.cells.nbytes))
        layout, context = sent.joined_layout, sent.stored_context()
        return with_rows(piece.cells, sent.cells, piece.sources, sent.left_out, layout, context)

    def _write(self, tables: Iterable[pa.Table], place: Sequence[int], like: Part | None, *, as_arrow: bool) -> None:
        """`like` is a file of the same part, if it has one."""
        sent = self._sent
        key = self._store.new_key("datasets", ARROW_SUFFIX if as_arrow else "parquet")
        self.enter_context(self._store.staging(key))
        with self._store.files.writing(key) as path:
            groups = write_arrow(tables, path) if as_arrow else write_parquet(tables, path, self._group_cells)
            columns, layout, lengths = summarize(groups, sent.layout_after(like), self._called, sent.stored_context())
            facts = file_facts(path)
        self._claim.add(_SUMMARY_BYTES * len(columns))
        reading = asdict(sent.table.context.reading) if like is None else like.summary["reading"]
        summary = {
            "rows": sum(lengths),
            "columns": [vars(column) for column in columns],
            "reading": reading | {"rows": sum(lengths)},
            "notices": [] if like is None else like.summary["notices"],
            "layout": vars(layout),
            "groups": lengths,
            "origin": facts["sha256"] if like is None else like.origin,
        }
        part = Part(self._name, place[0], summary | facts, key)
        if len(place) > 1:
            part = replace(part, number=next(self._numbers), summary=part.summary | {"place": list(place)})
        self.new.append(part)
