"""The result of a test."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

LEVEL = 0.003  # that a test must pass below to count as a finding


@dataclass(frozen=True)
class Test:
    """A test's result. `effect` is the size of the departure, on the test's own scale, so small ones can be ignored.

    An F test has a finite `df_denominator`. `p_value` takes the rows to be independent, and `inflation` is
    about how many times too large clusters or long tails make the statistic.
    """

    name: str
    statistic: float = np.nan
    p_value: float = np.nan
    df: int | None = None
    effect: float = np.nan
    df_denominator: float = np.inf
    inflation: float = 1.0

    @classmethod
    def chi_squared(cls, name: str, statistic: float, df: int, effect: float) -> "Test":
        return cls(name, float(statistic), float(scipy.special.chdtrc(df, statistic)), df, float(effect))

    @classmethod
    def f(cls, name: str, statistic: float, df: int, df_denominator: float, effect: float) -> "Test":
        p_value = float(scipy.special.fdtrc(df, df_denominator, statistic))
        return cls(name, statistic, p_value, df, effect, df_denominator)

    def discounted(self, dispersion: float) -> "Test":
        """With a p-value that allows for `inflation` and for an unmodelled `dispersion`, after Rao and Scott (1981)."""
        inflation = self.inflation * dispersion
        if self.df is None or inflation == 1:
            return self
        if self.df_denominator == np.inf:
            return replace(self, p_value=float(scipy.special.chdtrc(self.df, self.statistic / inflation)))
        p_value = scipy.special.fdtrc(self.df, self.df_denominator, self.statistic / inflation)
        return replace(self, p_value=float(p_value))
