"""What a family is asked to fit, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import Label
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Source
from betaline.engine.fitting.absorbed import AbsorbedEffects
from betaline.engine.fitting.options import FOLDS, SEED
from betaline.engine.formula.encoding import Encoding
from betaline.engine.glm.covariances import Absorbed
from betaline.engine.numerics.arrays import Bools, Floats, Ints, SparseRows
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.numerics.products import times_each_row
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
    effects: float = field(default=0, kw_only=True)  # degrees of freedom that groups' effects use beside the columns
    absorbed: Absorbed | None = field(default=None, kw_only=True)
    start: Floats | None = field(default=None, kw_only=True)  # coefficients that are known to be near the answer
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
    (x − center) × separating_directionsᵀ vanishes. `deviations` are the design columns' sample deviations, and `means`
    their weighted means. `smearing` is Duan's factor, for a logarithmic target.

    A sandwich knows nothing of the variance of a row of leverage 1. Each such row moves the coefficients along one of
    the `lone_directions` (such rows, width), and what changes along those has no error.

    A column whose values were learnt from the target has no error either. `score_tests` (3, width) holds its χ², its
    degrees of freedom and its p-value, and NaN in other columns.

    With credibility, a row's levels each add their row of `level_factor` (levels, at least the factor's columns) to
    (x − center) × factor, and their `level_variances` (levels,) to the variance. Each group's levels are followed by
    one for those that training never saw. `test_freedom` (width,) has each coefficient's own degrees of freedom.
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
    separating_directions: Floats | None = None
    lone_directions: Floats | None = None
    score_tests: Floats | None = None
    level_factor: Floats | None = None
    level_variances: Floats | None = None
    test_freedom: Floats | None = None
    statistics: Mapping[str, float] = field(default_factory=dict)
    converged: bool = True
    penalty: float = 0.0
    curve: PenaltyCurve | None = None
    notices: tuple[Notice, ...] = ()
    absorbed: AbsorbedEffects | None = None

    @property
    def coefficients(self) -> Floats:
        """Of shape (outputs, width), with NaN for a column that depends on others."""
        return self.predictor.coefficients

    @property
    def unbounded(self) -> Bools:
        """In a fit with separation, the design columns that have no finite estimate."""
        if self.std_errors is None:
            return np.zeros(self.coefficients.shape[1], dtype=bool)
        return np.asarray((np.isnan(self.std_errors) & ~np.isnan(self.coefficients)).any(axis=0))

    @property
    def taught(self) -> Bools:
        """The design columns that have a score test in place of an error."""
        if self.score_tests is None:
            return np.zeros(self.coefficients.shape[1], dtype=bool)
        return np.asarray(np.isfinite(self.score_tests[1]))

    def errors_of(self, combinations: Matrix) -> Floats:
        """√(xᵀ C x) for each row x of shifted columns, and the covariance C: shape (rows,). It needs the `factor`."""
        errors: Floats = np.sqrt(np.square(self._along_factor(combinations)).sum(axis=1))
        if self.lone_directions is None:
            return errors
        rests = np.square(combinations.times(self.lone_directions)).sum(axis=0) * self.dispersion > 1e-12 * errors**2
        return np.where(rests, np.nan, errors)

    def _along_factor(self, x: Matrix) -> Floats:
        assert self.factor is not None
        return x.times(self.factor.T).T if x.sparse else times_each_row(self.factor.T, x.dense)

    def errors_with_levels(self, combinations: Matrix, levels: SparseRows) -> Floats:
        """As `errors_of`, for rows that also hold these multiples (rows, levels) of the levels' effects."""
        assert self.factor is not None and self.level_factor is not None and self.level_variances is not None
        along = levels @ self.level_factor
        along[:, : self.factor.shape[1]] += self._along_factor(combinations)
        return np.asarray(np.sqrt(np.square(along).sum(axis=1) + levels.power(2) @ self.level_variances))

    @property
    def dispersion(self) -> float:
        """φ, as the fit estimated it or the distribution fixes it; NaN where it is not known."""
        glm = self.predictor.glm
        return 1.0 if glm is None else glm.distribution.dispersion(self.statistics)

    @property
    def effects(self) -> float:
        """The degrees of freedom that the effects of groups have used."""
        return self.statistics.get("df_effects", 0)

    @property
    def is_widened(self) -> bool:
        """Whether the fit found overdispersion, and allowed for it unasked."""
        return self.predictor.glm is not None and self.predictor.glm.distribution.is_widened

    @property
    def degrees_of_freedom(self) -> float:
        """Of the t distribution behind the coefficients' tests and intervals; infinite where they use the normal."""
        return np.inf if self.statistics.get("normal_tests") else self.interval_freedom

    def freedom_of(self, columns: Ints) -> float:
        """The same, for a test of these design columns. Where each has its own, the fewest hold."""
        if self.test_freedom is None or not len(columns):
            return self.degrees_of_freedom
        return float(self.test_freedom[columns].min())

    @property
    def interval_freedom(self) -> float:
        """The same, for the intervals of predictions."""
        if not self.predictor.loss.estimates_dispersion:
            return np.inf
        return self.statistics.get("df_inference", self.statistics.get("df_residual", np.nan))

    def warning(self, code: str, message: str) -> "Estimate":
        return replace(self, notices=(*self.notices, Notice(code, message)))

    def with_statistics(self, **statistics: float) -> "Estimate":
        return replace(self, statistics={**self.statistics, **statistics})
