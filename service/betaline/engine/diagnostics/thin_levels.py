"""Categories with many levels that have too little data for a coefficient of their own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betaline.engine.diagnostics.sample import Sample
from betaline.engine.formula.syntax import Variable, columns_of
from betaline.engine.formula.transforms import CategoryTransform
from betaline.engine.formula.variables import is_plain
from betaline.engine.glm.distributions import CountDistribution
from betaline.engine.numerics.arrays import Bools, Ints

FEW_ROWS = 20
_FEW_EVENTS = 5
_MANY_LEVELS = 15
_LEAST_SHARE = 0.25


@dataclass(frozen=True)
class ThinLevels:
    variable: Variable
    thin: int
    levels: int


def thin_categories(sample: Sample) -> Iterator[ThinLevels]:
    """Of the columns that are terms by themselves. One that names the panel or the clusters is there on purpose."""
    model = sample.model
    grouping = {name for columns in model.recipe.groupings for name in columns}
    for term in model.encoding.terms:
        part, *others = term.parts
        if others or not (isinstance(part.transform, CategoryTransform) and is_plain(part.variable)):
            continue
        levels = len(part.transform.levels)
        if _MANY_LEVELS <= levels < sample.count and columns_of(part.variable)[0].name not in grouping:
            thin = int(_are_thin(sample, part.transform.positions(sample.frame)[sample.source.positions]).sum())
            if thin >= max(_MANY_LEVELS, _LEAST_SHARE * levels):
                yield ThinLevels(part.variable, thin, levels)


def _are_thin(sample: Sample, codes: Ints) -> Bools:
    """Events are what a count or a label is estimated from, however many rows hold them."""
    rows = np.bincount(codes)
    is_binary = sample.model.class_count == 2
    if not (is_binary or (sample.has_one_mean and isinstance(sample.glm.distribution, CountDistribution))):
        return (rows > 0) & (rows < FEW_ROWS)
    events = np.bincount(codes, sample.weights * sample.y)
    if is_binary:
        events = np.minimum(events, np.bincount(codes, sample.weights) - events)
    return np.asarray((rows > 0) & ((events < _FEW_EVENTS) | ((rows < FEW_ROWS) & (events < 10 * FEW_ROWS))))
