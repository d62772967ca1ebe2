"""Least squares with an L2 penalty."""

from betaline.engine.families import Family
from betaline.engine.fitting.linear import fit_linear, gaussian
from betaline.engine.fitting.options import CLUSTER, FOLDS, PENALTY, STANDARDIZE

FAMILY = Family(
    fit_linear,
    "number",
    gaussian,
    options=(PENALTY, STANDARDIZE, FOLDS, CLUSTER),
    roles=("weights", "offset"),
    defaults={"penalty": "cv"},
    likelihood=True,
    streams=True,
)
