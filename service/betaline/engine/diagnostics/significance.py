"""The result of a test."""

from dataclasses import dataclass

import numpy as np
import scipy

LEVEL = 0.003  # that a test must pass below to count as a finding


@dataclass(frozen=True)
class Test:
    """`effect` is the size of the departure, on a scale of the test's own, so that trifles can be let pass."""

    name: str
    statistic: float = np.nan
    p_value: float = np.nan
    df: int | None = None
    effect: float = np.nan

    @classmethod
    def chi_squared(cls, name: str, statistic: float, df: int, effect: float) -> "Test":
        return cls(name, float(statistic), float(scipy.special.chdtrc(df, statistic)), df, float(effect))
