"""A model as a portable document: what export gives, import takes and an artifact holds."""

from collections.abc import Container
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from betaline.engine.glm.links import links
from betaline.engine.predictors.classifiers import CLASSIFIERS
from betaline.schemas.common import ColumnName, Fields, FileReading, Label, RowsName, StrictFields
from betaline.schemas.models import Description, FamilyName, FitOptions, ModelName, Panel, Tags
from betaline.schemas.options import options_model


def _array(value: Any) -> np.ndarray[Any, Any]:
    if isinstance(value, np.ndarray):
        return value
    rows = value if isinstance(value, list) and value and isinstance(value[0], list) else [value]
    if not all(isinstance(row, list) and set(map(type, row)) <= {int, float, type(None)} for row in rows):
        raise ValueError("must be a list of numbers, or a list of such lists")
    try:
        return np.array(value, dtype=float)
    except OverflowError:
        raise ValueError("holds a number that is too large") from None


Array = Annotated[
    Any,
    PlainValidator(_array),
    PlainSerializer(lambda value: value),
    WithJsonSchema({"type": "array", "items": {"type": ["array", "number", "null"]}}),
]

if TYPE_CHECKING:
    LinkName = str
else:
    LinkName = Literal[(*links(), *CLASSIFIERS)]


class InputDocument(Fields):
    name: ColumnName
    type: Literal["number", "category", "text"]
    levels: list[Label] | None = None
    min: float | None = None
    max: float | None = None


class ClassesDocument(Fields):
    labels: list[Label] = Field(min_length=2)
    positive: Literal[0, 1] | None = None
    shares: bool = False
    named: bool | None = Field(None, description="Whether `positive_class` chose the event.")


class CurveDocument(Fields):
    penalties: Array
    deviances: Array
    std_errors: Array


class AbsorbedDocument(Fields):
    """The levels of all the absorbed effects stand in one sequence, which the arrays follow."""

    levels: list[Array] = Field(
        min_length=1, description="For each effect, its levels' positions in the table of the inputs that it crosses."
    )
    effects: Array = Field(description="What each level adds to the linear predictor.")
    column_means: Array = Field(description="The part of each design column that each level explains.")
    variances: Array
    shared_variances: Array | None = None
    free: Array | None = Field(None, description="Where levels are not connected: a direction that no row fixes.")


class EstimateDocument(Fields):
    link: LinkName = Field(description="A link; or `softmax`, `ovr` or `vote`, where each class has a score.")
    coefficients: Array = Field(description="A row for each output; null for a column that depends on others.")
    std_errors: Array | None = None
    deviations: Array | None = None
    means: Array | None = Field(None, description="The design columns' weighted training means, for reasons.")
    smearing: float | None = Field(None, gt=0, description="Duan's factor, for a logarithmic target.")
    target_deviation: float | None = 1.0
    center: Array | None = None
    factor: Array | None = None
    dependencies: Array | None = None
    escapes: Array | None = Field(None, description="Under separation: directions in which coefficients have no bound.")
    lone_directions: Array | None = Field(None, description="Directions that rest on a row of leverage 1.")
    score_tests: Array | None = Field(None, description="χ², df and p-value, for columns learnt from the target.")
    level_factor: Array | None = Field(None, description="With credibility: each level's row beneath `factor`.")
    level_variances: Array | None = Field(None, description="With credibility: the rest of each level's variance.")
    test_freedom: Array | None = Field(None, description="With credibility: each coefficient's degrees of freedom.")
    remainders: Array | None = None
    parameters: dict[str, Array] = Field(default_factory=dict)
    statistics: dict[str, float | None] = Field(default_factory=dict)
    converged: bool = True
    penalty: float = 0.0
    curve: CurveDocument | None = None
    absorbed: AbsorbedDocument | None = None


class NoticeDocument(Fields):
    code: str = Field(pattern=r"^[a-z0-9_]{1,60}$")
    message: str


class BatchDocument(Fields):
    """Plain fits, side by side: each array has a row for each of the `groups`."""

    groups: Array
    coefficients: Array
    means: Array
    deviations: Array
    factors: Array = Field(description="The upper triangle, row by row, of a factor of the centred covariance.")
    statistics: dict[str, Array]


class GroupFitDocument(Fields):
    group: int
    estimate: EstimateDocument
    warnings: list[NoticeDocument]


class GroupFailureDocument(NoticeDocument):
    group: int


class GroupsDocument(Fields):
    """Groups are numbered from 0, in the order of `levels`."""

    levels: Array = Field(description="Each group's position in the table that crosses the levels of `by`.")
    rows: Array
    batch: BatchDocument | None = None
    singles: list[GroupFitDocument] = Field(default_factory=list)
    failures: list[GroupFailureDocument] = Field(default_factory=list)


class StepDocument(Fields):
    action: Literal["start", "drop", "add"]
    term: str | None
    criterion: float | None


class RowsDocument(Fields):
    used: int = Field(ge=0, lt=2**53)
    dropped: int = Field(ge=0, lt=2**53)
    filtered: int | None = Field(None, ge=0, lt=2**53)


class SourceDocument(Fields):
    dataset: RowsName
    sha256: str = Field(max_length=64)


class PartDocument(Fields):
    origin: str = Field(max_length=64, description="Its hash as it was uploaded.")
    rows: int = Field(ge=0, lt=2**40)


class ServedDocument(Fields):
    record: str = Field(max_length=64, description="Tells the record from any other of the same name.")
    batches: int = Field(ge=0, lt=2**62, description="How many times rows or outcomes had been added to it.")


class ProvenanceDocument(Fields):
    parts: list[PartDocument] = Field(max_length=1_000_000, description="As they stood at the fit.")
    bitmap: str | None = Field(
        None, description="A bit a row, set if it passed the filter and had a target: zlib, in base64. Default: all."
    )
    served: ServedDocument | None = Field(None, description="In place of `parts`, for a fit to served rows.")


class OriginDocument(Fields):
    model: str = Field(max_length=200, description="The version that was first exported, as in `scorecard@3`.")
    created_at: str = Field(max_length=40)


class BandsDocument(Fields):
    """The training rows of one variable: in intervals, at a few values, or at levels."""

    breaks: list[float] | None = None
    top: float | None = Field(None, description="With `breaks`: the largest value, if it has a band of its own.")
    few_values: list[float] | None = None
    levels: list[Label] | None = None
    counts: list[Annotated[int, Field(ge=0, lt=2**40)]] = Field(
        description="The rows in each band, then those in none, then those with no value."
    )

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if [self.breaks, self.few_values, self.levels].count(None) != 2:
            raise ValueError("must have one of `breaks`, `few_values` and `levels`")
        numbers = [*(self.breaks or self.few_values or ()), *([] if self.top is None else [self.top])]
        if numbers != sorted(set(numbers)):
            raise ValueError("must have its numbers in rising order")
        return self


_Terms = Annotated[list[Annotated[list[str], Field(min_length=1)]], Field(max_length=10_000)]


MOST_PARTS = 10


class FitDocument(Fields):
    """Each term is a list of variables in formula notation, and is parsed again when the model is loaded."""

    format: Literal["betaline-model"]
    format_version: Literal[1]
    name: ModelName
    family: FamilyName
    formula: str
    description: Description | None = None
    tags: Tags | None = None
    target: str
    terms: _Terms
    candidate_terms: _Terms | None = Field(None, description="What stepwise selection started from.")
    absorbed_terms: _Terms = Field(default_factory=list, description="The effects after the formula's bar.")
    intercept: bool
    weights: ColumnName | None = None
    exposure: ColumnName | None = None
    offset: ColumnName | None = None
    time: ColumnName | None = Field(None, description="The column that orders the rows. Null: their own order.")
    panel: Panel | None = Field(None, description="The columns that tell one series from another.")
    offset_terms: list[str] = Field(default_factory=list, description="Offsets that are computed, in formula notation.")
    credibility: list[str] = Field(default_factory=list, max_length=10, description="Groups such as `(1 | g)`.")
    where: str | None = Field(None, description="The condition that chose the training rows.")
    missing: Literal["drop", "error"] = "drop"
    na_values: list[str] = Field(default_factory=list, description="Cells that mean missing in any rows it reads.")
    options: FitOptions
    named_options: list[str] | None = Field(
        None, description="Those that a refit keeps, and does not leave to the data."
    )
    inputs: list[InputDocument]
    scalings: dict[str, Annotated[list[float], Field(min_length=2, max_length=3)]] = Field(
        default_factory=dict, description="A centre and a scale; for a constant, also how near counts as the centre."
    )
    vocabularies: dict[str, list[str]] = Field(default_factory=dict)
    learnt: dict[str, dict[str, Any]] = Field(
        default_factory=dict, description="What each other transform has learnt, by its text."
    )
    classes: ClassesDocument | None = None
    estimate: EstimateDocument
    by: list[ColumnName] = Field(default_factory=list, max_length=20, description="The columns that name a group.")
    groups: GroupsDocument | None = Field(None, description="Under `by`: the fits. `estimate` then has only totals.")
    rows: RowsDocument | None = None
    steps: list[StepDocument] = Field(default_factory=list)
    warnings: list[NoticeDocument] = Field(default_factory=list)
    data_sha256: str | None = None
    source: SourceDocument | None = Field(None, description="The stored dataset that it was fitted to.")
    provenance: ProvenanceDocument | None = Field(None, description="Which rows of that dataset it was fitted to.")
    reading: dict[str, FileReading] = Field(default_factory=dict)
    origin: OriginDocument | None = Field(None, description="Which stored version an export was made from.")
    baseline: list[BandsDocument] | None = Field(
        None, description="For drift: counts of the training rows, for each input and then for the prediction."
    )

    @property
    def rows_used(self) -> int:
        return 0 if self.rows is None else self.rows.used


class ModelDocument(FitDocument):
    """One fit, or the product of several."""

    multiply: list[FitDocument] | None = Field(
        None,
        min_length=2,
        max_length=MOST_PARTS,
        description="A combination's own copy of each part. Its inputs and its estimate follow from these.",
    )


if TYPE_CHECKING:

    class DefiningOptions(StrictFields): ...

else:
    DefiningOptions = options_model("DefiningOptions", get_args(FamilyName), defining=True)


class _GivenCore(StrictFields):
    name: ModelName
    family: FamilyName
    coefficients: dict[str, float] | dict[str, dict[str, float]] = Field(
        description="By term. For `softmax`, by class and then by term; a reference class has no terms."
    )
    levels: dict[str, list[Label]] = Field(default_factory=dict, description="Every level of each category.")
    classes: list[Label] | None = Field(
        None, description="Two classes: the other label, then the event. Default: 0, 1."
    )
    positive_class: Label | None = Field(None, description="The event, if it is not the last of `classes`.")
    multiclass: Literal["ovr"] | None = Field(None, description="`logistic`: each class was fitted against the rest.")
    target: ColumnName = Field("y", description="A column, or a transform of one such as `log(price)`.")
    exposure: ColumnName | None = None
    offset: ColumnName | None = None
    time: ColumnName | None = Field(None, description="The column that orders the rows, for `lag` terms.")
    panel: Panel | None = Field(None, description="The columns that tell one series from another, for `lag` terms.")
    description: Description | None = None
    tags: Tags | None = None


class GivenCoefficients(DefiningOptions, _GivenCore):
    """A model fitted elsewhere. Terms are named as here (`log(x)`, `x^2`, `a:g[b]`), in R or in statsmodels."""


def importable_schema(fields: Container[str]) -> type[ModelDocument | GivenCoefficients]:
    return ModelDocument if "format" in fields else GivenCoefficients
