"""The figures beside a prediction that come from its group's own fit, such as its interval."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from betaline.engine.data.frame import Categorical, Frame
from betaline.engine.models.model import Model
from betaline.engine.models.reasons import Reasons
from betaline.engine.models.segments import frame_of_rows, rows_by_group
from betaline.engine.numerics.arrays import Bools, Ints
from betaline.errors import Notice
from betaline.runtime.progress import checkpoint

if TYPE_CHECKING:
    from betaline.engine.models.predict import Prediction, PredictionPlan

_FIGURES = ("values", "lower", "upper", "odds", "mode", "contributions", "count_probabilities", "points", "reasons")
_KEPT_PLANS = 256


class GroupFigures:
    """Each group's rows go through a plan for that group's model, and their figures are put back in order."""

    def __init__(self, model: Model, plan_of: Callable[[Model], "PredictionPlan"]) -> None:
        self._model = model
        self._plan = lru_cache(_KEPT_PLANS)(lambda group: plan_of(model.of_group(group)))

    def add_to(self, prediction: "Prediction", frame: Frame, forecast: Bools | None) -> None:
        """Rows that are a `forecast` from earlier predictions get no interval."""
        segments, lags = self._model.segments, self._model.encoding.lags
        assert segments is not None
        figures: dict[str, Any] = dict.fromkeys(_FIGURES)
        said = {notice.code for notice in prediction.notices}
        warned: dict[str, list[tuple[int, Notice]]] = {}
        parts = list(rows_by_group(segments.of(frame), np.flatnonzero(prediction.valid)))
        for group, rows in parts or [(int(segments.is_fitted.argmax()), np.arange(0))]:
            checkpoint()
            # With no valid row, any group's plan still says which figures there are.
            taken, places = (
                frame_of_rows(frame, rows, lags) if parts else (replace(frame, eligible=prediction.valid), rows)
            )
            own = self._plan(group).run(taken)
            for name in _FIGURES:
                figures[name] = _placed(figures[name], getattr(own, name), rows, places, frame.rows)
            for notice in own.notices if parts else ():
                if notice.code not in said:
                    warned.setdefault(notice.code, []).append((group, notice))
        vars(prediction).update(figures)
        if forecast is not None and prediction.lower is not None and prediction.upper is not None:
            prediction.lower[forecast] = prediction.upper[forecast] = np.nan
        for code, found in warned.items():
            group, notice = found[0]
            message = f"In {len(found)} group(s), the first being {segments.name(group)}: {notice.message}"
            prediction.notices.append(Notice(code, message))


def _placed(whole: Any, part: Any, rows: Ints, places: Ints, count: int) -> Any:
    """The `whole` of a figure, with the `places` of a group's `part` at its `rows`."""
    if part is None:
        return whole
    if isinstance(part, Categorical):
        return Categorical(_placed(whole and whole.codes, part.codes, rows, places, count), part.labels)
    if isinstance(part, Reasons):
        ranked = _placed(whole and whole.ranked, part.ranked, rows, places, count)
        return Reasons(part.inputs, ranked, _placed(whole and whole.amounts, part.amounts, rows, places, count))
    if whole is None:
        whole = np.full((*part.shape[:-1], count), np.nan if part.dtype.kind == "f" else -1)
    whole[..., rows] = part[..., places]
    return whole
