"""Take the predictions of a logarithmic target back to the units of its column."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from betaline.engine.data.source import Block, Source
from betaline.engine.formula.transforms import NumberTransform
from betaline.engine.glm.distributions import Interval
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Floats
from betaline.engine.predictors import Predictor


@dataclass(frozen=True)
class LogarithmicTarget:
    """A target v whose column is y = a + b × exp(`rate` × v), as in log(y), log1p(y), log10(y) and log(y / 1000)."""

    transform: NumberTransform
    rate: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, model: Model) -> "LogarithmicTarget | None":
        """None for any other target. An inverse has that form if equal steps in v give steps in y of one ratio."""
        if model.classes is not None or model.prediction_scale is None:
            return None
        transform = model.encoding.target
        if not isinstance(transform, NumberTransform) or (column := transform.invert(np.arange(5.0))) is None:
            return None
        rates = np.diff(np.log(np.abs(np.diff(column))))
        rate = float(rates[-1])
        return cls(transform, rate) if abs(rate) > 1e-4 and np.allclose(rates, rate, rtol=1e-6, atol=0) else None

    def undo(self, values: Floats, smearing: Floats | float = 1.0) -> Floats:
        """a + b × `smearing` × exp(rate × v): the median of y at a smearing of 1, and its mean at Duan's factor."""
        column = self.transform.invert(values + np.log(smearing) / self.rate)
        assert column is not None
        return column

    def undo_interval(self, interval: Interval, smearing: Floats | float = 1.0) -> Interval:
        """The ends stay in order where y falls as v rises."""
        first, second = (self.undo(end, smearing) for end in interval)
        return np.minimum(first, second), np.maximum(first, second)

    def smearing(self, predictor: Predictor, source: Source) -> float:
        """Duan's (1983) factor Σ w exp(rate × e) / Σ w, for the residuals e of these rows."""
        return source.sweep(partial(_smeared_residuals, predictor, self.rate)) / source.total_weight


def _smeared_residuals(predictor: Predictor, rate: float, block: Block) -> float:
    scores = predictor.scores(block.builder, block.rows)
    residuals = block.y - predictor.means(scores if block.offset is None else scores + block.offset)
    return float(block.weigh(np.exp(rate * residuals)).sum())
