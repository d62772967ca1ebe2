"""One file a family. Each defines `FAMILY`, and is found by the file's name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from betaline.caching import cached_property
from betaline.engine.discovery import modules_of
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.options import BOUNDS, OF_EVERY_FAMILY, PENALTY, WEIGHTS_KIND
from betaline.engine.glm.distributions import Glm
from betaline.engine.options import Option, Options, inapplicable
from betaline.engine.predictors import Predictor, StoredPredictor
from betaline.engine.predictors.classifiers import CLASSIFIERS
from betaline.engine.predictors.linear import linear_predictor
from betaline.errors import invalid, listing, quoted

Target = Literal["number", "classes", "classes_or_shares", "number_or_classes"]


@dataclass(frozen=True)
class Family:
    """A way to fit, and all that the rest of the engine needs to know of it.

    `glm` gives the distribution and link of its models that have one mean. `roles` names the columns that it takes
    beside the formula's, and `positive_class` if it takes that. `defaults` overrides the options' own; a default for
    an option that is not among its `options` is fixed.

    `likelihood` says that an unpenalised fit maximises the likelihood, so the classical tests hold, and it takes
    `bounds`. One that `streams` only sweeps its rows, and so can take more of them than fit in memory. One that
    `shrinks` does so without a penalty.

    One that `explains_stopping` has a warning of its own for a search that did not converge. One that
    `resists_outliers` was chosen for that, so no finding advises leaving it for least squares. One that predicts
    a quantile of the target, and not its mean, says which by `fitted_quantile`.

    A family whose scores are not linear in the columns gives `restore`, which reads its predictor from storage. One
    that keeps the design and forms no Hessian gives `cells_per_row`, for what else a block's row takes in memory.
    """

    fit: Callable[[Training], Estimate]
    target: Target
    glm: Callable[[Options], Glm]
    options: tuple[Option[Any], ...] = ()
    roles: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    likelihood: bool = False
    streams: bool = False
    absorbs: bool = False  # whether it fits the effects after a formula's bar
    batches: bool = False  # whether a plain fit is `fit_batch`'s, so that many small groups can be fitted at once
    shrinks: bool = False
    explains_stopping: bool = False
    resists_outliers: bool = False
    fitted_quantile: Callable[[Options], float] | None = None
    restore: Callable[[StoredPredictor, Options], Predictor] | None = None
    cells_per_row: Callable[[Options], int] | None = None
    name: str = ""

    @cached_property
    def option_named(self) -> dict[str, Option[Any]]:
        options = {option.name: option for option in (*self.options, *OF_EVERY_FAMILY)}
        if self.likelihood:
            options[BOUNDS.name] = BOUNDS
        if "weights" in self.roles:
            options.setdefault(WEIGHTS_KIND.name, WEIGHTS_KIND)
        return options

    @cached_property
    def accepts(self) -> frozenset[str]:
        return frozenset({*self.option_named, *self.roles})

    @property
    def takes_credibility(self) -> bool:
        """Whether by default it maximises a likelihood with one mean for each row, which is all that REML needs."""
        return self.likelihood and self.target != "classes" and not self.defaults.get(PENALTY.name)

    def options_with(self, values: Mapping[str, Any]) -> Options:
        """Unchecked, as for a stored model. None stands for the default."""
        usual = {name: option.default for name, option in every_option().items()} | dict(self.defaults)
        given = {name: value for name, value in values.items() if value is not None and value != usual.get(name)}
        named = (name for name, option in every_option().items() if option.follows_data)
        return Options(self.defaults, given, frozenset(name for name in named if values.get(name) is not None))

    def check(self, options: Options, roles: list[str]) -> None:
        """Refuses an option, or one of the `roles` that were given, where it has no meaning."""
        for name in [*options.given, *roles]:
            if name not in self.accepts:
                takes = ", ".join(sorted(self.accepts))
                raise inapplicable(name, f"does not apply to the family {self.name}, which takes: {takes}")
        self._check_choices(options)
        for name in options.given:
            if lack := self.option_named[name].needs(options):
                raise inapplicable(name, f"needs {lack}")
        if "exposure" in roles and not self.glm(options).link.gives_ratios:
            raise inapplicable("exposure", "needs the log link, under which it multiplies the mean")

    def _check_choices(self, options: Options) -> None:
        for name, option in self.option_named.items():
            value = options.given.get(name)
            if option.choices and isinstance(value, str) and value not in option.choices:
                raise inapplicable(name, f"must be one of {listing(option.choices)} for the family {self.name}")

    def predictor(self, stored: StoredPredictor, options: Options, statistics: Mapping[str, float]) -> Predictor:
        """The inverse of `Predictor.stored`."""
        self._check_choices(options)
        if self.restore is not None:
            return self.restore(stored, options)
        if stored.link in CLASSIFIERS and self.target != "number":
            return CLASSIFIERS[stored.link](stored.coefficients, stored.classes, stored.parameters)
        glm = self.glm(options)
        if stored.link != glm.link.name:
            raise invalid("invalid_model", f"The family {self.name} has no link {quoted(stored.link)} here.")
        fitted = glm.distribution.as_fitted(statistics).glm(glm.link)
        return linear_predictor(stored.coefficients, fitted, stored.remainders)


@cache
def families() -> dict[str, Family]:
    return {name: replace(module.FAMILY, name=name) for name, module in modules_of(__name__).items()}


def family_named(name: str) -> Family:
    if name not in families():
        raise invalid("invalid_request", f"The families are {', '.join(families())}.", field="family")
    return families()[name]


@cache
def every_option() -> dict[str, Option[Any]]:
    """Each option of any family, with the choices of all the families that declare one of that name."""
    merged: dict[str, Option[Any]] = {}
    for family in families().values():
        for name, option in family.option_named.items():
            first = merged.setdefault(name, option)
            merged[name] = replace(first, choices=tuple(dict.fromkeys(first.choices + option.choices)))
    return merged
