"""What drift needs of a version's training rows: their counts in bands, which an export carries in their place."""

from typing import Any

import numpy as np

from betaline.datasets.erased_counts import CountsBeforeErasure, bands_as_json
from betaline.datasets.kept import Kept
from betaline.datasets.rows import kept_frames
from betaline.engine.diagnostics.drift import Baseline, is_banded_by_level, measure_baseline
from betaline.engine.diagnostics.drift_bands import Bands, FewValues, Intervals, LevelBands
from betaline.engine.models.model import Model
from betaline.errors import invalid
from betaline.operations.services import Services, StoredModel
from betaline.schemas.documents import BandsDocument


def training_baseline(services: Services, stored: StoredModel) -> Baseline:
    """Raises a ConflictError if the version has neither kept rows nor the counts that came with an export."""
    if stored.version.data_key is None and stored.document.baseline is not None:
        return baseline_from(stored.document.baseline, stored.model)
    rows = kept_frames(services, Kept(stored, "Send the rows to compare with as `baseline`."))
    counts = CountsBeforeErasure.of(services, stored)
    return counts.baseline if counts else measure_baseline(stored.model, rows)


def baseline_document(baseline: Baseline) -> list[BandsDocument]:
    pairs = zip(baseline.bands, baseline.counts, strict=True)
    return [BandsDocument(**_fields_of(bands), counts=counts.tolist()) for bands, counts in pairs]


def _fields_of(bands: Bands) -> dict[str, Any]:
    return {"few_values": bands.values.tolist()} if isinstance(bands, FewValues) else bands_as_json(bands)


def _bands_of(document: BandsDocument) -> Bands:
    if document.breaks is not None:
        return Intervals(document.breaks, document.top)
    return FewValues(np.array(document.few_values)) if document.levels is None else LevelBands(tuple(document.levels))


def baseline_from(documents: list[BandsDocument], model: Model) -> Baseline:
    """Refuses counts that do not fit the model."""
    bands = [_bands_of(each) for each in documents]
    counts = [np.array(each.counts, dtype=np.int64) for each in documents]
    is_by_level = [isinstance(each, LevelBands) for each in bands]
    are_whole = all(len(own) == len(each.names) + 2 and own.any() for each, own in zip(bands, counts, strict=True))
    if is_by_level != is_banded_by_level(model) or not are_whole:
        detail = "`baseline` needs the bands of each input and of the prediction, with a count for each and two more."
        raise invalid("invalid_model", detail, field="baseline")
    return Baseline(bands, counts)
