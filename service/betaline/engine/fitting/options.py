"""The options that several families share."""

from dataclasses import replace
from math import inf
from typing import Any, Literal

from betaline.engine.glm.covariances import Covariance, covariances
from betaline.engine.glm.covariances.cluster import CLUSTER as _CLUSTER
from betaline.engine.glm.covariances.cluster import Clustered
from betaline.engine.options import Option, Options
from betaline.errors import invalid, quoted


def _needs_no_penalty(options: Options) -> str | None:
    return "a fit without a penalty" if options[PENALTY] != 0 else None


def _needs_a_penalty(options: Options) -> str | None:
    return "a `penalty`" if options[PENALTY] == 0 and PENALTY.name not in options.given else None


PENALTY = Option[float | Literal["cv"]](
    "penalty",
    0.0,
    "The weight of the penalty beside the mean loss, or `cv` to choose it by cross-validation.",
    float,
    {"ge": 0, "le": 1e15},
    choices=("cv",),
)
L1_RATIO = Option("l1_ratio", 0.0, "The L1 share of the penalty.", float, {"ge": 0, "le": 1}, needs=_needs_a_penalty)
STANDARDIZE = Option("standardize", True, "Penalise the coefficients of columns scaled to unit deviation.", bool)
FOLDS = Option("folds", 5, "For `penalty=cv`.", int, {"ge": 2, "le": 100})
SEED = Option("seed", 0, "For the folds of cross-validation, and a random start.", int, {"ge": 0, "lt": 2**63})
CONFIDENCE = Option("confidence", 0.95, "The level of intervals.", float, {"gt": 0, "lt": 1})
COVARIANCE = Option(
    "covariance",
    "classical",
    "`hc0` to `hc3` are White's errors, `hac` Newey-West's, and `cluster` allows dependence within groups. Default: "
    "`hc0` under sampling weights, and otherwise `classical`.",
    choices=tuple(covariances()),
    needs=lambda options: _needs_no_penalty(options) or covariance_of(options).lack,
    follows_data=True,
)
WEIGHTS_KIND = Option(
    "weights_kind",
    "counts",
    "`counts` are repeated rows, trials or precisions, as in R. Of `sampling` weights, only the proportions matter. "
    "Default: `sampling` for fractional or class weights on labels or whole counts, and otherwise `counts`.",
    choices=("counts", "sampling"),
    follows_data=True,
)
SELECT = Option[str | None](
    "select", None, "Stepwise selection of terms, in both directions.", choices=("aic", "bic"), needs=_needs_no_penalty
)
MULTICLASS = Option[str | None]("multiclass", None, "`logistic`: one model for each class.", choices=("ovr",))
BOUNDS = Option[dict[str, list[float | None]] | None](
    "bounds",
    None,
    'The range of a coefficient, by its term, as in `{"age": [0, null]}`. Null is no bound.',
    dict[str, list[float | None]],
)


def bounds_of(options: Options) -> dict[str, tuple[float, float]]:
    """The lowest and the highest value of each term that has bounds. Refuses what is no range."""
    ranges = {}
    for name, pair in (options[BOUNDS] or {}).items():
        if len(pair) != 2:
            detail = f"The bounds of {quoted(name)} must be [low, high], with null for no bound."
            raise invalid("invalid_request", detail, field=BOUNDS.name)
        low, high = ranges[name] = (-inf if pair[0] is None else pair[0], inf if pair[1] is None else pair[1])
        if not low <= high:
            detail = f"The low bound of {quoted(name)}, {low:g}, is above its high bound, {high:g}."
            raise invalid("invalid_request", detail, field=BOUNDS.name)
    return ranges


def covariance_of(options: Options) -> Covariance:
    """The covariance that the options name."""
    return covariances()[options[COVARIANCE]](options)


def _only_with(covariance: str, option: Option[Any]) -> Option[Any]:
    return replace(
        option, needs=lambda options: f"covariance={covariance}" if options[COVARIANCE] != covariance else None
    )


def _needs_a_use_for_clusters(options: Options) -> str | None:
    if options[COVARIANCE] != Clustered.name and options[PENALTY] == 0:
        return "covariance=cluster, or a `penalty`"
    return Clustered(options).lack and "to name one column, or two different ones"


CLUSTER = replace(_CLUSTER, needs=_needs_a_use_for_clusters)
OF_EVERY_FAMILY = (SEED, CONFIDENCE)
PENALTY_OPTIONS = (PENALTY, L1_RATIO, STANDARDIZE, FOLDS)
COVARIANCE_OPTIONS = (
    COVARIANCE,
    *(
        CLUSTER if option is _CLUSTER else _only_with(name, option)
        for name, covariance in covariances().items()
        for option in covariance.own_options
    ),
)
INFERENCE_OPTIONS = (*COVARIANCE_OPTIONS, SELECT)
