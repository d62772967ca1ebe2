"""A stored model with the rows to judge it by: those that were kept, or those that were posted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.training_rows import are_training_rows
from betaline.engine.models.cautions import separated
from betaline.errors import ConflictError, InvalidInputError, Notice
from betaline.operations.frames import frame_sha256, narrowed, row_filter, scoring_frame
from betaline.operations.services import Services, StoredModel
from betaline.operations.sources import Sources
from betaline.schemas.common import Fields, TableRequest
from betaline.tables.binary import read_own_parquet
from betaline.tables.context import Context, Reading, ReadLimits, ReadOptions


@dataclass(frozen=True)
class Subject:
    stored: StoredModel
    sample: Sample
    readings: dict[str, Reading]
    notices: list[Notice]

    @property
    def is_training(self) -> bool:
        return self.sample.is_training

    def document(self, figures: Mapping[str, object], conventions: dict[str, str]) -> dict[str, object]:
        return {
            "model": self.stored.version.ref,
            "data": "training" if self.is_training else "posted",
            "rows": self.sample.observations.selection.completeness.counts.stated(),
            **figures,
            "conventions": conventions,
            "unavailable": [{"figure": name, "reason": reason} for name, reason in self.sample.unavailable.items()],
            "reading": self.readings,
            "warnings": self.notices,
        }


def examine(services: Services, ref: str, request: Fields) -> Subject:
    stored = services.load(ref)
    readings: dict[str, Reading] = {}
    notices: list[Notice] = []
    where = row_filter(getattr(request, "where", None))
    if isinstance(request, TableRequest):
        with Sources(services, request, stored.model.recipe.na_values) as sources:
            frame = scoring_frame(sources.table("data"), stored.model, with_target=True, where=where)
        is_training = where == stored.model.recipe.where and frame_sha256(frame) == stored.document.data_sha256
        readings = sources.readings
        notices = sources.notices
    else:
        frame = _kept_frame(services, stored)
        frame = frame if where is None else narrowed(frame, where)
        is_training = True
    sample = Sample.of(stored.model, frame)
    if not (is_training or are_training_rows(sample)):
        sample = replace(sample, is_training=False)
        notices = [*notices, *separated(stored.model, sample.observations.design, sample.observations.selection.used)]
        notices += sample.observations.notices
    return Subject(stored, sample, readings, [*notices, *sample.observations.selection.completeness.notices()])


def _kept_frame(services: Services, stored: StoredModel) -> Frame:
    version = stored.version
    advice = "POST the rows as `data` instead."
    if version.data_key is None:
        detail = f"{version.ref} has no kept data: it was imported, too large, or had keep_data=false. {advice}"
        raise ConflictError("data_not_kept", detail)
    try:
        with services.store.files.open(version.data_key) as file:
            table = read_own_parquet(
                file,
                Context("data", ReadOptions(limits=ReadLimits(max_memory_bytes=services.settings.max_memory_bytes))),
            )
            return scoring_frame(table, stored.model, with_target=True, where=stored.model.recipe.where)
    except (OSError, InvalidInputError) as error:
        services.store.registry.resolve(version.ref)  # it may just have been deleted
        raise ConflictError("data_damaged", f"The kept data of {version.ref} cannot be read. {advice}") from error
