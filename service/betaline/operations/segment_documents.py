"""Between the fits of a model's groups and their place in its document."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from betaline.engine.fitting.batched import Batch
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.formula.encoding import Encoding
from betaline.engine.models.segments import Segments
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.errors import Notice, invalid
from betaline.schemas.documents import EstimateDocument, ModelDocument


def segments_fields(segments: Segments, estimate_fields: Callable[[Estimate], dict[str, Any]]) -> dict[str, Any]:
    return {
        "levels": segments.keys,
        "rows": segments.rows,
        "batch": segments.batch and vars(segments.batch),
        "singles": [
            {"group": group, "estimate": estimate_fields(estimate), "warnings": list(map(asdict, estimate.notices))}
            for group, estimate in segments.singles.items()
        ],
        "failures": [{"group": group, **asdict(failure)} for group, failure in segments.failures.items()],
    }


def segments_from(
    document: ModelDocument, encoding: Encoding, estimate_from: Callable[[EstimateDocument], Estimate]
) -> Segments | None:
    """`check_consistency` has yet to see whether the parts agree."""
    stored = document.groups
    if (stored is None) != (not document.by) or not encoding.input_named.keys() >= set(document.by):
        raise invalid("invalid_model", "The model does not hold together: `by`, `groups` and `inputs` disagree.")
    if stored is None:
        return None
    singles = {
        each.group: replace(
            estimate_from(each.estimate), notices=tuple(Notice(notice.code, notice.message) for notice in each.warnings)
        )
        for each in stored.singles
    }
    batch: dict[str, Any] = {} if stored.batch is None else dict(stored.batch, groups=_whole(stored.batch.groups))
    return Segments(
        tuple(encoding.input_named[name] for name in document.by),
        _whole(stored.levels),
        _whole(stored.rows),
        Batch(**batch) if batch else None,
        singles,
        {each.group: Notice(each.code, each.message) for each in stored.failures},
    )


def _whole(numbers: Floats) -> Ints:
    return np.nan_to_num(numbers, nan=-1).clip(-1, 2**53).astype(np.int64)
