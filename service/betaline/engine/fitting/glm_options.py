"""The options that choose a generalised linear model's link and its dispersion."""

from dataclasses import replace

from betaline.engine.fitting.options import MULTICLASS, PENALTY, SELECT, WEIGHTS_KIND, covariance_of
from betaline.engine.glm.links import Link, links
from betaline.engine.options import Option, Options


def needs_one_model(options: Options) -> str | None:
    """What an option lacks where each class has a model of its own."""
    return None if options[MULTICLASS] is None else "two classes, and no `multiclass`"


def _needs_no_likelihood(options: Options) -> str | None:
    if options[SELECT] is not None:
        return "a fit without `select`, since a quasi-likelihood has no AIC or BIC"
    return needs_one_model(options)


DISPERSION = Option(
    "dispersion",
    "fixed",
    "`poisson` and `logistic`: `estimated` scales the variance by Pearson's estimate, as R's quasi families do. "
    "Default: `fixed`, unless a Poisson fit finds overdispersion.",
    choices=("fixed", "estimated"),
    needs=_needs_no_likelihood,
    follows_data=True,
)
ALWAYS_ESTIMATED = replace(DISPERSION, choices=("estimated",))
LINK = Option[str | None](
    "link",
    None,
    "The function of the mean that is linear in the terms. Default: `logit` for `logistic`, else `log`.",
    needs=needs_one_model,
    defines_model=True,
)


def _needs_a_plain_likelihood(options: Options) -> str | None:
    if options[PENALTY] != 0:
        return "a fit without a `penalty`, as it is a penalty itself"
    if options[SELECT] is not None:
        return "a fit without `select`, since AIC and BIC compare plain maxima of the likelihood"
    if covariance_of(options).is_robust:
        return "covariance=classical, since separated rows leave a sandwich no residuals to go on"
    if options[WEIGHTS_KIND] != "counts":
        return "weights_kind=counts, since sampling weights need a sandwich"
    if options[DISPERSION] != "fixed":
        return "dispersion=fixed, since a quasi-likelihood has no Jeffreys' prior"
    return None


FIRTH = Option(
    "firth",
    False,
    "`logistic`: add Jeffreys' penalty, which gives finite estimates under separation.",
    bool,
    needs=_needs_a_plain_likelihood,
)


def link_option(*names: str) -> Option[str | None]:
    """For a family that takes these links. It names its usual one among its `defaults`."""
    return replace(LINK, choices=names)


def link_of(options: Options) -> Link:
    """The link that the options name."""
    return links()[str(options[LINK])]
