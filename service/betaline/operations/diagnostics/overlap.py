"""What a comparison or an evaluation does about the training rows among those that it was given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from betaline.datasets.frames import require_inputs
from betaline.datasets.provenance import target_columns
from betaline.datasets.rows import Rows
from betaline.engine.data.frame import Frame
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.models.model import RowCounts
from betaline.errors import Notice
from betaline.operations.diagnostics.recognition import find_training_rows, labelled_in
from betaline.operations.services import StoredModel


@dataclass(frozen=True)
class Overlap:
    """Of the rows that pass a request's filter and have a target, `count` are training rows, and `others` are not.

    `fitted` names the models that they belong to. `traced` has those whose training rows could be told at all.
    `left_out` has a bit for each row of the table, and is small enough to send to another machine.
    """

    count: int = 0
    others: int = 0
    fitted: tuple[str, ...] = ()
    traced: tuple[str, ...] = ()
    left_out: NDArray[np.uint8] | None = None
    is_filtered: bool = False

    @classmethod
    def of(cls, models: Sequence[tuple[StoredModel, Rows]], where: RowFilter | None) -> "Overlap":
        """Each model has its own reading of one table. The first model's target is the one that is predicted."""
        found = {stored.version.ref: find_training_rows(stored, sent) for stored, sent in models}
        traced = {ref: rows for ref, rows in found.items() if rows is not None}
        if not traced:
            return cls()
        first, sent = models[0]
        require_inputs(sent.table, target_columns(first.model))
        sent.table.require(where.columns if where else (), "where")
        chosen = labelled_in(sent, first.model, where)
        training = chosen & np.logical_or.reduce(list(traced.values()))
        count = int(np.count_nonzero(training))
        fitted = tuple(ref for ref, rows in traced.items() if (rows & chosen).any())
        left_out = np.packbits(training) if count else None
        return cls(count, int(np.count_nonzero(chosen)) - count, fitted, tuple(traced), left_out, where is not None)

    @classmethod
    def for_one(cls, stored: StoredModel, sent: Rows, where: RowFilter | None, keep: bool) -> "Overlap":
        """One model can be evaluated on its training rows alone, so only those in a mixture are left out."""
        overlap = cls.of([(stored, sent)], where)
        return overlap.kept() if keep or overlap.is_complete else overlap

    def kept(self) -> "Overlap":
        return replace(self, left_out=None)

    @property
    def is_complete(self) -> bool:
        return self.count > 0 and not self.others

    def applied(self, frame: Frame) -> Frame:
        """Make the rows that are left out ineligible. They still serve as history for lag()."""
        if self.left_out is None:
            return frame
        first, skipped = divmod(frame.rows_before, 8)
        is_new = np.unpackbits(self.left_out[first:], count=skipped + frame.rows)[skipped:] == 0
        return replace(frame, eligible=is_new if frame.eligible is None else is_new & frame.eligible)

    def counted(self, rows: RowCounts, *, is_training: bool = False) -> RowCounts:
        """Add the count of training rows. In `rows`, any that were left out are still counted as filtered."""
        if self.left_out is None:
            return replace(rows, in_training=rows.used if is_training else min(self.count, rows.used))
        filtered = (rows.filtered or 0) - self.count if self.is_filtered else None
        return replace(rows, filtered=filtered, in_training=self.count)

    def notices(self) -> list[Notice]:
        if not self.count:
            return []
        rows = f"{self.count} of these rows are training rows of {' or '.join(self.fitted)}"
        if self.left_out is not None:
            return [Notice("training_rows_left_out", f"{rows}, and were left out. `include_training=true` keeps them.")]
        return [Notice("training_rows", f"{rows}. A model looks better on those than it really is.")]
