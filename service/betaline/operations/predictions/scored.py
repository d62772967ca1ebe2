"""A prediction's figures and warnings, in each form that an answer takes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betaline.engine.data.frame import Categorical
from betaline.engine.models.model import Model
from betaline.engine.models.predict import USUAL_THRESHOLD, Prediction, PredictionOptions
from betaline.errors import Notice
from betaline.operations.answers import Answer, Outline
from betaline.operations.predictions.outputs import Contributions, Grid, Output, RankedReasons, Vector
from betaline.tables.context import Reading
from betaline.tables.writing import ResultTable


@dataclass
class Scored:
    """`earlier` are the warnings about the model and about how the rows were read."""

    prediction: Prediction
    outputs: list[Output]
    conventions: Mapping[str, Any]
    earlier: Sequence[Notice] = ()
    readings: Mapping[str, Reading] | None = None

    @property
    def notices(self) -> list[Notice]:
        return [*self.earlier, *self.prediction.invalid.notices(), *self.prediction.notices]

    def document(self, ref: str) -> dict[str, Any]:
        """The answer in JSON, from the model that is called `ref`."""
        document = {"model": ref}
        for output in self.outputs:
            document[output.key] = output.json(self.prediction.valid)
        return self._closed(document)

    def answer(self, ref: str) -> Answer:
        def outline() -> Outline:
            layout = {output.key: output.layout() for output in self._with_distinct_columns()}
            return Outline(self._closed({"model": ref}), layout, null_with="prediction")

        event = self.conventions.get("positive_class")
        return Answer(lambda: self.document(ref), self.table, self.notices, ref, positive_class=event, outline=outline)

    def _closed(self, document: dict[str, Any]) -> dict[str, Any]:
        document |= self.conventions
        if self.readings:
            document["reading"] = self.readings
        document["warnings"] = self.notices
        return document

    def table(self) -> ResultTable:
        outputs = self._with_distinct_columns()
        return ResultTable({name: values for output in outputs for name, values in output.columns().items()})

    def _with_distinct_columns(self) -> list[Output]:
        """An identifier that is named like one of the figures becomes `id`."""
        first, *rest = self.outputs
        if isinstance(first, Vector) and any(first.column in output.columns() for output in rest):
            first = replace(first, column="id")
        return [first, *rest]


def outputs_of(model: Model, prediction: Prediction, options: PredictionOptions) -> Iterator[Output]:
    labels = model.classes.labels if model.classes else ()
    yield Vector("predictions", "prediction", prediction.values)
    if prediction.probabilities is not None:
        yield Grid("probabilities", "probability", labels, prediction.probabilities)
    by_class = model.row_classes if options.include and model.outputs > 1 else None
    if "link" in options.include:
        yield (
            Grid("link", "link", by_class, prediction.link) if by_class else Vector("link", "link", prediction.link[0])
        )
    if (odds := prediction.odds) is not None:
        yield Grid("odds", "odds", labels, odds) if odds.ndim > 1 else Vector("odds", "odds", odds)
    if prediction.mode is not None:
        yield Vector("mode", "mode", prediction.mode)
    if prediction.contributions is not None:
        yield Contributions(model.contribution_names, by_class, prediction.contributions)
    if options.counts is not None and prediction.count_probabilities is not None:
        yield Grid("count_probabilities", "count_probability", options.counts, prediction.count_probabilities)
    if prediction.lower is not None and prediction.upper is not None:
        yield Vector("lower", "lower", prediction.lower)
        yield Vector("upper", "upper", prediction.upper)
    if "extrapolation" in options.include:
        codes = np.where(prediction.valid, prediction.extrapolated, -1)
        yield Vector("extrapolation", "extrapolation", Categorical(codes, [False, True]))
    if prediction.points is not None:
        yield Vector("points", "points", prediction.points)
    if prediction.reasons is not None:
        yield RankedReasons(prediction.reasons)


def conventions(model: Model, options: PredictionOptions) -> dict[str, Any]:
    echoed: dict[str, Any] = {}
    if model.classes is not None:
        echoed["classes"] = model.classes.labels
        if model.class_count == 2:
            echoed["positive_class"] = model.positive_class
        if model.class_count == 2 and model.predictor.has_probabilities:
            echoed["threshold"] = USUAL_THRESHOLD if options.threshold is None else options.threshold
        if (adverse := options.adverse_label(model)) is not None:
            echoed["adverse"] = adverse
    elif options.back_transform:
        echoed["back_transform"] = options.back_transform
        if options.back_transform == "mean":
            echoed["smearing"] = None if model.segments else model.estimate.smearing  # each group has its own
    elif model.prediction_scale is not None:
        echoed["prediction_scale"] = model.prediction_scale
    if options.interval:
        echoed |= {"interval": options.interval, "confidence": options.confidence}
    if options.counts is not None:
        echoed["counts"] = options.counts
    return echoed
