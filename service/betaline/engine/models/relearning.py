"""Folds for choosing a penalty, in which whatever learns from the target is learnt again without the held-out rows.

A weight of evidence that had seen those rows' outcomes would pass noise off as signal, and win too small a penalty.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betaline.engine.data.dataset import Dataset, Partition
from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import Frame
from betaline.engine.data.source import Source
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.learning import learn_transforms
from betaline.engine.formula.transforms import Learner, TrainingRows
from betaline.engine.models.census import add_up, summaries, training_rows
from betaline.engine.models.model import Classes
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.targets import encode_target
from betaline.engine.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Relearning:
    """Learns the encoding again for each fold. `source_of` gives all the rows of the fit under a given encoding."""

    recipe: Recipe
    encoding: Encoding
    classes: Classes | None
    data: Dataset
    source_of: Callable[[Encoding], Source]

    def splits(self, folds: Folds) -> Iterator[tuple[Source, Source, Floats]]:
        """Each fold's rows to train on and to test on, and the bounds of its columns."""
        taught = self.encoding.taught_by_target
        kept = {text: learnt for text, learnt in self.encoding.learnt.items() if text not in taught}
        untaught = replace(self.encoding, learnt=kept)
        fold = _Fold(self.recipe, self.encoding, self.classes, self.data.in_memory, folds)
        sizes = np.array(list(self.data.map(self.recipe.needs, fold.sizes)))
        folds.check(int(sizes.sum()))
        for train, test in folds.splits:
            summarize = partial(self._summarize, replace(fold, groups=train), sizes)
            encoding = learn_transforms(untaught, untaught.specification.right_side, summarize)
            rows_of = self.source_of(encoding).split(folds)
            yield rows_of(train), rows_of([test]), encoding.bounds

    def _summarize(self, fold: "_Fold", sizes: Ints, transforms: list[Learner]) -> list[Any]:
        read = partial(self.data.read, self.recipe.needs)
        totals = sizes.sum(axis=0)

        def summarize(task: tuple[Partition, Ints]) -> list[Any]:
            partition, before = task
            return summaries(transforms, fold.rows(read(partition), before, totals))

        tasks = list(zip(self.data.partitions, sizes.cumsum(axis=0) - sizes, strict=True))
        return add_up(self.data.run(summarize, tasks))


@dataclass(frozen=True)
class _Fold:
    """It divides the rows just as `Source.split` does, and keeps those in its `groups`."""

    recipe: Recipe
    encoding: Encoding
    classes: Classes | None
    is_whole: bool
    folds: Folds
    groups: Sequence[int] = ()

    def _all_rows(self, frame: Frame) -> tuple[TrainingRows, Floats]:
        rows = training_rows(self.recipe, self.encoding, self.classes, frame, is_whole=self.is_whole)
        return rows, encode_target(self.recipe, self.encoding, frame, rows.used, self.classes)[rows.used]

    def sizes(self, frame: Frame) -> Ints:
        return self.folds.sizes(self._all_rows(frame)[1])

    def rows(self, frame: Frame, before: Ints, totals: Ints) -> TrainingRows:
        rows, y = self._all_rows(frame)
        assigned = self.folds.assign_partition(y, frame, np.flatnonzero(rows.used), before, totals)
        used = rows.used.copy()
        used[rows.used] = np.isin(assigned, self.groups)
        return replace(rows, used=used)
