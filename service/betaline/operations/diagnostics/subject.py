"""A stored model with the rows to judge it by: those that were kept, or those that were posted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from betaline.datasets.digests import frame_sha256
from betaline.datasets.erased_counts import CountsBeforeErasure
from betaline.datasets.frames import narrowed, row_filter, scoring_frame
from betaline.datasets.kept import kept_frame, kept_table
from betaline.datasets.sources import Sources
from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics.lift import Grouping, Groups
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.training_rows import are_training_rows
from betaline.engine.models.cautions import separated
from betaline.engine.models.model import Model, RowCounts
from betaline.engine.options import inapplicable
from betaline.errors import Notice, invalid, listing, quoted
from betaline.operations.diagnostics.overlap import Overlap
from betaline.operations.diagnostics.recognition import JudgedTable
from betaline.operations.models.averages import load_to_judge
from betaline.operations.services import Services, StoredModel
from betaline.schemas.common import Fields, TableRequest
from betaline.tables.cells.numbers import is_missing, is_number
from betaline.tables.context import Reading
from betaline.tables.table import Table


@dataclass(frozen=True)
class Account:
    """What every answer about a model says of the rows behind it."""

    ref: str
    is_training: bool
    rows: RowCounts
    unavailable: dict[str, str]
    readings: dict[str, Reading]
    notices: list[Notice]

    def document(self, figures: Mapping[str, object], conventions: dict[str, str]) -> dict[str, object]:
        return {
            "model": self.ref,
            "data": "training" if self.is_training else "posted",
            "rows": self.rows.stated(),
            **figures,
            "conventions": conventions,
            "unavailable": [{"figure": name, "reason": reason} for name, reason in self.unavailable.items()],
            "reading": self.readings,
            "warnings": self.notices,
        }


@dataclass(frozen=True)
class Subject:
    """It has an `overlap` where its training rows were looked for among the others."""

    stored: StoredModel
    sample: Sample
    readings: dict[str, Reading]
    notices: list[Notice]
    by: Grouping | None = None
    overlap: Overlap | None = None

    @property
    def is_training(self) -> bool:
        """Unlike the sample's own, this holds of any part of the training rows too."""
        return self.sample.is_training or (self.overlap is not None and self.overlap.is_complete)

    @property
    def account(self) -> Account:
        rows = self.sample.observations.selection.completeness.counts
        if self.overlap is not None:
            rows = self.overlap.counted(rows, is_training=self.is_training)
        ref = self.stored.version.ref
        return Account(ref, self.is_training, rows, self.sample.unavailable, self.readings, self.notices)

    def document(self, figures: Mapping[str, object], conventions: dict[str, str]) -> dict[str, object]:
        return self.account.document(figures, conventions)


def examine(services: Services, ref: str, request: Fields, by: str | None = None, *, judging: bool = False) -> Subject:
    """When `judging` how good the model is, training rows that are mixed with others are left out."""
    stored = load_to_judge(services, ref)
    check_grouping(stored.model, by)
    readings: dict[str, Reading] = {}
    notices: list[Notice] = []
    overlap = Overlap()
    where = row_filter(getattr(request, "where", None))
    if isinstance(request, TableRequest):
        with Sources(services, request, stored.model.recipe.na_values) as sources:
            table = sources.table("data")
            frame = scoring_frame(table, stored.model, with_target=True, where=where)
            grouping = grouping_in(table, by)
            if judging:
                judged = JudgedTable(services, table, sources.dataset, sources.origin)
                overlap = Overlap.for_one(stored, judged, where, getattr(request, "include_training", False))
        frame = overlap.applied(frame)
        could_be_training = overlap.is_complete or not overlap.traced
        is_training = (
            could_be_training
            and where == stored.model.recipe.where
            and frame_sha256(frame) == stored.document.data_sha256
        )
        readings = sources.readings
        notices = sources.notices
    else:
        frame, grouping = _kept_frame(services, stored, by)
        frame = frame if where is None else narrowed(frame, where)
        is_training = could_be_training = True
    sample = Sample.of(stored.model, frame)
    is_all_kept = where is None and not isinstance(request, TableRequest)
    if is_all_kept and (counts := CountsBeforeErasure.of(services, stored)):
        selection = replace(sample.observations.selection, completeness=counts.completeness)
        sample = replace(sample, observations=replace(sample.observations, selection=selection))
    if not (is_training or (could_be_training and are_training_rows(sample))):
        sample = replace(sample, is_training=False)
        notices = [*notices, *separated(stored.model, sample.observations.design, sample.observations.selection.used)]
        notices += sample.observations.notices
    notices = [*notices, *sample.observations.selection.completeness.notices()]
    if not overlap.is_complete:
        notices += overlap.notices()
    return Subject(stored, sample, readings, notices, grouping, overlap if judging else None)


def _kept_frame(services: Services, stored: StoredModel, by: str | None) -> tuple[Frame, Grouping | None]:
    advice = "POST the rows as `data` instead."
    with kept_table(services, stored, advice) as table:
        if by is None or table.find(by):
            frame = kept_frame(table, stored.model, with_target=True)
            return frame, grouping_in(table, by)
    detail = f"The kept rows have no column {quoted(by)}, only {listing(table.names)}. {advice}"
    raise invalid("unknown_column", detail, field="by", column=by)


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
