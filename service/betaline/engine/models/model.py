"""A fitted model."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy

from betaline.caching import cached_property
from betaline.engine.data.frame import ColumnNeeds, Frame, Label
from betaline.engine.fitting.absorbed import absorbed_names
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.formula.design import ColumnPlan, Design
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.syntax import source_of
from betaline.engine.formula.variables import is_plain
from betaline.engine.models.recipe import Recipe
from betaline.engine.models.segments import Segments
from betaline.engine.numerics.arrays import Floats, SparseRows
from betaline.engine.predictors import Predictor
from betaline.errors import Notice
from betaline.runtime.threads import each

_SCORING_ROWS = 4096


@dataclass(frozen=True)
class Classes:
    """The labels in order. Of two, `positive` is the event, which is `named` if the user chose it.

    With `shares`, the target was a proportion of successes.
    """

    labels: tuple[Label, ...]
    positive: int | None = None
    shares: bool = False
    named: bool = False

    @property
    def order(self) -> list[int]:
        """The solvers want the event last. This maps their positions to the labels', and back."""
        return [1, 0] if self.positive == 0 else list(range(len(self.labels)))


@dataclass(frozen=True)
class RowCounts:
    """`filtered` rows are those that `where` left out, and are not among the `dropped`. None without a filter.

    `in_training` counts the training rows among those that a model is evaluated on, be they left out or `used`.
    """

    used: int
    dropped: int
    filtered: int | None = None
    in_training: int | None = None

    def stated(self) -> dict[str, int]:
        return {name: count for name, count in vars(self).items() if count is not None}


@dataclass(frozen=True)
class Step:
    """One move of a stepwise selection, and the criterion after it."""

    action: Literal["start", "drop", "add"]
    term: str | None
    criterion: float


@dataclass(frozen=True)
class Model:
    """With `segments`, each group has an estimate of its own, and the model's holds only what they share."""

    recipe: Recipe
    encoding: Encoding
    estimate: Estimate
    classes: Classes | None = None
    rows: RowCounts | None = None
    notices: tuple[Notice, ...] = ()
    steps: tuple[Step, ...] = ()
    segments: Segments | None = None

    def of_group(self, group: int) -> "Model":
        """One group's fit, as a model that knows nothing of the others."""
        segments = self.segments
        assert segments is not None
        recipe, plan = self._of_any_group
        estimate = segments.singles.get(group)
        if estimate is None:
            assert segments.batch is not None and self.predictor.glm is not None
            at = int(segments.places[group])
            estimate = segments.batch.estimate(at, self.predictor.glm, intercept=self.encoding.intercept)
        rows = RowCounts(int(segments.rows[group]), 0)
        model = Model(recipe, plan.encoding, replace(estimate, notices=()), self.classes, rows, estimate.notices)
        vars(model)["plan"] = plan  # which is slow to make, and the same for all
        return model

    @cached_property
    def _of_any_group(self) -> tuple[Recipe, ColumnPlan]:
        recipe, encoding = without_groups(self.recipe, self.encoding)
        return recipe, ColumnPlan(encoding)

    @cached_property
    def plan(self) -> ColumnPlan:
        return ColumnPlan(self.encoding)

    @property
    def predictor(self) -> Predictor:
        return self.estimate.predictor

    @property
    def coefficients(self) -> Floats:
        """(outputs, design columns), with 0 for a dependent column."""
        return self.predictor.effective

    @property
    def class_count(self) -> int:
        return len(self.classes.labels) if self.classes else 0

    @property
    def outputs(self) -> int:
        return self.predictor.outputs

    @property
    def row_classes(self) -> tuple[Label, ...] | None:
        """The class that each row of coefficients belongs to; None where there is only the one row."""
        if self.classes is None or not self.predictor.scores_by_class:
            return None
        return tuple(self.classes.labels[position] for position in self.classes.order[-self.outputs :])

    @property
    def positive_class(self) -> Label | None:
        classes = self.classes
        return None if classes is None or classes.positive is None else classes.labels[classes.positive]

    @cached_property
    def prediction_scale(self) -> str | None:
        """The transform of the target that predictions stay under, if there is one."""
        target = self.encoding.specification.target
        return None if is_plain(target) else source_of(target)

    @property
    def has_precision_weights(self) -> bool:
        """Whether a new row's weight narrows its distribution. A sampling weight says nothing of the row's outcome."""
        glm = self.predictor.glm
        if self.recipe.roles.weights is None or self.recipe.has_sampling_weights or glm is None:
            return False
        return glm.distribution.weights_are_precisions

    @property
    def is_separated(self) -> bool:
        return any(notice.code == "separation" for notice in self.notices)

    @cached_property
    def optional_inputs(self) -> set[str]:
        """The inputs that may be missing in a row to score."""
        return self.encoding.input_named.keys() - self.encoding.needed - set(self.recipe.roles.offsets)

    @property
    def contribution_names(self) -> list[str]:
        """The parts that add up to a score: those of the design, the groups' effects, and any offset."""
        parts = [name for name, _ in self.encoding.summands] + [effect.label for effect in self.encoding.effects]
        return parts + absorbed_names(self.encoding) + ["(offset)"] * self.recipe.has_offset

    def levels_of(self, frame: Frame) -> SparseRows:
        """Each row's level in each group with credibility, as indicators of the rows of `Estimate.level_factor`."""
        groups = self.encoding.credibility
        starts = np.cumsum([0, *(group.level_count + 1 for group in groups)])
        columns = np.column_stack([group.positions(frame) for group in groups]) + starts[:-1]
        cells = np.ones(columns.size), columns.ravel(), np.arange(0, columns.size + 1, len(groups))
        return scipy.sparse.csr_array(cells, shape=(frame.rows, starts[-1]))

    @property
    def needs(self) -> ColumnNeeds:
        """How the columns of rows to score are to be read: by the types that training found."""
        needs = ColumnNeeds()
        for column in self.encoding.inputs:
            needs.add(column.name, column.type)
            if column.levels is not None:
                needs.add(column.name, "category")
                needs.known[column.name] = column.positions
        return needs

    def scores(self, design: Design, offset: Floats | None) -> Floats:
        """Shape (outputs, rows), for every row of the design's frame."""
        spans = row_spans(design.frame.rows)
        if self.segments is not None:
            scores = self.segments.scores(design, self.outputs)
        elif len(spans) == 1:
            scores = self.predictor.scores(design, spans[0])
        else:
            scores = np.hstack(list(each(lambda span: self.predictor.scores(design, span), spans)))
        for effect in self.encoding.effects:
            scores = scores + effect.evaluate(design.frame)
        if self.estimate.absorbed is not None:
            scores = scores + self.estimate.absorbed.total(design)
        return scores if offset is None else scores + offset


def without_groups(recipe: Recipe, encoding: Encoding) -> tuple[Recipe, Encoding]:
    """Those of any one group under `by`."""
    specification = replace(encoding.specification, by=())
    read = {*specification.columns, *recipe.roles.offsets}
    inputs = tuple(column for column in encoding.inputs if column.name in read)
    return (
        replace(recipe, specification=specification, by=()),
        replace(encoding, specification=specification, inputs=inputs),
    )


def row_spans(rows: int) -> list[slice]:
    if rows <= _SCORING_ROWS:
        return [slice(0, rows)]
    return [slice(start, min(start + _SCORING_ROWS, rows)) for start in range(0, max(rows, 1), _SCORING_ROWS)]
