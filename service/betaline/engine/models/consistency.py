"""Check that the parts of a model that was read from a document agree, since anyone may have written it."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain

import numpy as np

from betaline.engine.data.frame import level_positions
from betaline.engine.formula.transforms import CategoryTransform, Learner, NumberTransform, transform_of
from betaline.engine.formula.variables import ColumnUse, calls_in, column_uses
from betaline.engine.models.model import Model
from betaline.engine.predictors import shape_faults
from betaline.errors import invalid, quoted


def check_consistency(model: Model, widest_design: int) -> None:
    if fault := next(
        chain(_encoding_faults(model, widest_design), _estimate_faults(model), _group_faults(model)), None
    ):
        raise invalid("invalid_model", f"The model does not hold together: {fault}.")


def _encoding_faults(model: Model, widest_design: int) -> Iterator[str]:
    encoding = model.encoding
    variables = encoding.specification.right_side
    inputs = encoding.input_named
    uses = column_uses(variables) + [ColumnUse(name, "number") for name in model.recipe.roles.offsets]
    for use in uses:
        column = inputs.get(use.name)
        if column is None:
            yield f"`inputs` lacks {quoted(use.name)}"
        elif (use.type == "number" or column.low is not None) and column.type != "number":
            yield f"{quoted(use.name)} must be a number"
        elif (use.type == "category" or (use.type is None and column.type != "number")) and column.levels is None:
            yield f"{quoted(use.name)} needs its levels"
        elif use.type == "text" and column.type == "number" and column.levels is None:
            yield f"{quoted(use.name)} must be text"
        elif column.levels and len(column.positions) < len(column.levels):
            yield f"{quoted(use.name)} has a level twice"
    if len(inputs) < len(encoding.inputs) or inputs.keys() - {use.name for use in uses}:
        yield "`inputs` holds a column twice, or one that no term uses"
    for call in calls_in([encoding.specification.target, *variables]):
        if isinstance(learner := encoding.transform(call), Learner) and not learner.is_consistent():
            yield f"`{learner.stored_in}` lacks {quoted(call.text)}, or holds what that could not have learnt"
    if bare := [name for name in encoding.needed if inputs[name].levels == ()]:
        yield f"{quoted(min(bare))} needs its levels"
    if not all(transform_of(call).tags.can_be_term for call in calls_in(variables)):
        yield "a term can only be a target"
    if not all(isinstance(offset, NumberTransform) for offset in encoding.offsets):
        yield "an offset must be one number"
    if not all(isinstance(part, CategoryTransform) for effect in encoding.absorbed for part in effect):
        yield "an absorbed effect must be of categories"
    if not 0 < encoding.width <= widest_design:
        yield f"its design has {encoding.width} columns"


def _group_faults(model: Model) -> Iterator[str]:
    if (segments := model.segments) is None:
        return
    if model.encoding.absorbed or model.encoding.credibility or len(set(model.recipe.by)) < len(model.recipe.by):
        yield "`by` needs distinct columns, and takes no absorbed effects or credibility"
    yield from segments.faults(model.encoding.width)
    if segments.batch is not None and (model.outputs > 1 or not model.recipe.family.batches):
        yield "this family has no `batch`"
    for group, estimate in segments.singles.items():
        if (
            type(estimate.predictor) is not type(model.predictor)
            or estimate.coefficients.shape != model.coefficients.shape
        ):
            yield "the groups have different kinds of fit"
        yield from _estimate_faults(model.of_group(group))


def _credibility_faults(model: Model) -> Iterator[str]:
    estimate = model.estimate
    width = model.encoding.width
    levels = sum(group.level_count + 1 for group in model.encoding.credibility)
    if levels and (model.outputs > 1 or not model.recipe.family.takes_credibility):
        yield "credibility belongs to likelihoods with one output"
    yield from shape_faults("level_factor", estimate.level_factor, (levels, None), width)
    yield from shape_faults("level_variances", estimate.level_variances, (levels,), width)
    yield from shape_faults("test_freedom", estimate.test_freedom, (width,), width)
    if levels and estimate.factor is not None:
        if estimate.level_factor is None or estimate.level_variances is None:
            yield "with credibility, `factor` needs `level_factor` and `level_variances`"
        elif estimate.level_factor.shape[1] < estimate.factor.shape[1] or (estimate.level_variances < 0).any():
            yield "`level_factor` has too few columns, or a level's variance is negative"


def _estimate_faults(model: Model) -> Iterator[str]:
    estimate = model.estimate
    classes = model.classes
    width = model.encoding.width
    count = model.class_count
    if model.predictor.classes != count or (
        count == 0 and model.recipe.family.target in ("classes", "classes_or_shares")
    ):
        yield "`classes` and the link disagree"
    if classes and (len(level_positions(classes.labels)) < count or (classes.positive is None) == (count == 2)):
        yield "`classes` needs distinct labels, and `positive` exactly where there are two"
    yield from shape_faults("coefficients", estimate.coefficients, (None, width), width)
    yield from model.predictor.faults(width)
    yield from shape_faults("std_errors", estimate.std_errors, (model.outputs, width), width)
    yield from shape_faults("deviations", estimate.deviations, (width,), width)
    yield from shape_faults("means", estimate.means, (width,), width)
    yield from shape_faults("center", estimate.center, (width,), width)
    yield from shape_faults("factor", estimate.factor, (width, None), width)
    yield from shape_faults("dependencies", estimate.dependencies, (None, width), width)
    yield from shape_faults("escapes", estimate.separating_directions, (None, width), width)
    yield from shape_faults("lone_directions", estimate.lone_directions, (None, width), width)
    yield from shape_faults("score_tests", estimate.score_tests, (3, width), width)
    yield from _credibility_faults(model)
    effects = model.encoding.absorbed
    if len(effects) != (0 if estimate.absorbed is None else len(estimate.absorbed.levels.keys)):
        yield "`absorbed` and `absorbed_terms` disagree"
    elif estimate.absorbed is not None:
        if not (model.encoding.intercept and estimate.center is not None and model.recipe.family.absorbs):
            yield "absorbed effects need an intercept, a `center`, and a family that takes them"
        yield from estimate.absorbed.faults(model.encoding)
    if estimate.curve is not None:
        for name, values in asdict(estimate.curve).items():
            yield from shape_faults(f"curve.{name}", values, (estimate.curve.penalties.size,), width)
    if model.encoding.bounded:
        low, high = model.encoding.bounds
        if model.encoding.bounded.keys() - set(model.encoding.names):
            yield "`bounds` names a term that it lacks"
        if model.segments is None and ((estimate.coefficients < low) | (estimate.coefficients > high)).any():
            yield "a coefficient lies beyond its `bounds`"
    if np.isinf(estimate.coefficients).any():
        yield "a coefficient is not finite"
    if estimate.std_errors is not None and (estimate.std_errors < 0).any():
        yield "a standard error is negative"
    if model.outputs > 1 and estimate.factor is not None:
        yield "`factor` belongs to models with one output"
