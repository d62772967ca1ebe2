"""Ordinary and weighted least squares, as R's `lm`."""

from betaline.engine.families import Family
from betaline.engine.fitting.linear import fit_least_squares, gaussian
from betaline.engine.fitting.options import INFERENCE_OPTIONS

FAMILY = Family(
    fit_least_squares,
    "number",
    gaussian,
    INFERENCE_OPTIONS,
    ("weights", "offset"),
    likelihood=True,
    streams=True,
    batches=True,
    absorbs=True,
)
