"""What the registry keeps in place of the rows that a fit dropped, once they are erased: counts, and no cells."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betaline.datasets.access import DataAccess, StoredVersion
from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics.drift import Baseline, measure_baseline
from betaline.engine.diagnostics.drift_bands import Bands, FewValues, Intervals, LevelBands
from betaline.engine.models.model import Model
from betaline.engine.models.observations import Completeness, Selection, at_fitted_levels, select_rows
from betaline.store.registry import ROW_COUNTS


@dataclass(frozen=True)
class CountsBeforeErasure:
    completeness: Completeness
    baseline: Baseline

    @classmethod
    def of(cls, access: DataAccess, stored: StoredVersion) -> "CountsBeforeErasure | None":
        """None while the kept rows can show them. Ask after reading those, as they may be erased at any moment."""
        counts = access.store.registry.resolve(stored.version.ref).summary.get(ROW_COUNTS)
        if counts is None:
            return None
        fields = counts["completeness"]
        return cls(
            Completeness(**fields | {"missing": Counter(fields["missing"])}),
            Baseline(list(map(_bands_from, counts["bands"])), list(map(np.array, counts["counts"]))),
        )


def fitted_selection(model: Model, frame: Frame) -> Selection:
    return at_fitted_levels(model, frame, select_rows(model.recipe, frame, model.encoding.learnt))


def count_before_erasure(model: Model, rows: Dataset) -> dict[str, Any]:
    """As JSON. `rows` have all the columns of the fit."""
    needs = model.recipe.needs
    parts = (selection.completeness for selection in rows.map(needs, partial(fitted_selection, model)))
    completeness = sum(parts, next(parts))
    used = rows.changed(needs, lambda frame: replace(frame, eligible=fitted_selection(model, frame).used))
    baseline = measure_baseline(model, rows, showing=used)
    return {
        "completeness": vars(completeness),
        "bands": list(map(bands_as_json, baseline.bands)),
        "counts": [counts.tolist() for counts in baseline.counts],
    }


def bands_as_json(bands: Bands) -> dict[str, Any]:
    if isinstance(bands, Intervals):
        return {"breaks": list(bands.breaks), "top": bands.top}
    if isinstance(bands, FewValues):
        return {"values": bands.values.tolist()}
    assert isinstance(bands, LevelBands)
    return {"levels": list(bands.levels)}


def _bands_from(fields: dict[str, Any]) -> Bands:
    if "breaks" in fields:
        return Intervals(**fields)
    return FewValues(np.array(fields["values"])) if "values" in fields else LevelBands(tuple(fields["levels"]))
