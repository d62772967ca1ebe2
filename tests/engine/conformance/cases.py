"""Every way to fit that the registries offer, and rows simulated from each.

A new family, link, transform or covariance is found from its file. The tables below hold the little that its
declarations cannot tell.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pytest

from betaline.engine.families import families
from betaline.engine.glm.distributions import CountDistribution
from betaline.engine.models.fit import fit
from betaline.engine.models.recipe import Method
from betaline.errors import InvalidInputError

# Options that a family or a covariance always gets, if it has them: it needs them, or they keep it quick.
ALWAYS = {"components": 2, "hidden_units": 2, "folds": 2, "cluster": "site"}
# The same, for one family alone.
ALWAYS_FOR = {"mlp": {"penalty": 0.02}}
# Options without choices, and a value of each that makes a case of its own.
VARIED = {"penalty": 0.05, "huber_threshold": 2.0, "power": 1.3, "theta": 3.0, "quantile": 0.25}
# The true parameters of shape, named as among the statistics of a fit that estimates them.
SHAPES = {"theta": 3.0}
# Choices that a family shares with others, but refuses.
REFUSED = {"mlp-penalty=cv"}

FORMULA = "y ~ x + z + g"
_WORDS = ["red", "green", "blue", "pale", "dark", "grey", "warm"]


@dataclass(frozen=True, eq=False)
class Case:
    """A family, and the options in which it departs from its defaults."""

    family_name: str
    varied: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.family_name, *(f"{name}={value}" for name, value in self.varied.items())])

    @property
    def family(self):
        return families()[self.family_name]

    def method(self, **fields):
        always = {name: value for name, value in ALWAYS.items() if self._takes(name, fields)}
        return Method.of(self.family_name, **always | ALWAYS_FOR.get(self.family_name, {}) | self.varied | fields)

    def _takes(self, name, fields):
        option = self.family.option_named.get(name)
        given = self.varied | fields
        if name == "cluster":  # a penalised fit takes it too, but does not need it
            return given.get("covariance") == "cluster"
        return option is not None and not option.needs(self.family.options_with(given))

    @cached_property
    def glm(self):
        declared = self.family.glm(self.method().options)
        return declared.distribution.as_fitted(SHAPES).glm(declared.link)

    @property
    def has_numeric_target(self):
        return self.family.target in ("number", "number_or_classes")

    @property
    def dispersion(self):
        """The φ that rows are simulated with."""
        distribution = self.glm.distribution
        if not (distribution.estimates_dispersion and self.has_numeric_target):
            return 1.0
        return 2.0 if isinstance(distribution, CountDistribution) else 0.3

    def means(self, signal):
        """Linear under the link, and well within the distribution's range for a signal from −1 to 1."""
        typical = 0.4 if self.glm.distribution.mean_range[1] == 1 else 4.0
        middle, high = self.glm.link.apply(np.array([typical, 1.5 * typical]))
        return self.glm.link.inverse(middle + (high - middle) * signal)

    def simulate(self, rows, seed=0):
        """The columns of `predictors`, and a target `y` that follows the model of `FORMULA`."""
        columns = predictors(rows, seed)
        random = np.random.default_rng([seed, 1])
        signal = 0.1 * (columns["x"] - 5.5) - 0.15 * columns["z"] + 0.25 * (columns["g"] == "b")
        if self.family.target == "classes" or "multiclass" in self.varied:
            utilities = np.stack([np.zeros(rows), 3 * signal, columns["z"]]) + random.gumbel(size=(3, rows))
            return columns | {"y": np.array(["ant", "bee", "cat"])[utilities.argmax(axis=0)]}
        y = self.glm.distribution.quantile(random.uniform(size=rows), self.means(signal), self.dispersion)
        return columns | {"y": y}

    @cached_property
    def rows(self):
        return self.simulate(600 if "select" in self.varied else 150)  # enough for a term to earn its place

    @cached_property
    def model(self):
        try:
            return fit(FORMULA, self.rows, self.method())
        except InvalidInputError as error:
            pytest.fail(f"{self} was refused: {error}\nGive what it needs in ALWAYS, or list it in REFUSED: {__file__}")


def predictors(rows, seed=0):
    """The columns that a transform's `example` may name, and some to serve as weights, offsets and clusters."""
    random = np.random.default_rng(seed)
    days = np.datetime64("2023-01-01") + random.integers(0, 730, rows)
    return {
        "x": random.uniform(1, 10, rows),
        "z": random.uniform(-2, 2, rows),
        "g": random.choice(["a", "b", "c"], rows).astype(object),
        "h": random.choice(["a", "b", "c"], rows, p=[0.5, 0.35, 0.15]).astype(object),
        "text": np.array([" ".join(words) for words in random.choice(_WORDS, (rows, 3))], dtype=object),
        "date": days.astype(str).astype(object),
        "copies": random.integers(1, 4, rows).astype(float),
        "shift": random.uniform(-0.02, 0.02, rows),
        "years": random.uniform(0.99, 1.01, rows),
        "site": np.array([f"s{site}" for site in random.integers(0, max(rows // 5, 1), rows)], dtype=object),
    }


def _variations(family):
    """One option at a time. Covariances and kinds of weights have tests of their own."""
    defaults = family.options_with({})
    for name, option in family.option_named.items():
        values = [*option.choices, *([False, True] if option.kind is bool else [])]
        values += [VARIED[name]] if name in VARIED else []
        if name not in ("covariance", "weights_kind"):
            yield from ({name: value} for value in values if value != defaults[option])


def _cases():
    for name, family in families().items():
        for varied in [{}, *_variations(family)]:
            if str(case := Case(name, varied)) not in REFUSED:
                yield case


def distinct(cases, key):
    """The first case for each value of the key."""
    firsts = {}
    for case in cases:
        firsts.setdefault(key(case), case)
    return list(firsts.values())


def glm_key(case):
    return repr(case.glm.distribution), case.glm.link.name


def each(cases):
    return pytest.mark.parametrize("case", list(cases), ids=str)


CASES = list(_cases())
