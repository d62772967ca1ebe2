"""What a family is asked to fit, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from betaline.engine.arrays import Bools, Floats
from betaline.engine.design.encoding import Encoding
from betaline.engine.folds import Folds
from betaline.engine.solvers.held import HeldSource
from betaline.engine.solvers.sandwich import Covariance
from betaline.engine.solvers.source import Source
from betaline.engine.solvers.tuning import PenaltyCurve
from betaline.errors import Notice

Link = Literal["identity", "log", "logit", "softmax", "ovr", "vote"]


@dataclass(frozen=True)
class Options:
    penalty: float | Literal["cv"] = 0.0
    l1_ratio: float = 0.0
    standardize: bool = True
    folds: int = 5
    seed: int = 0
    covariance: Covariance = "classical"
    hac_lags: int | None = None
    confidence: float = 0.95
    components: int | None = None
    hidden_units: int = 32
    huber_threshold: float = 1.345
    multiclass: Literal["ovr"] | None = None
    select: Literal["aic", "bic"] | None = None


@dataclass(frozen=True)
class Problem:
    """`classes` is 0 for a numeric target. Otherwise the target holds class positions; of two, 1 is the event."""

    source: Source
    encoding: Encoding
    classes: int
    options: Options

    @property
    def held(self) -> HeldSource:
        """The source, for a family that does not stream."""
        assert isinstance(self.source, HeldSource)
        return self.source

    @property
    def folds(self) -> Folds:
        return Folds(self.options.folds, self.options.seed, self.classes, in_time=self.encoding.history > 0)


@dataclass(frozen=True)
class Estimate:
    """Coefficients have shape (outputs, design columns), in the data's units; NaN marks a dependent column.

    The linear predictor of a row x has variance ‖(x − center) × factor‖². The row is estimable where
    (x − center) × dependenciesᵀ vanishes. `remainders` extend the coefficients' precision in ill-conditioned fits.
    Under separation, a row's score has no finite estimate unless (x − center) × escapesᵀ vanishes.
    """

    link: Link
    coefficients: Floats
    std_errors: Floats | None = None
    deviations: Floats | None = None
    target_deviation: float = 1.0
    center: Floats | None = None
    factor: Floats | None = None
    dependencies: Floats | None = None
    escapes: Floats | None = None
    remainders: Floats | None = None
    parameters: Mapping[str, Floats] = field(default_factory=dict)
    statistics: Mapping[str, float] = field(default_factory=dict)
    converged: bool = True
    penalty: float = 0.0
    curve: PenaltyCurve | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def effective(self) -> Floats:
        """The coefficients that predict: a dependent column contributes nothing."""
        return np.where(np.isnan(self.coefficients), 0, self.coefficients)

    @property
    def unbounded(self) -> Bools:
        """In a fit with separation, the design columns that have no finite estimate."""
        if self.std_errors is None:
            return np.zeros(self.coefficients.shape[1], dtype=bool)
        return np.asarray((np.isnan(self.std_errors) & ~np.isnan(self.coefficients)).any(axis=0))

    @property
    def degrees_of_freedom(self) -> float:
        """Of the t distribution behind tests and intervals; infinite where they use the normal."""
        return self.statistics.get("df_residual", np.nan) if self.link == "identity" else np.inf
