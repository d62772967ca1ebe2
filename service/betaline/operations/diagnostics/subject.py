"""A stored model with the rows to examine it on: those that were kept, or those that were posted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from betaline.datasets.digests import frame_sha256
from betaline.datasets.erased_counts import CountsBeforeErasure
from betaline.datasets.frames import narrowed, row_filter, scoring_frame
from betaline.datasets.kept import Kept, kept_frame
from betaline.datasets.rows import Rows, Sent, check_ranking_fits, open_rows
from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics.lift import Grouping, Groups
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.training_rows import are_training_rows
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.models.cautions import separated
from betaline.engine.models.combination import refuse_combination
from betaline.engine.models.model import Model, RowCounts
from betaline.engine.options import inapplicable
from betaline.errors import Notice, invalid, listing, quoted
from betaline.operations.diagnostics.overlap import Overlap
from betaline.operations.models.averages import load_to_evaluate
from betaline.operations.segment_descriptions import group_named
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
    """A model with rows that are all in memory. `overlap` is set if training rows were looked for among them."""

    stored: StoredModel
    sample: Sample
    readings: dict[str, Reading]
    notices: list[Notice]
    by: Grouping | None = None
    overlap: Overlap | None = None

    @property
    def is_training(self) -> bool:
        """Whether every row is a training row. `Sample.is_training` also requires that none is absent."""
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


@dataclass(frozen=True)
class ChosenRows:
    """The rows that a request chose for a model. Unless they are streamed, they have been read into `frame`."""

    stored: StoredModel
    rows: Rows
    where: RowFilter | None
    overlap: Overlap | None
    frame: Frame | None = None
    grouping: Grouping | None = None


def examine(
    services: Services, ref: str, request: Fields, by: str | None = None, *, held_out: bool = False, whole: bool = False
) -> Subject:
    """Load a model with all of a request's rows. With `held_out`, training rows among new ones are left out.

    Of a model with a fit for each group, the subject is the request's `group`, unless the `whole` model will do.
    """
    stored = load_to_evaluate(services, ref)
    refuse_combination(stored.model, "diagnostics, effects, plots and reports")
    check_grouping(stored.model, by)
    name = getattr(request, "group", None)
    is_one_fit = name is not None or not (whole or stored.model.segments is None)
    group = group_named(stored.model, name, "these figures") if is_one_fit else None
    chosen = choose_rows(services, stored, request, by, held_out=held_out)
    return subject_of(chosen if group is None else _of_group(chosen, group))


def _of_group(chosen: ChosenRows, group: int) -> ChosenRows:
    """The other groups' rows count as filtered out, so that each row keeps its number."""
    model, frame = chosen.stored.model, chosen.frame
    assert model.segments is not None and frame is not None
    eligible = (model.segments.of(frame) == group) & (True if frame.eligible is None else frame.eligible)
    if not eligible.any():
        raise invalid("no_rows", f"None of the rows is in the group {model.segments.name(group)}.", field="group")
    stored = replace(chosen.stored, model=model.of_group(group))
    return replace(chosen, stored=stored, frame=replace(frame, eligible=eligible))


def choose_rows(
    services: Services,
    stored: StoredModel,
    request: Fields,
    by: str | None,
    *,
    held_out: bool,
    may_stream: bool = False,
) -> ChosenRows:
    """Open the request's `data` or, if it has none, the rows that the model kept."""
    model = stored.model
    where = row_filter(getattr(request, "where", None))
    if not isinstance(request, TableRequest):
        return _kept_rows(services, stored, where, by, Overlap() if held_out else None)
    frame = grouping = overlap = None
    with open_rows(services, Sent(request, model.recipe.na_values)) as sent:
        sent.check_lags([model])
        rows = sent.for_scoring([model], where, by) if may_stream else sent
        if rows.is_streamed:
            check_ranking_fits(rows.table, [model])
        else:
            frame = scoring_frame(rows.table, model, with_target=True, where=where)
            grouping = grouping_in(rows.table, by)
        if held_out:
            overlap = Overlap.for_one(stored, rows, where, getattr(request, "include_training", False))
    return ChosenRows(stored, rows, where, overlap, frame, grouping)


def _kept_rows(
    services: Services, stored: StoredModel, where: RowFilter | None, by: str | None, overlap: Overlap | None
) -> ChosenRows:
    advice = "POST the rows as `data` instead."
    frame = grouping = None
    with open_rows(services, Kept(stored, advice)) as rows:
        if by is None or rows.table.find(by):
            frame, grouping = kept_frame(rows.table, stored.model, with_target=True), grouping_in(rows.table, by)
    # The caller's mistakes are raised outside the block, where they cannot be taken for damage.
    if frame is None:
        detail = f"The kept rows have no column {quoted(str(by))}, only {listing(rows.table.names)}. {advice}"
        raise invalid("unknown_column", detail, field="by", column=by)
    frame = frame if where is None else narrowed(frame, rows.table, where)
    return ChosenRows(stored, rows, where, overlap, frame, grouping)


def subject_of(chosen: ChosenRows) -> Subject:
    """Apply the model to rows that are in memory, and tell whether they are its training rows."""
    assert chosen.frame is not None
    stored, rows, overlap = chosen.stored, chosen.rows, chosen.overlap or Overlap()
    frame = overlap.applied(chosen.frame)
    could_be_training = overlap.is_complete or not overlap.traced
    is_training = rows.kept is not None or (
        could_be_training
        and chosen.where == stored.model.recipe.where
        and frame_sha256(frame) == stored.document.data_sha256
    )
    notices = rows.notices
    sample = Sample.of(stored.model, frame)
    if rows.kept and chosen.where is None and (counts := CountsBeforeErasure.of(rows.access, stored)):
        selection = replace(sample.observations.selection, completeness=counts.completeness)
        sample = replace(sample, observations=replace(sample.observations, selection=selection))
    if not (is_training or (could_be_training and are_training_rows(sample))):
        sample = replace(sample, is_training=False)
        notices = [*notices, *separated(stored.model, sample.observations.design, sample.observations.selection.used)]
        notices += sample.observations.notices
    notices = [*notices, *sample.observations.selection.completeness.notices()]
    if not overlap.is_complete:
        notices += overlap.notices()
    return Subject(stored, sample, rows.readings, notices, chosen.grouping, chosen.overlap)


def check_grouping(model: Model, by: str | None) -> None:
    if by is not None and model.predictor.glm is None:
        raise inapplicable("by", "needs a model of a number, or of the probability of one event")


def grouping_in(table: Table, by: str | None) -> Grouping | None:
    """Cells are taken as they are written, so that every partition of a table reads them alike."""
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
