"""The product of several models' predictions, such as a frequency times a severity, as one model.

Its score is the sum of the logarithms of the parts' means, under a log link. Each part is an effect of the encoding,
with no design columns, so whatever scores, checks or exports a model does the same for this one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Frame, Input, merged_levels
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.formula.design import Design
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.row_problems import RowProblem
from betaline.engine.formula.syntax import Expression, FunctionCall, Symbol, Variable, columns_of, source_of
from betaline.engine.formula.terms import Specification
from betaline.engine.formula.transforms import Learner, NumberTransform, Transform
from betaline.engine.formula.variables import is_plain
from betaline.engine.models.as_sql import score_as_sql
from betaline.engine.models.estimability import Dependencies, not_estimable
from betaline.engine.models.model import Model
from betaline.engine.models.recipe import Method, Recipe, Roles
from betaline.engine.models.row_checks import (
    missing_values,
    occurring,
    problem_rows,
    total_offset,
    undefined_terms,
)
from betaline.engine.numerics.arrays import Floats
from betaline.engine.predictors import StoredPredictor
from betaline.engine.sql.arithmetic import logarithm
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import InvalidInputError, invalid, quoted


def has_log_link(model: Model) -> bool:
    glm = model.predictor.glm
    return glm is not None and model.classes is None and glm.link.gives_ratios


@dataclass(frozen=True, kw_only=True)
class PartScore(NumberTransform):
    """The logarithm of one part's mean. Its operands are the part's variables, as that part learnt them."""

    ref: str
    model: Model

    @property
    def label(self) -> str:
        return self.ref

    @cached_property
    def _dependencies(self) -> Dependencies | None:
        return Dependencies.of(self.model)

    def _score(self, design: Design) -> Floats:
        model = self.model
        scores = model.scores(design, total_offset(design.frame, model.recipe.roles, model.encoding))
        return np.asarray(model.predictor.eta(scores) if has_log_link(model) else np.log(model.predictor.means(scores)))

    @np.errstate(all="ignore")
    def evaluate(self, frame: Frame) -> Floats:
        return self._score(Design(self.model.plan, frame))

    def problems(self, frame: Frame) -> list[RowProblem]:
        """As when the part scores the rows itself, only a row's first cause is named."""
        found = occurring([*super().problems(frame), *(each for one in self.operands for each in one.unplaced(frame))])
        design = Design(self.model.plan, frame, ())
        later = [*undefined_terms(design), *not_estimable(self.model, design, self._dependencies)]
        if not has_log_link(self.model):
            cause = f"{self.ref} predicts no amount above 0"
            rows = ~np.isfinite(self._score(design))
            later += [RowProblem("out_of_range", each.name, rows, lambda _: cause) for each in self._inputs[:1]]
        for problem in occurring(later):
            causes = [*missing_values(frame, self.operands), *(each for each in found if not each.is_warning)]
            found.append(replace(problem, rows=problem.rows & ~problem_rows(causes, frame.rows)))
        return found

    @property
    def _inputs(self) -> tuple[Input, ...]:
        return self.model.encoding.inputs

    def sql(self, query: Query) -> Sql:
        """It is NULL in any row that the part refuses, so it needs no conditions beside it."""
        score = score_as_sql(query, self.model)
        glm = self.model.predictor.glm
        assert glm is not None
        if has_log_link(self.model):
            return score
        return query.double(logarithm(query, query.double(glm.link.inverse_in_sql(query, score))))

    def sql_missing_rows(self, query: Query) -> list[Sql]:
        return []

    def sql_problems(self, query: Query) -> list[Sql]:
        return []


@dataclass(frozen=True)
class _PartsSpecification(Specification):
    """It has no terms, and reads all that the parts read."""

    read: tuple[Variable, ...] = field(default=(), kw_only=True)

    @property
    def right_side(self) -> list[Variable]:
        return list(self.read)


@dataclass(frozen=True, kw_only=True)
class _PartsEncoding(Encoding):
    scores: tuple[PartScore, ...]

    @cached_property
    def transforms(self) -> dict[Variable, Transform]:
        return {score.call: score for score in self.scores}

    @cached_property
    def effects(self) -> Sequence[NumberTransform]:
        return self.scores

    @cached_property
    def learners(self) -> dict[str, Learner]:
        """Two parts may have learnt different things under one text."""
        return {
            f"{each.ref}: {text}": one for each in self.scores for text, one in each.model.encoding.learners.items()
        }

    @cached_property
    def formula(self) -> str:
        return f"{source_of(self.specification.target)} ~ {' * '.join(score.ref for score in self.scores)}"


@dataclass(frozen=True, kw_only=True)
class Combination(Model):
    """It is judged as a Tweedie model is, since a loss is often 0. The exposure of one part is its own."""

    parts: tuple[PartScore, ...]

    @cached_property
    def prediction_scale(self) -> str | None:
        return None


def parts_of(model: Model) -> list[Model]:
    """The models whose predictions multiply to this one's, which is the model itself unless it is a combination."""
    return [part.model for part in model.parts] if isinstance(model, Combination) else [model]


def refuse_combination(model: Model, what: str) -> None:
    """`what` is something that only a single fit has."""
    if isinstance(model, Combination):
        refs = " and ".join(part.ref for part in model.parts)
        detail = f"The model is the product of {refs}, and was not fitted itself. Ask its parts for {what}."
        raise invalid("is_combination", detail)


def combine(parts: Sequence[tuple[str, Model]], target: Variable, power: float | None = None) -> Combination:
    """From models with the refs that name them. `power` is that of the Tweedie deviance."""
    for ref, model in parts:
        _check_part(ref, model)
    models = [model for _, model in parts]
    lead = _lead(models)
    exposure = models[lead].recipe.roles.exposure if has_log_link(models[lead]) else None
    scores = tuple(_score_of(at, *part, lends_exposure=at == lead and bool(exposure)) for at, part in enumerate(parts))
    read = dict.fromkeys(variable for score in scores for variable in _variables(score.model))
    specification = _PartsSpecification(target, (), intercept=True, read=tuple(read))
    na_values = tuple(dict.fromkeys(value for model in models for value in model.recipe.na_values))
    method = replace(
        Method.of("tweedie", power=power), roles=Roles(_weights(models[lead]), exposure), na_values=na_values
    )
    learnt = {text: each for model in models for text, each in model.encoding.learnt.items()}
    encoding = _PartsEncoding(specification, tuple(_inputs(models)), learnt, scores=scores)
    is_arithmetic = not any(isinstance(node, Learner) or node.tags.counts_trials for node in encoding.target.nodes())
    if not (is_arithmetic and isinstance(encoding.target, NumberTransform)):
        raise invalid("invalid_formula", "`target` must be a column of amounts, or arithmetic on some.", field="target")
    stored = StoredPredictor("log", np.zeros((1, 1)), 0)
    estimate = Estimate(method.family.predictor(stored, method.options, {}))
    return Combination(Recipe(**vars(method), specification=specification), encoding, estimate, parts=scores)


def _not_combinable(detail: str) -> InvalidInputError:
    return invalid("not_combinable", detail, field="multiply")


def _check_part(ref: str, model: Model) -> None:
    target = model.encoding.specification.target
    if model.predictor.glm is None:
        raise _not_combinable(f"{ref} predicts neither one amount nor the probability of one event.")
    if model.encoding.lags:
        raise _not_combinable(f"{ref} uses lag(), so its prediction depends on more than the row.")
    if model.segments is not None:
        raise _not_combinable(f"{ref} has a fit for each group. Use the group as a term instead of in `by`.")
    if model.classes is None and not is_plain(target) and _quotient(target) is None:
        detail = f"{ref} predicts {source_of(target)}, which is no amount. Fit the amount itself, as with gamma."
        raise _not_combinable(detail)


def _lead(models: Sequence[Model]) -> int:
    """The part that counts events, and so was fitted to the whole book: the others are of the amount of one."""

    def rank(at: int) -> tuple[bool, bool]:
        model = models[at]
        divisors = [pair[1] for each in models if (pair := _quotient(each.encoding.specification.target))]
        counted = columns_of(model.encoding.specification.target)[0]
        is_counted = counted in divisors or any(each.recipe.roles.weights == counted.name for each in models)
        return model.recipe.roles.exposure is not None, is_counted or model.classes is not None

    return max(range(len(models)), key=rank)


def _weights(lead: Model) -> str | None:
    """A rate is weighted by its exposure, and so is the loss for a unit of that."""
    return lead.recipe.roles.weights if _quotient(lead.encoding.specification.target) else None


def _variables(model: Model) -> list[Variable]:
    return [*model.encoding.specification.right_side, *map(Symbol, model.recipe.roles.offsets)]


def _score_of(place: int, ref: str, model: Model, *, lends_exposure: bool) -> PartScore:
    if lends_exposure:
        model = replace(model, recipe=replace(model.recipe, roles=replace(model.recipe.roles, exposure=None)))
    variables = _variables(model)
    operands = tuple(model.encoding.transforms.get(each) or model.encoding.transform(each) for each in variables)
    return PartScore(FunctionCall("part", tuple(variables), (place,), ref), operands, ref=ref, model=model)


def _inputs(models: Sequence[Model]) -> Iterator[Input]:
    """A column has every level that a part knows, and the range within which no part extrapolates."""
    by_name: dict[str, list[Input]] = {}
    for column in (column for model in models for column in model.encoding.inputs):
        by_name.setdefault(column.name, []).append(column)
    for name, columns in by_name.items():
        types = {column.type for column in columns}
        if len(types) > 1 and "text" in types:
            raise _not_combinable(f"One part reads {quoted(name)} as text, and another does not.")
        levels = None
        for own in (column.levels for column in columns if column.levels is not None):
            levels = own if levels is None or levels == own else merged_levels(levels, own)
        low = max((column.low for column in columns if column.low is not None), default=None)
        high = min((column.high for column in columns if column.high is not None), default=None)
        yield Input(name, "number" if "number" in types else columns[0].type, levels, low, high)


def _quotient(target: Expression) -> tuple[Variable, Variable] | None:
    match target:
        case FunctionCall("I", (inner,)):
            return _quotient(inner)
        case FunctionCall("/", (Symbol() | FunctionCall() as above, Symbol() | FunctionCall() as below)):
            return above, below
    return None


def usual_target(models: Sequence[Model]) -> str:
    """What the product predicts, in formula notation: the total of which the last part other than the lead is a mean.

    For `claims` that is `cost`, beside `I(cost / claims)` or `cost`. A mean weighted by `claims` is multiplied by them.
    """
    at = _lead(models)
    lead = models[at].encoding.specification.target
    count, unit = _quotient(lead) or (lead, None)
    amount = [model for place, model in enumerate(models) if place != at][-1]
    own = amount.encoding.specification.target
    total = source_of(own)
    if (quotient := _quotient(own)) is not None and quotient[1] == count:
        total = source_of(quotient[0])
    elif isinstance(count, Symbol) and amount.recipe.roles.weights == count.name and models[at].classes is None:
        total = f"ifelse({source_of(count)} > 0, {source_of(count)} * {total}, 0)"
    if unit is not None:
        return f"I(({total}) / ({source_of(unit)}))"
    return total if quotient is None or isinstance(quotient[0], Symbol) else f"I({total})"
