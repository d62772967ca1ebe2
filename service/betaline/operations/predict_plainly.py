"""The commonest request, a few valid rows and no options, answered as `predict` would answer it but far sooner."""

from typing import Any

import numpy as np

from betaline.engine.links import class_scores, expected, probabilities
from betaline.operations.services import StoredModel

_MOST_ROWS = 32


def predict_plainly(stored: StoredModel, fields: Any) -> dict[str, Any] | None:
    """None where the request needs anything more, be it an option, a warning or an error."""
    scorer, model = stored.scorer, stored.model
    rows = _records(fields["data"]) if type(fields) is dict and len(fields) == 1 and "data" in fields else None
    scores = scorer.linear_predictors(rows) if scorer and rows and model.encoding.inputs else None
    classes, link = model.classes, model.estimate.link
    largest = 700 if link == "log" else 1e300
    if scores is None or not all(abs(value) < largest for row in scores for value in row):
        return None
    if classes is None:
        predictions = scores[0] if link == "identity" else expected(link, np.array(scores[0]))
        return {"model": stored.version.ref, "predictions": predictions, "warnings": []}
    eta, labels, event = np.array(scores), classes.labels, classes.positive
    shares = probabilities(link, eta, len(labels)).T.tolist()
    shares = [row[::-1] for row in shares] if event == 0 else shares
    if event is None:
        chosen = [labels[at] for at in class_scores(link, eta, len(labels)).argmax(axis=0).tolist()]
        conventions = {}
    else:
        chosen = [labels[event if row[event] >= 0.5 else 1 - event] for row in shares]
        conventions = {"positive_class": labels[event], "threshold": 0.5}
    return {
        "model": stored.version.ref,
        "predictions": chosen,
        "probabilities": shares,
        "classes": labels,
        **conventions,
        "warnings": [],
    }


def _records(data: Any) -> list[dict[str, Any]] | None:
    if type(data) is list:
        return data if len(data) <= _MOST_ROWS and all(type(row) is dict for row in data) else None
    if type(data) is not dict or "data" in data or set(map(type, data.values())) != {list}:
        return None
    lengths = set(map(len, data.values()))
    if len(lengths) > 1 or max(lengths) > _MOST_ROWS:
        return None
    return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
