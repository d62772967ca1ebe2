"""The averages of the training rows that predictions can ask for later."""

from dataclasses import replace

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.models.logarithms import LogarithmicTarget
from betaline.engine.models.model import Model
from betaline.engine.models.reasons import score_coefficients
from betaline.engine.numerics.arrays import Floats


def missing_average(model: Model, *, reasons: bool = False, mean: bool = False) -> str | None:
    """The name of an average that the model needs and lacks, for `reasons` or for the `mean` of a logarithmic target.

    No other figure needs the training rows. Imported coefficients and the earliest stored models have neither average.
    """
    if reasons and model.estimate.means is None:
        return "training means"
    if mean and model.estimate.smearing is None and LogarithmicTarget.of(model) is not None:
        return "smearing factor"
    return None


def with_averages(model: Model, source: Source) -> Model:
    """With the `means` that reasons need and the `smearing` of a logarithmic target, from its training rows.

    Each costs a sweep, unless the model has it already or has no use for it.
    """
    estimate = model.estimate
    if estimate.means is None and score_coefficients(model) is not None:
        estimate = replace(estimate, means=source.center + source.sweep(_column_sums) / source.total_weight)
    if estimate.smearing is None and (target := LogarithmicTarget.of(model)) is not None:
        smearing = target.smearing(model.predictor, source)
        estimate = replace(estimate, smearing=smearing if 0 < smearing < np.inf else None)
    return model if estimate is model.estimate else replace(model, estimate=estimate)


def _column_sums(block: Block) -> Floats:
    return np.asarray(block.x.project(block.weigh(np.ones((1, len(block.y)))))[0])
