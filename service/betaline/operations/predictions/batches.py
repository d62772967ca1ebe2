"""Score the records of several requests in one run of their plan, which costs little more than a run for one."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from betaline.engine.numerics.products import MOST_SEPARATE_ROWS
from betaline.errors import BetalineError
from betaline.operations.predictions.plans import RequestPlan
from betaline.operations.predictions.scored import Scored

# The warnings whose rows a prediction marks, so that they can be traced to the requests that caused them.
_TRACEABLE = {"extrapolation", "invalid_rows"}
# Those that any rows get, in the same words.
_OF_THE_MODEL = {"transformed_target", "overdispersion"}


class Share(NamedTuple):
    """One request's `rows` of what was `scored`, and its answer in JSON."""

    scored: Scored
    rows: slice
    document: dict[str, Any]


def most_shared_rows(plan: RequestPlan) -> int:
    """Up to so many rows, a run is quick enough for the event loop, and gives each row the bits that it gets alone."""
    return min(plan.quick_rows, plan.short_rows, MOST_SEPARATE_ROWS)


def score_together(plan: RequestPlan, ref: str, requests: Sequence[list[Any]]) -> list[Share | None]:
    """A request gets None if its records may cause a warning or a refusal, whose wording needs them alone.

    Together the requests have at most `most_shared_rows`.
    """
    ends = list(accumulate(map(len, requests)))
    spans = list(map(slice, [0, *ends], ends))
    try:
        rows = plan.reader.read_whole([*chain.from_iterable(requests)])
        scored = None if rows is None else plan.score_plain(rows)
    except BetalineError:
        scored = None
    shared = [] if scored is None else [notice for notice in scored.notices if notice.code not in _TRACEABLE]
    if scored is None or any(notice.code not in _OF_THE_MODEL for notice in shared):
        return [None] * len(requests)
    marked = (scored.prediction.extrapolated | ~scored.prediction.valid).tolist()
    whole = scored.document(ref) | {"warnings": shared}
    figures = {output.key: _listed(whole[output.key]) for output in scored.outputs}
    return [
        None if any(marked[span]) else Share(scored, span, whole | {key: each[span] for key, each in figures.items()})
        for span in spans
    ]


def _listed(values: Any) -> Any:
    return values.tolist() if isinstance(values, np.ndarray) else values
