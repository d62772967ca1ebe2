"""A fitted model, and the recipe that made it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from betaline.caching import cached_property
from betaline.engine import exact
from betaline.engine.arrays import Floats, RowIndex
from betaline.engine.design.builder import Design, Layout
from betaline.engine.design.encoding import Encoding
from betaline.engine.design.frame import Label
from betaline.engine.design.terms import Specification
from betaline.engine.estimate import Estimate, Options
from betaline.engine.families import Family, family_named
from betaline.engine.links import loss_of
from betaline.engine.losses import Loss
from betaline.engine.parallel import each
from betaline.errors import Notice

_SCORING_ROWS = 4096


@dataclass(frozen=True)
class Roles:
    """Columns that take part in a fit without being terms."""

    weights: str | None = None
    exposure: str | None = None
    offset: str | None = None

    @property
    def offsets(self) -> list[str]:
        return [name for name in (self.exposure, self.offset) if name is not None]

    @property
    def columns(self) -> list[str]:
        return self.offsets if self.weights is None else [self.weights, *self.offsets]


@dataclass(frozen=True)
class Recipe:
    family_name: str
    specification: Specification
    roles: Roles = field(default_factory=Roles)
    options: Options = field(default_factory=Options)
    positive_class: Label | None = None
    missing: Literal["drop", "error"] = "drop"
    na_values: tuple[str, ...] = ()  # cells that meant missing to the fit, and so do in any rows that the model reads

    @property
    def family(self) -> Family:
        return family_named(self.family_name)


@dataclass(frozen=True)
class Classes:
    """Sorted labels. Of two, `positive` is the event. With `shares`, the target was a proportion of successes."""

    labels: tuple[Label, ...]
    positive: int | None = None
    shares: bool = False

    @property
    def order(self) -> list[int]:
        """The solvers want the event last. This maps their positions to the labels', and back."""
        return [1, 0] if self.positive == 0 else list(range(len(self.labels)))


@dataclass(frozen=True)
class RowCounts:
    used: int
    dropped: int


@dataclass(frozen=True)
class Step:
    """One move of a stepwise selection, and the criterion after it."""

    action: Literal["start", "drop", "add"]
    term: str | None
    criterion: float


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    encoding: Encoding
    estimate: Estimate
    classes: Classes | None = None
    rows: RowCounts | None = None
    notices: tuple[Notice, ...] = ()
    steps: tuple[Step, ...] = ()

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.encoding)

    @cached_property
    def weights(self) -> Floats:
        return self.estimate.effective

    @property
    def class_count(self) -> int:
        return len(self.classes.labels) if self.classes else 0

    @property
    def outputs(self) -> int:
        return len(self.estimate.coefficients)

    @property
    def loss(self) -> Loss:
        return loss_of(self.estimate.link, self.class_count, self.outputs)

    @property
    def row_classes(self) -> tuple[Label, ...] | None:
        """The class that each row of coefficients belongs to; None where there is only the one row."""
        if self.classes is None or (self.outputs == 1 and self.estimate.link != "softmax"):
            return None
        return tuple(self.classes.labels[position] for position in self.classes.order[-self.outputs :])

    @property
    def positive_class(self) -> Label | None:
        classes = self.classes
        return None if classes is None or classes.positive is None else classes.labels[classes.positive]

    @property
    def is_separated(self) -> bool:
        return any(notice.code == "separation" for notice in self.notices)

    def linear_predictor(self, design: Design, offset: Floats | None) -> Floats:
        """Shape (outputs, rows), for every row of the design's frame."""
        spans = row_spans(design.frame.rows)
        if len(spans) == 1:
            eta = self._score(design, spans[0])
        else:
            eta = np.hstack(list(each(lambda span: self._score(design, span), spans)))
        return eta if offset is None else eta + offset

    def _score(self, design: Design, rows: RowIndex) -> Floats:
        if (scores := self.recipe.family.scores) is not None:
            return scores(self.estimate, design.matrix(rows))
        if self.estimate.remainders is not None:
            return exact.combine_rows(design.exact_matrix(rows), (self.weights[0], self.estimate.remainders))[0][None]
        return design.matrix(rows).times_in_order(self.weights)


def row_spans(rows: int) -> list[slice]:
    return [slice(start, min(start + _SCORING_ROWS, rows)) for start in range(0, max(rows, 1), _SCORING_ROWS)]
