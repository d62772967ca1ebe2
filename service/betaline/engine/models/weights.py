"""Whether weights count rows, or only say how much each row matters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.data.frame import Categorical, Frame, Label
from betaline.engine.fitting.glm_options import DISPERSION, FIRTH
from betaline.engine.fitting.options import COVARIANCE, PENALTY, WEIGHTS_KIND
from betaline.engine.formula.syntax import columns_of
from betaline.engine.formula.variables import bind_to_frame, is_declared_category, is_plain
from betaline.engine.models.observations import Selection
from betaline.engine.models.recipe import Recipe
from betaline.engine.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class WeightPattern:
    """Evidence on whether weights are counts of rows or sampling weights. That of several partitions adds up.

    `by_class` has each class's one weight, and is None where some class has several. Counts are all of one class.
    """

    whole_targets: bool = True
    fractional: bool = False
    by_class: Mapping[Label, float] | None = None

    @classmethod
    def of(cls, recipe: Recipe, frame: Frame, selection: Selection) -> "WeightPattern":
        if selection.weights is None or not (_is_undecided(recipe) and selection.used.any()):
            return cls(by_class={})
        weights = selection.weights[selection.used]
        whole_targets, classes = _targets(recipe, frame, selection.used)
        if not _are_whole(weights):
            return cls(whole_targets, fractional=True)
        codes = classes.codes
        some = np.zeros(len(classes.labels))
        some[codes] = weights
        by_class = {classes.labels[at]: float(some[at]) for at in np.flatnonzero(some).tolist()}
        return cls(whole_targets, by_class=by_class if whole_targets and (some[codes] == weights).all() else None)

    def __add__(self, other: "WeightPattern") -> "WeightPattern":
        by_class = None
        if self.by_class is not None and other.by_class is not None:
            joined = {**other.by_class, **self.by_class}
            by_class = joined if other.by_class.items() <= joined.items() else None
        return WeightPattern(self.whole_targets and other.whole_targets, self.fractional or other.fractional, by_class)

    @property
    def are_sampling_weights(self) -> bool:
        """Whether the weights cannot be counts of rows, because they are fractions or depend only on the class."""
        are_class_weights = self.by_class is not None and any(weight != 1 for weight in self.by_class.values())
        return self.whole_targets and (self.fractional or are_class_weights)


def _is_undecided(recipe: Recipe) -> bool:
    """Only at a fixed dispersion would a weight count as so many rows. A penalised fit has no errors to get wrong."""
    options = recipe.options
    family = recipe.family
    if recipe.roles.weights is None or not options.is_open(WEIGHTS_KIND) or recipe.has_sampling_weights:
        return False
    is_plain_likelihood = family.likelihood and options[PENALTY] == 0 and not options[FIRTH]
    return is_plain_likelihood and options.is_open(DISPERSION) and not family.glm(options).estimates_dispersion


def _are_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())


def _targets(recipe: Recipe, frame: Frame, used: Bools) -> tuple[bool, Categorical]:
    """Whether the targets are labels or whole counts, and not shares or rates; and the class of each row in use."""
    target = recipe.specification.target
    kind = recipe.family.target
    if is_plain(target) and kind != "number":
        column = frame.categories[columns_of(target)[0].name]
        may_be_shares = kind == "classes_or_shares" and not is_declared_category(target)
        are_shares = may_be_shares and any(not isinstance(each, str) and 0 < each < 1 for each in column.levels(used))
        return not are_shares, Categorical(column.codes[used], column.labels)
    transform = bind_to_frame([target], frame)[0]
    values = np.zeros(frame.rows)[used] if transform.learns else np.asarray(transform.evaluate(frame), float)[used]
    if kind == "number" or not _are_whole(values):
        return _are_whole(values), Categorical(np.zeros(len(values), dtype=np.intp), [0])
    labels, codes = np.unique(values, return_inverse=True)
    return True, Categorical(codes, labels.tolist())


def with_weights_settled(recipe: Recipe, pattern: WeightPattern, mean_weight: float) -> Recipe:
    """Sampling weights get a mean of 1, so that their scale changes no figure, and by default a sandwich."""
    options = recipe.options
    if not (recipe.has_sampling_weights or pattern.are_sampling_weights):
        return recipe
    options = options.with_value(WEIGHTS_KIND, "sampling")
    if COVARIANCE.name in recipe.family.accepts and options.is_open(COVARIANCE) and options[PENALTY] == 0:
        options = options.with_value(COVARIANCE, "hc0")
    return replace(recipe, options=options, weight_unit=mean_weight)
