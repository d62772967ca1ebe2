"""Least squares with a mix of the L1 and L2 penalties."""

from dataclasses import replace

from betaline.engine.families import ridge
from betaline.engine.fitting.options import CLUSTER, PENALTY_OPTIONS

FAMILY = replace(ridge.FAMILY, options=(*PENALTY_OPTIONS, CLUSTER), defaults={"penalty": "cv", "l1_ratio": 0.5})
