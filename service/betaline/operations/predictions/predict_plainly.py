"""The commonest request, a few valid rows and no options, answered as `predict` would answer it but far sooner."""

from typing import Any

from betaline.engine.models.cautions import transformed_target
from betaline.engine.models.predict import PLAIN, USUAL_THRESHOLD
from betaline.engine.models.scoring import chosen_classes, probabilities_by_label
from betaline.operations.predictions.predict import conventions
from betaline.operations.services import StoredModel

_MOST_ROWS = 32


def predict_plainly(stored: StoredModel, fields: Any) -> dict[str, Any] | None:
    """None where the request needs anything more, be it an option, a warning about its rows, or an error."""
    model = stored.model
    rows = _records(fields["data"]) if type(fields) is dict and len(fields) == 1 and "data" in fields else None
    scores = stored.scorer.scores(rows) if stored.scorer and rows and model.encoding.inputs else None
    if scores is None:
        return None
    answer: dict[str, Any] = {"model": stored.version.ref}
    if model.classes is None:
        answer["predictions"] = model.predictor.means(scores).tolist()
    else:
        probabilities = probabilities_by_label(model, scores)
        chosen = chosen_classes(model, scores, probabilities, USUAL_THRESHOLD)
        answer["predictions"] = [model.classes.labels[position] for position in chosen.tolist()]
        if probabilities is not None:
            answer["probabilities"] = probabilities.T.tolist()
    return answer | conventions(model, PLAIN) | {"warnings": transformed_target(model)}


def _records(data: Any) -> list[dict[str, Any]] | None:
    if type(data) is list:
        return data if len(data) <= _MOST_ROWS and all(type(row) is dict for row in data) else None
    if type(data) is not dict or "data" in data or set(map(type, data.values())) != {list}:
        return None
    lengths = set(map(len, data.values()))
    if len(lengths) > 1 or max(lengths) > _MOST_ROWS:
        return None
    return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
