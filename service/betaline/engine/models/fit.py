"""From a formula, rows and a method to a fitted model. Levels, centres and classes come from all of the rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from betaline.engine.data.dataset import Dataset
from betaline.engine.data.frame import Frame
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.named_arrays import NamedArrays, frame_of
from betaline.engine.data.sampling import stacked
from betaline.engine.data.source import Source
from betaline.engine.data.streamed import StreamedSource
from betaline.engine.fitting.bounds import check_bounds
from betaline.engine.fitting.credibility import fit_credibility
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.fitting.options import SELECT
from betaline.engine.formula.design import ColumnPlan
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.grammar import parse_formula
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.terms import Specification
from betaline.engine.models.absorbing import fit_absorbing
from betaline.engine.models.averages import with_averages
from betaline.engine.models.census import Census, learn_encoding, take_census
from betaline.engine.models.fold_plans import plan_folds
from betaline.engine.models.limits import Limits, fit_bytes
from betaline.engine.models.model import Classes, Model, RowCounts
from betaline.engine.models.observations import observe, select_rows
from betaline.engine.models.recipe import Method, Recipe, specify
from betaline.engine.models.relearning import Relearning
from betaline.engine.models.score_tests import with_score_tests
from betaline.engine.models.segment_fit import fit_segments
from betaline.engine.models.stepwise import select_terms
from betaline.engine.models.weights import with_weights_settled
from betaline.errors import InvalidInputError, Notice, invalid, listing

UNLIMITED = Limits()


@np.errstate(all="ignore")
def fit(
    formula: str | Specification, data: NamedArrays | Frame | Dataset, method: Method, limits: Limits = UNLIMITED
) -> Model:
    """For example, `fit("y ~ log(x) + g", {"y": …, "x": …, "g": …}, Method.of("poisson", covariance="hc1"))`.

    Rows that have been read already come as a `Frame`, and rows that are read for each sweep as a `Dataset`.
    """
    if isinstance(formula, str):
        formula = specify(parse_formula(formula), [] if isinstance(data, Frame | Dataset) else list(data), method)
    recipe = Recipe.combining(method, formula)
    if not isinstance(data, Dataset):
        data = Dataset.of(data if isinstance(data, Frame) else frame_of(data, recipe.needs))
    if not data.in_memory and (obstacle := recipe.streaming_obstacle):
        raise invalid("cannot_stream", f"With {obstacle}, the rows must be in memory.")
    if recipe.where is not None:
        data = data.changed(recipe.needs, partial(_filtered, recipe.where))
    model, source = _fit_terms(recipe, recipe.specification, data, limits)
    if recipe.by:
        return model
    if recipe.options[SELECT] is None:
        return _finished(model, source)
    assert isinstance(source, MemorySource)
    chosen, steps = select_terms(model, source, lambda terms: _fit_terms(recipe, terms, data, limits)[0])
    model = _finished(*_fit_terms(recipe, chosen, data, limits))
    message = (
        "The same rows chose the terms, so tests and confidence intervals would be too hopeful, and are null. "
        "Fitting the chosen `formula` without `select` gives the textbook ones."
    )
    notice = Notice("after_selection", message)
    return replace(model, steps=tuple(steps), notices=(*model.notices, notice))


def _finished(model: Model, source: Source) -> Model:
    """With what the candidates of a selection can do without."""
    tested = None if model.encoding.credibility else source  # a score test would take the levels' effects as known
    return with_averages(with_score_tests(model, tested), source)


def _filtered(where: RowFilter, frame: Frame) -> Frame:
    """A frame whose rows have been chosen already, as a fold's are, is left as it is."""
    return where.applied(frame) if frame.eligible is None else frame


def _fit_terms(recipe: Recipe, terms: Specification, data: Dataset, limits: Limits) -> tuple[Model, Source]:
    """The recipe's own terms decide which rows count, so that every step of a selection has the same rows."""
    census = take_census(recipe, terms, data, limits)
    census.completeness.check()
    notices = [*census.notices, *census.completeness.notices()]
    if not recipe.by:  # else each group's own rows decide
        recipe = replace(recipe, options=recipe.covariance.settled(census.completeness.used))
    recipe = with_weights_settled(recipe, census.weights, census.weight / census.completeness.used)
    recipe.check_credibility()  # again, now that the weights are known
    encoding, classes = learn_encoding(recipe, terms, data, census, limits)
    class_count = len(classes.labels) if classes else 0
    _check_design(encoding, limits)
    if encoding.bounded and not recipe.in_fold:
        check_bounds(encoding)
    plan = ColumnPlan(encoding)
    rows_held = max(partition.rows for partition in census.partitions)
    group_counts = [len(labels) for labels in census.groups]
    limits.check_memory(fit_bytes(recipe, plan, class_count, census.completeness.used, rows_held, group_counts))
    source = _source(recipe, plan, classes, data, census)
    training = _training(recipe, encoding, classes, source, data)
    if encoding.taught_by_target:
        relearning = Relearning(
            recipe, encoding, classes, data, lambda other: _source(recipe, ColumnPlan(other), classes, data, census)
        )
        training = replace(training, relearnt_splits=relearning.splits)
    family = recipe.family
    segments = None
    if recipe.by:
        estimate, segments = fit_segments(recipe, plan, classes, source, data, limits, _fit_group)
    elif encoding.credibility:
        found = fit_credibility(training, family.glm(recipe.options), family.fit, family.option_named)
        estimate, source = found.estimate, found.source
        encoding = replace(encoding, learnt={**encoding.learnt, **found.learnt})
    elif encoding.absorbed:
        estimate, source = fit_absorbing(recipe, training, limits)
    else:
        estimate = family.fit(training)
    counts = census.completeness.counts
    used = source.rows if segments is None else int(segments.rows[segments.is_fitted[:-1]].sum())
    counts = replace(counts, used=used, dropped=counts.dropped + counts.used - used)
    notices += [*_encoding_notices(encoding, source.rows), *_checked_notices(recipe, estimate)]
    recipe = replace(recipe, weight_unit=1.0)
    model = Model(recipe, encoding, replace(estimate, notices=()), classes, counts, tuple(notices), segments=segments)
    return model, source


def _training(recipe: Recipe, encoding: Encoding, classes: Classes | None, source: Source, data: Dataset) -> Training:
    labels = tuple(classes.labels[position] for position in classes.order) if classes else ()
    folds = cache(lambda folds: plan_folds(folds, recipe, encoding, classes, data))
    return Training(source, encoding, len(labels), recipe.options, labels, plan_folds=folds)


def _fit_group(recipe: Recipe, plan: ColumnPlan, classes: Classes | None, source: Source, data: Dataset) -> Model:
    estimate = recipe.family.fit(_training(recipe, plan.encoding, classes, source, data))
    notices = tuple(_checked_notices(recipe, estimate))
    return _finished(Model(recipe, plan.encoding, estimate, classes, RowCounts(source.rows, 0), notices), source)


def _checked_notices(recipe: Recipe, estimate: Estimate) -> list[Notice]:
    """The warnings about an estimate. Refuses one that has overflowed."""
    if np.isinf(estimate.coefficients).any() or np.isnan(estimate.statistics.get("deviance", 0)):
        raise invalid("out_of_range", "The fit overflowed. Rescale the largest and smallest columns.")
    notices = list(estimate.notices)
    if not (estimate.converged or recipe.family.explains_stopping):
        advice = " A (larger) `penalty` helps." if "penalty" in recipe.family.accepts else ""
        message = f"The search stopped before it converged, so the estimates are rough and have no errors.{advice}"
        notices.append(Notice("not_converged", message))
    return notices


def _check_design(encoding: Encoding, limits: Limits) -> None:
    limits.check_encoding(encoding)
    if encoding.width == 0:
        raise invalid("invalid_formula", "The model has no terms and no intercept.", field="formula")
    if repeated := [name for name, count in Counter(encoding.names).items() if count > 1]:
        detail = f"More than one column of the design would be named {listing(repeated)}. Remove or rename one."
        raise invalid("invalid_formula", detail, field="formula")


def _source(recipe: Recipe, plan: ColumnPlan, classes: Classes | None, data: Dataset, census: Census) -> Source:
    encoding = plan.encoding
    load = data.reading(recipe.needs, partial(_observed, recipe, plan, classes))
    if data.in_memory:
        return load(census.partitions[0]).shifted()
    load_targets = load
    if not census.completeness.counts.dropped:  # else it takes every column to tell which rows count
        bare = replace(recipe, specification=replace(recipe.specification, terms=(), absorbed=(), by=()))
        bare_plan = ColumnPlan(replace(encoding, specification=bare.specification))
        load_targets = data.reading(bare.needs, partial(_observed, bare, bare_plan, classes))
    return StreamedSource(
        data.run,
        load,
        load_targets,
        [(partition, None) for partition in census.partitions],
        census.completeness.used,
        census.weight / recipe.weight_unit,
        encoding.width,
        encoding.intercept,
        with_offset=recipe.has_offset,
        sampled=_sampled(recipe, plan, classes, census),
    ).shifted()


def _sampled(recipe: Recipe, plan: ColumnPlan, classes: Classes | None, census: Census) -> MemorySource | None:
    frame = stacked(census.sample)
    try:
        return None if frame is None else _observed(recipe, plan, classes, frame)
    except InvalidInputError:
        return None  # the first sweep meets the same fault, and knows its row's number


def _observed(recipe: Recipe, plan: ColumnPlan, classes: Classes | None, frame: Frame) -> MemorySource:
    return observe(recipe, plan, classes, frame, select_rows(recipe, frame)).source


def _encoding_notices(encoding: Encoding, rows: int) -> Iterator[Notice]:
    nodes = (node for tree in (encoding.target, *encoding.transforms.values()) for node in tree.nodes())
    yield from dict.fromkeys(notice for node in nodes for notice in node.notices())
    in_terms = set(replace(encoding.specification, by=()).columns)
    levels = {each.name: len(each.levels) for each in encoding.inputs if each.levels and each.name in in_terms}
    if constant := [name for name, count in levels.items() if count == 1]:
        message = f"These columns have one level only, so they explain nothing: {listing(constant)}."
        yield Notice("single_level", message)
    if unique := [name for name, count in levels.items() if count == rows > 5]:
        message = f"These columns differ in every row, like identifiers: {listing(unique)}. Remove them with `- name`."
        yield Notice("identifier_column", message)
