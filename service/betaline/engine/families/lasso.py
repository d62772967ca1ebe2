"""Least squares with an L1 penalty, which sets some coefficients to exactly 0."""

from dataclasses import replace

from betaline.engine.families import ridge

FAMILY = replace(ridge.FAMILY, defaults={"penalty": "cv", "l1_ratio": 1.0})
