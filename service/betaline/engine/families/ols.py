"""Ordinary and weighted least squares."""

from betaline.engine.families import INFERENCE_OPTIONS, Family
from betaline.engine.fitting.linear import fit_least_squares

FAMILY = Family(fit_least_squares, "number", INFERENCE_OPTIONS | {"weights", "offset"}, likelihood=True, streams=True)
