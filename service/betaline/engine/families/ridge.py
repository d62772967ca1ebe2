"""Least squares with an L2 penalty."""

from betaline.engine.families import PENALTY_OPTIONS, Family
from betaline.engine.fitting.linear import fit_linear

FAMILY = Family(
    fit_linear,
    "number",
    PENALTY_OPTIONS - {"l1_ratio"} | {"weights", "offset"},
    {"penalty": "cv"},
    likelihood=True,
    streams=True,
)
