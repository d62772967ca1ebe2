"""Evaluate a model on more rows than memory holds, a partition at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics.evaluation import Evaluation, Evaluator, Summary, groups_of, summarize
from betaline.engine.diagnostics.lift import Grouping, Groups
from betaline.engine.diagnostics.predictions import fitted_predictions
from betaline.engine.diagnostics.sample import Sample, observed, usable_rows
from betaline.engine.diagnostics.training_rows import match_the_fit
from betaline.engine.models.cautions import separated
from betaline.engine.models.model import Model
from betaline.engine.models.observations import Completeness
from betaline.errors import Notice


@dataclass(frozen=True)
class EvaluatedRows:
    """What is kept of a partition. One with no usable row has no `summary`. `cautions` only concern new rows."""

    completeness: Completeness
    notices: Sequence[Notice]
    summary: Summary | None = None
    groups: Groups | None = None
    deviance: float = 0.0
    cautions: Sequence[Notice] = ()


@dataclass(frozen=True)
class StreamedEvaluation:
    evaluation: Evaluation
    groups: Groups | None
    completeness: Completeness
    is_training: bool
    notices: list[Notice]


@np.errstate(all="ignore")
def evaluate_rows(model: Model, frame: Frame, threshold: float, by: Grouping | None) -> EvaluatedRows:
    selection = usable_rows(model, frame)
    if not selection.completeness.used:
        return EvaluatedRows(selection.completeness, frame.notices)
    sample = Sample(model, observed(model, frame, selection))
    predictions = fitted_predictions(sample)
    could_be_training = model.rows is not None and sample.count <= model.rows.used
    return EvaluatedRows(
        selection.completeness,
        frame.notices,
        summarize(model, predictions, threshold),
        groups_of(model, predictions, by) if by else None,
        float(sample.deviances.sum()) if could_be_training else np.nan,
        [*separated(model, sample.observations.design, selection.used), *sample.observations.notices],
    )


@np.errstate(all="ignore")
def evaluate_streamed(model: Model, parts: Iterable[EvaluatedRows], most_rows: int) -> StreamedEvaluation:
    """From `evaluate_rows` of each partition, which hold at most so many rows together."""
    evaluator = Evaluator(model, most_rows)
    accounts: list[Completeness] = []
    groups = None
    deviance = 0.0
    notices: list[Notice] = []
    cautions: list[Notice] = []
    for part in parts:
        accounts.append(part.completeness)
        deviance += part.deviance
        notices += part.notices
        cautions += part.cautions
        if part.summary is not None:
            evaluator.add(part.summary)
        if part.groups is not None:
            groups = part.groups if groups is None else groups + part.groups
    completeness = sum(accounts[1:], accounts[0])
    completeness.check()
    is_training = match_the_fit(model, completeness.used, deviance)
    if not is_training:
        notices += cautions
    return StreamedEvaluation(
        evaluator.finish(), groups, completeness, is_training, [*notices, *completeness.notices()]
    )
