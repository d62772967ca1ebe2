"""Scores as they were served, set against outcomes. The sums of partitions add up, so any number of rows will do."""

from dataclasses import dataclass, field

import numpy as np

from betaline.engine.data.frame import Categorical
from betaline.engine.diagnostics.drift import PREDICTION, Baseline, Shift
from betaline.engine.diagnostics.drift_bands import LevelBands
from betaline.engine.diagnostics.ranking import Ranking, area_under
from betaline.engine.models.logarithms import LogarithmicTarget
from betaline.engine.models.model import Model
from betaline.engine.models.predict import USUAL_THRESHOLD
from betaline.engine.numerics.arrays import Floats, Ints, ratio


def scores_are_probabilities(model: Model) -> bool:
    """A score is the event's probability if so. Otherwise it is the mean or, of a classifier, the class's position."""
    return model.class_count == 2 and model.predictor.has_probabilities


@dataclass
class Performance:
    """The sums over some served rows. `ranked` has the scores, outcomes and any weights that the AUC needs."""

    n: int = 0
    with_outcome: int = 0
    pending: int = 0
    band_counts: Ints | None = None
    weight: float = 0.0
    actual: float = 0.0
    expected: float = 0.0
    squared_errors: float = 0.0
    hits: float = 0.0
    ranked: list[tuple[Floats, Floats, Floats | None]] = field(default_factory=list)

    def add_scores(self, model: Model, baseline: Baseline, scores: Floats) -> None:
        """Count the scores, (rows,), in the bands of the baseline's prediction."""
        bands = baseline.bands[-1]
        self.band_counts = bands.count(_as_classes(model, scores) if isinstance(bands, LevelBands) else scores)

    def add_outcomes(self, model: Model, scores: Floats, y: Floats, weights: Floats | None) -> None:
        """All are (rows,), and `y` is the target as a solver takes it."""
        self.with_outcome = len(y)
        each = np.ones(len(y)) if weights is None else weights
        self.weight = float(each.sum())
        if model.classes is not None and not scores_are_probabilities(model):
            self.hits = float(each @ (np.array(model.classes.order)[y.astype(np.intp)] == scores))
            return
        self.squared_errors = float(each @ np.square(y - scores))
        if model.classes is not None:
            self.ranked = [(scores, y if model.classes.shares else y.astype(np.float16), weights)]
        elif (target := LogarithmicTarget.of(model)) is not None:
            y, scores = target.undo(y), target.undo(scores, model.estimate.smearing or np.nan)
        self.actual, self.expected = float(each @ y), float(each @ scores)

    def absorb(self, other: "Performance") -> None:
        for name, value in vars(other).items():
            if value is not None:
                own = getattr(self, name)
                setattr(self, name, value if own is None else own + value)

    def shift(self, baseline: Baseline | None) -> Shift | None:
        """How far the predictions have moved from those of the baseline."""
        if baseline is None or not baseline.has_predictions or self.band_counts is None:
            return None
        return Shift(PREDICTION, baseline.bands[-1], baseline.counts[-1], self.band_counts)

    def figures(self, model: Model) -> dict[str, float]:
        """`actual` is Σ w y and `expected` Σ w μ, with any logarithm undone. `rmse` is on the model's own scale."""
        if model.classes is not None and not scores_are_probabilities(model):
            return {"accuracy": ratio(self.hits, self.weight)}
        actual, expected = (self.actual, self.expected) if self.with_outcome else (np.nan, np.nan)
        totals = {"actual": actual, "expected": expected, "ratio": ratio(actual, expected)}
        mean_square = ratio(self.squared_errors, self.weight)
        if model.classes is None:
            return totals | {"rmse": mean_square**0.5}
        return totals | {"auc": self._auc(), "brier": np.nan if model.classes.shares else mean_square}

    def _auc(self) -> float:
        """The weighted chance that an event is scored above a non-event, with a tie counting half."""
        if not self.with_outcome:
            return np.nan
        parts, self.ranked = self.ranked, []
        y = np.concatenate([own for _, own, _ in parts])
        is_weighted = any(weights is not None for _, _, weights in parts)
        weights = np.concatenate([np.ones(len(s)) if w is None else w for s, _, w in parts]) if is_weighted else None
        scores = np.concatenate([own for own, _, _ in parts])
        del parts
        if weights is None and y.dtype == np.float16:
            return _unweighted_auc(scores[y == 1], scores[y == 0])
        ranking = Ranking.of(scores)
        each = np.ones(len(y)) if weights is None else weights
        events, others = ranking.running(each * y), ranking.running(each * (1 - y))
        return ratio(area_under(events, others), events[-1] * others[-1])


def _unweighted_auc(events: Floats, others: Floats) -> float:
    """Mann and Whitney's statistic. Sorting values in place is several times as quick as ranking them."""
    events.sort()
    others.sort()
    below = sum(int(np.searchsorted(others, events, side).sum()) for side in ("left", "right"))
    return ratio(below / 2, len(events) * len(others))


def _as_classes(model: Model, scores: Floats) -> Categorical:
    assert model.classes is not None
    if scores_are_probabilities(model):
        scores = np.where(np.isnan(scores), np.nan, np.array(model.classes.order)[(scores >= USUAL_THRESHOLD) * 1])
    return Categorical(np.nan_to_num(scores, nan=-1).astype(np.intp), model.classes.labels)
