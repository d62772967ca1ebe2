"""Hand the rows of an answered prediction to the recorder. This may run on the event loop, so it does little."""

from time import time_ns
from typing import Any

import numpy as np

from betaline.datasets.served.batches import Answered, as_json, sent_columns
from betaline.datasets.served.recorder import Recorder
from betaline.datasets.sources import names_a_dataset
from betaline.engine.data.frame import Categorical, level_positions
from betaline.engine.models.model import Model
from betaline.engine.models.predict import Prediction
from betaline.engine.numerics.arrays import Floats
from betaline.operations.predictions.plans import RequestPlan
from betaline.store.audit import request_id
from betaline.store.registry import Version
from betaline.tables.table import Table


def record_rows(
    recorder: Recorder,
    version: Version,
    plan: RequestPlan,
    prediction: Prediction,
    rows: slice,
    data: Any,
    table: Table | None,
) -> None:
    """`table` is None where `data` was plain JSON. Rows that were named, and not sent, are not recorded."""
    if table is not None and names_a_dataset(data):
        return
    model, recording = plan.model, version.recording
    assert recording is not None
    id_column = plan.request.id or recording.id_column
    try:
        content = as_json(data, model, is_plain=table is None) or sent_columns(
            table or plan.reader.table(data), model, id_column
        )
        scores, shown = _scores(model, prediction, is_undone=plan.options.back_transform is not None)
        about = version, model, plan.reader.options, id_column, time_ns() // 1000, request_id.get()
        recorder.add(
            Answered(*about, content, scores[rows].tobytes(), None if shown is None else shown[rows].tobytes())
        )
    except Exception as error:  # the caller still gets the prediction
        recorder.lose(recording, len(prediction.valid[rows]))
        recorder.report(error)


def _scores(model: Model, prediction: Prediction, *, is_undone: bool) -> tuple[Floats, Floats | None]:
    """Each row's score, with NaN where it has none, and the value that was given in its place, if one was."""
    values, classes = prediction.values, model.classes
    if not isinstance(values, Categorical):
        if is_undone:
            return np.where(prediction.valid, model.predictor.means(prediction.link), np.nan), values
        return values, None
    assert classes is not None
    if classes.positive is not None and prediction.probabilities is not None:
        return prediction.probabilities[classes.positive], None
    positions = values.recode(level_positions(classes.labels))
    return np.where(positions < 0, np.nan, positions), None
