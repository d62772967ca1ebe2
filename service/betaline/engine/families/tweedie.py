"""Tweedie regression of amounts that can be 0, such as the total of a policy's claims. As R's `statmod::tweedie`."""

import operator

from betaline.engine.families import Family
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.generalized import fit_glm
from betaline.engine.fitting.glm_options import ALWAYS_ESTIMATED, link_of, link_option
from betaline.engine.fitting.options import COVARIANCE_OPTIONS, PENALTY_OPTIONS
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.distributions.tweedie import Tweedie
from betaline.engine.options import Option, Options
from betaline.errors import invalid

POWER = Option(
    "power",
    1.5,
    "`tweedie`: the variance grows as this power of the mean.",
    float,
    {"gt": 1, "lt": 2},
    defines_model=True,
)


def glm(options: Options) -> Glm:
    return Tweedie(power=options[POWER]).glm(link_of(options))


def fit(training: Training) -> Estimate:
    if not training.source.sweep_targets(lambda targets: targets.y.any(), operator.or_):
        raise invalid("invalid_target", "Every target is 0, so there are no amounts to fit.", field="data")
    return fit_glm(training, glm(training.options))


FAMILY = Family(
    fit,
    "number",
    glm,
    options=(*PENALTY_OPTIONS, *COVARIANCE_OPTIONS, link_option("log"), ALWAYS_ESTIMATED, POWER),
    roles=("weights", "offset", "exposure"),
    defaults={"link": "log", "dispersion": "estimated"},
    likelihood=True,
    streams=True,
)
