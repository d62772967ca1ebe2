"""Least squares with a mix of the L1 and L2 penalties."""

from dataclasses import replace

from betaline.engine.families import ridge

FAMILY = replace(ridge.FAMILY, accepts=ridge.FAMILY.accepts | {"l1_ratio"}, defaults={"penalty": "cv", "l1_ratio": 0.5})
