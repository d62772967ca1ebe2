"""What a family is asked to fit, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import Label
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Source
from betaline.engine.fitting.options import FOLDS, SEED
from betaline.engine.formula.encoding import Encoding
from betaline.engine.numerics.arrays import Bools, Floats
from betaline.engine.options import Options
from betaline.engine.predictors import Predictor
from betaline.engine.solvers.tuning import PenaltyCurve, Splits
from betaline.errors import Notice


@dataclass(frozen=True)
class Training:
    """`classes` is 0 for a numeric target. Otherwise the target holds class positions; of two, 1 is the event."""

    source: Source
    encoding: Encoding
    classes: int
    options: Options
    labels: tuple[Label, ...] = ()  # of the classes, by position, for messages
    relearnt_splits: Splits | None = None  # where the design has learnt from the target, so each fold needs its own
    plan_folds: Callable[[Folds], Folds] = lambda folds: folds  # makes shuffled folds respect groups and time

    @property
    def in_memory(self) -> MemorySource:
        """The source, for a family that does not stream."""
        assert isinstance(self.source, MemorySource)
        return self.source

    @property
    def folds(self) -> Folds:
        return self.plan_folds(Folds(self.options[FOLDS], self.options[SEED], self.classes))


@dataclass(frozen=True)
class Estimate:
    """A predictor, and what is known of its error. `std_errors` have the shape of its coefficients.

    The linear predictor of a row x has variance ‖(x − center) × factor‖². The row is estimable where
    (x − center) × dependenciesᵀ vanishes. Under separation, its score has no finite estimate unless
    (x − center) × escapesᵀ vanishes. `deviations` are the design columns' sample deviations, and `means`
    their weighted means. `smearing` is Duan's factor, for a logarithmic target.
    """

    predictor: Predictor
    std_errors: Floats | None = None
    deviations: Floats | None = None
    means: Floats | None = None
    smearing: float | None = None
    target_deviation: float = 1.0
    center: Floats | None = None
    factor: Floats | None = None
    dependencies: Floats | None = None
    escapes: Floats | None = None
    statistics: Mapping[str, float] = field(default_factory=dict)
    converged: bool = True
    penalty: float = 0.0
    curve: PenaltyCurve | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def coefficients(self) -> Floats:
        return self.predictor.coefficients

    @property
    def unbounded(self) -> Bools:
        """In a fit with separation, the design columns that have no finite estimate."""
        if self.std_errors is None:
            return np.zeros(self.coefficients.shape[1], dtype=bool)
        return np.asarray((np.isnan(self.std_errors) & ~np.isnan(self.coefficients)).any(axis=0))

    @property
    def dispersion(self) -> float:
        """φ, as the fit estimated it or the distribution fixes it; NaN where it is not known."""
        glm = self.predictor.glm
        return 1.0 if glm is None else glm.distribution.dispersion(self.statistics)

    @property
    def degrees_of_freedom(self) -> float:
        """Of the t distribution behind tests and intervals; infinite where they use the normal."""
        if not self.predictor.loss.estimates_dispersion:
            return np.inf
        return self.statistics.get("df_inference", self.statistics.get("df_residual", np.nan))

    def warning(self, code: str, message: str) -> "Estimate":
        return replace(self, notices=(*self.notices, Notice(code, message)))

    def with_statistics(self, **statistics: float) -> "Estimate":
        return replace(self, statistics={**self.statistics, **statistics})
