"""One file a family. Each defines `FAMILY`, and is found by its name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Literal

from betaline.engine.arrays import Floats
from betaline.engine.design.matrix import Matrix
from betaline.engine.estimate import Estimate, Options, Problem

Response = Literal["number", "count", "binary", "classes", "number_or_classes"]

PENALTY_OPTIONS = frozenset({"penalty", "l1_ratio", "standardize", "folds"})
INFERENCE_OPTIONS = frozenset({"covariance", "hac_lags", "select"})


@dataclass(frozen=True)
class Family:
    """`accepts` names the options and column roles that apply, and `defaults` what differs from `Options`.

    `likelihood` says that an unpenalised fit maximises the likelihood of its link, so the classical tests hold.
    `streams` says that a fit only sweeps its rows, and so can take more of them than fit in memory.
    A family that is not linear in its columns gives `scores`, and the shapes of the `parameters` that those use.
    """

    fit: Callable[[Problem], Estimate]
    response: Response
    accepts: frozenset[str]
    defaults: Mapping[str, object] = field(default_factory=dict)
    likelihood: bool = False
    streams: bool = False
    scores: Callable[[Estimate, Matrix], Floats] | None = None
    parameter_shapes: Callable[[Options, int, int], Mapping[str, tuple[int, ...]]] | None = None


@cache
def family_named(name: str) -> Family:
    family: Family = import_module(f"{__name__}.{name}").FAMILY
    return family
