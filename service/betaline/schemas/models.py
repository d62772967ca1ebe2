"""Fitting, describing and promoting models."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from betaline.schemas.common import (
    Caution,
    ColumnName,
    Fields,
    FileReading,
    Label,
    Name,
    Reply,
    Rows,
    StrictFields,
    TableRequest,
    TableSource,
    Where,
)
from betaline.schemas.options import options_model

# Each has a file of its name under engine/families.
FamilyName = Literal[
    "ols",
    "ridge",
    "logistic",
    "softmax",
    "poisson",
    "negative_binomial",
    "gamma",
    "tweedie",
    "lasso",
    "elastic_net",
    "huber",
    "lad",
    "tls",
    "pcr",
    "lda",
    "perceptron",
    "mlp",
    "quantile",
    "qda",
]

ALIAS_PATTERN = r"^[A-Za-z][A-Za-z0-9._-]{0,127}$"


def _not_reserved(name: str) -> str:
    if name == "import":
        raise ValueError("`import` is reserved")
    return name


ModelName = Annotated[Name, AfterValidator(_not_reserved)]
Description = Annotated[str, Field(max_length=10_000)]
Panel = ColumnName | Annotated[list[ColumnName], Field(max_length=20)]
_Tag = Annotated[str, Field(max_length=500)]
Tags = Annotated[dict[_Tag, _Tag], Field(max_length=100)] | Annotated[list[_Tag], Field(max_length=100)]


if TYPE_CHECKING:

    class FitOptions(StrictFields): ...

else:
    FitOptions = options_model("FitOptions", get_args(FamilyName))


def option_values(given: FitOptions) -> dict[str, Any]:
    return {name: getattr(given, name) for name in FitOptions.model_fields}


class _FitCore(StrictFields):
    name: ModelName
    family: FamilyName
    data: TableSource = Field(description="The training rows.")
    formula: str | None = Field(None, description="R's notation, such as `y ~ a + log(b) + C(g)`.")
    target: ColumnName | None = Field(None, description="In place of `formula`: the column to predict.")
    features: list[ColumnName] | None = Field(None, description="With `target`. Default: every other column.")
    weights: ColumnName | None = Field(None, description="A column of weights, as in R's `lm` and `glm`.")
    exposure: ColumnName | None = Field(None, description="With a log link: a column that multiplies the mean.")
    offset: ColumnName | None = Field(None, description="A column added to the linear predictor.")
    time: ColumnName | None = Field(
        None, description="The column that orders the rows. Default, under `lag`: the only one of dates, or of years."
    )
    panel: Panel | None = Field(None, description="The columns that tell one series from another; `[]` for one series.")
    by: Panel | None = Field(None, description="Fit a model for each value of this column, or of these together.")
    positive_class: Label | None = Field(None, description="The event. Default: the last label, sorted unless ordered.")
    where: Where = None
    missing: Literal["drop", "error"] = Field("drop", description="What to do with a row that lacks a value.")
    strict: bool = Field(False, description="Turn any warning into a 422, and store nothing.")
    allow: list[ColumnName] | None = Field(None, max_length=100, description="Warning codes that `strict` lets pass.")
    keep_data: bool | None = Field(None, description="Keep the columns used, for diagnostics. Default: a setting.")
    description: Description | None = None
    tags: Tags | None = None


class FitRequest(TableRequest, FitOptions, _FitCore):
    pass


class _RefitCore(StrictFields):
    data: TableSource = Field(None, description="The training rows. Default: the model's source dataset, as it is now.")
    where: Where = Field(None, description="Which of the rows to use. Default: the model's own filter.")
    time: ColumnName | None = Field(None, description="The column that orders the rows. Default: the model's own.")
    panel: Panel | None = Field(None, description="The columns that tell the series apart. Default: the model's own.")
    strict: bool = Field(False, description="Turn any warning into a 422, and store nothing.")
    allow: list[ColumnName] | None = Field(None, max_length=100, description="Warning codes that `strict` lets pass.")
    keep_data: bool | None = Field(None, description="Keep the columns used. Default: if the model kept its own.")
    description: Description | None = Field(None, description="Default: the model's own.")
    tags: Tags | None = Field(None, description="Default: the model's own.")


class RefitRequest(TableRequest, _RefitCore):
    pass


class AliasRequest(StrictFields):
    version: int = Field(ge=1, lt=10**9)
    replaces: int | None = Field(
        None, ge=0, lt=10**9, description="The version that the alias must point at now, or 0 if it must be new."
    )


class Deletion(Fields):
    all: bool = Field(False, description="Needed with a bare name, and deletes every version.")


class Alias(Reply):
    name: str
    alias: str
    version: int
    previous_version: int | None


class ModelInput(Reply):
    name: str
    type: Literal["number", "category", "text"]
    levels: list[Label] | None = None
    min: float | None = None
    max: float | None = None
    may_be_missing: bool = Field(False, description="Whether a row may have null for it, or lack it. Only there if so.")


class ModelView(Fields):
    table: Literal["coefficients", "groups", "average"] = Field(
        "coefficients", description="Which table CSV, Arrow and Parquet give. The last two need `by`."
    )
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{1,12}$", description="Under `by`: the `next_cursor` of the page of groups before."
    )


class Coefficient(Reply):
    group: Label | None = Field(None, description="Under `by`: the group that it belongs to.")
    term: str
    class_: Label | None = Field(None, alias="class", description="Where each class has its own coefficients.")
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None
    standardized: float | None
    ratio: float | None = Field(description="The odds or rate ratio.")


class Statistics(Reply):
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    deviance: float | None
    null_deviance: float | None
    df_residual: int | float | None = Field(description="A whole number, except under credibility.")
    df_model: int | float | None
    pseudo_r_squared: float | None = Field(None, description="The share of the null deviance explained.")
    dispersion: float | None = Field(None, description="Pearson's χ² over its degrees of freedom.")
    theta: float | None = Field(None, description="The negative binomial's; null where it is infinite or unknown.")
    clusters: int | None = Field(None, description="Of clustered errors; with two columns, the fewer.")
    r_squared: float | None = None
    r_squared_centered: bool | None = Field(None, description="False without an intercept.")
    within_r_squared: float | None = Field(
        None, description="The share that the terms explain of the deviance that absorbed effects leave."
    )
    adj_r_squared: float | None = None
    residual_std_error: float | None = None
    f_statistic: float | None = None
    f_p_value: float | None = None
    scale: float | None = Field(None, description="The robust deviation of the residuals.")


class GroupFit(Reply):
    group: Label = Field(description="The value of the column `by`, or those of several joined by colons.")
    by: dict[str, Label] = Field(description="The same, by column.")
    rows: int
    statistics: Statistics | None
    penalty: float | None
    reason: str | None = Field(description="Why it has no fit, if it has none.")
    warnings: list[Caution]


class AverageCoefficient(Reply):
    term: str
    class_: Label | None = Field(None, alias="class", description="Where each class has its own coefficients.")
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    groups: int = Field(description="How many groups have an estimate of it.")


class CurvePoint(Reply):
    penalty: float
    mean_deviance: float | None
    std_error: float | None


class SelectionStep(Reply):
    action: Literal["start", "drop", "add"]
    term: str | None
    criterion: float | None


class ModelSource(Reply):
    """Which rows made a version."""

    dataset: str | None = Field(description="Null unless the rows were a stored dataset.")
    sha256: str | None = Field(description="The dataset's digest at the time of the fit.")
    where: str | None = Field(description="The condition that chose the training rows.")


class ModelSummary(Reply):
    name: str
    version: int
    family: str
    formula: str
    created_at: str
    aliases: list[str]
    description: str | None
    tags: Tags | None


class ModelReply(ModelSummary):
    options: dict[str, Any] = Field(description="The options in force. `penalty` is the number used.")
    data_sha256: str | None = Field(description="Of the columns used, whatever format they came in.")
    data_kept: bool
    source: ModelSource
    inputs: list[ModelInput]
    rows: Rows | None
    learnt: dict[str, dict[str, Any]] = Field(description="What the formula's functions have learnt, by their text.")
    classes: list[Label] | None
    positive_class: Label | None
    prediction_scale: str | None = Field(description="The transform of the target that predictions stay under.")
    converged: bool
    coefficients: list[Coefficient]
    multiply: list[str] | None = Field(None, description="A combination: the versions that it holds copies of.")
    absorbed: dict[str, int] | None = Field(None, description="The number of levels of each absorbed effect, if any.")
    by: list[str] | None = Field(None, description="The columns that name a group, if each has a fit of its own.")
    groups: list[GroupFit] | None = Field(None, description="Under `by`: a page of them, as in `coefficients`.")
    group_count: int | None = Field(None, description="Under `by`: the number of groups on all the pages.")
    next_cursor: str | None = Field(None, description="Under `by`: the `cursor` of the next page, if there is one.")
    average: list[AverageCoefficient] | None = Field(None, description="Under `by`: the mean over all the groups.")
    statistics: Statistics
    cross_validation: list[CurvePoint] | None
    steps: list[SelectionStep] | None
    reading: dict[str, FileReading]
    na_values: list[str] = Field(
        description="The fit's codes for missing, which hold in any rows that the model reads."
    )
    warnings: list[Caution]
