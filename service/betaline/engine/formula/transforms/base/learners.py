"""Transforms that learn from the training rows, and checks on what an imported document says that they learnt."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any, ClassVar

from betaline.caching import cached_property
from betaline.engine.data.frame import Frame, level_name
from betaline.engine.formula.quantiles import Counts, QuantileSearch
from betaline.engine.formula.transforms.base.transform import Transform
from betaline.engine.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class TrainingRows:
    """One partition, which `is_whole` if there is no other. `used` marks the rows that the fit uses.

    `events` gives each row's share of the event, which is 1 or 0 for a label; None unless the target has two classes.
    `rates` gives the two sides of each row's rate, w y and w e, for its weight w and its exposure e (or 1); None if
    the target has more than two classes. `sizes` is w e, or None if the fit has neither. All are (rows,).
    """

    frame: Frame
    used: Bools
    is_whole: bool = False
    weights: Floats | None = None
    events: Callable[[], Floats | None] = lambda: None
    rates: Callable[[], tuple[Floats, Floats] | None] = lambda: None
    sizes: Floats | None = None


@dataclass(frozen=True)
class Learner(Transform):
    """A fit calls `summarize` on each partition, adds up the summaries, and keeps what `conclude` gives as `learnt`.

    A model's document holds that in the mapping named by `stored_in`.
    """

    stored_in: ClassVar[str] = "learnt"

    learnt: Any = None

    @abstractmethod
    def summarize(self, rows: TrainingRows) -> Any:
        """The sums or counts of one partition. The summaries of several are merged with `+`."""

    @abstractmethod
    def conclude(self, summary: Any) -> Any:
        """The new value of `learnt`, from the summary of all the rows. After the last pass it holds only JSON."""

    @abstractmethod
    def is_consistent(self) -> bool:
        """Whether it could have learnt `learnt`. An imported document may have put any JSON there, or None."""

    @property
    def is_learnt(self) -> bool:
        """While this is false, the fit makes another pass over the training rows."""
        return self.learnt is not None

    @cached_property
    def learns(self) -> bool:
        return True

    def described(self) -> dict[str, Any]:
        """What a model's response shows of what it has learnt."""
        return dict(self.learnt)


class TargetLearner(Learner):
    """It learns from the target. So each fold learns it again, and Wald's test does not hold for its term."""

    @property
    @abstractmethod
    def degrees_of_freedom(self) -> int:
        """How many parameters a term of its values stands for, in the test of that term."""

    @property
    def extra_freedom(self) -> int:
        """How many parameters it adds to a model, beyond the columns of its terms."""
        return max(self.degrees_of_freedom - 1, 0)

    @property
    def pool_count(self) -> int:
        """How many groups of rows it learnt a free value for. A score test asks whether they differ; 0 gives none."""
        return 0

    def pooled_rows(self, frame: Frame) -> Ints:
        """Each training row's group, from 0 to below `pool_count`: shape (rows,)."""
        raise NotImplementedError


class QuantileLearner(Learner):
    """It learns from exact quantiles of its operand. Until it has them, `learnt` holds the search for them."""

    @property
    @abstractmethod
    def probabilities(self) -> Sequence[Fraction]: ...

    @abstractmethod
    def from_quantiles(self, search: QuantileSearch) -> Any:
        """What it learns from the finished search. Anything but a dict asks for another pass."""

    @property
    def is_learnt(self) -> bool:
        return isinstance(self.learnt, dict)

    @property
    def _search(self) -> QuantileSearch:
        return self.learnt or QuantileSearch(self.probabilities)

    def _counted(self, values: Floats) -> Floats:
        """The training values whose quantiles are sought."""
        return values

    def summarize(self, rows: TrainingRows) -> Counts:
        values = self.operands[0].evaluate(rows.frame)
        used = values if rows.used.all() else values[rows.used]
        return self._search.count_in(self._counted(used), is_whole=rows.is_whole)

    def conclude(self, summary: Counts) -> Any:
        search = self._search.narrowed(summary)
        return self.from_quantiles(search) if search.is_done else search


def has_keys(learnt: object, *keys: str) -> bool:
    return isinstance(learnt, dict) and learnt.keys() == set(keys)


def is_finite(value: object) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 2**63)


def are_rising(values: object, *, strictly: bool = True) -> bool:
    if not (isinstance(values, list) and all(map(is_finite, values))):
        return False
    return all(low < high or (low == high and not strictly) for low, high in pairwise(values))


def are_level_names(names: object) -> bool:
    if not (isinstance(names, list) and all(type(name) is str and name == level_name(name) for name in names)):
        return False
    return len(set(names)) == len(names)
