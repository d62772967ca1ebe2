"""From a recipe and a frame to a fitted model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from betaline.engine.design.builder import Layout
from betaline.engine.design.encoding import Encoding
from betaline.engine.design.frame import Frame, Label
from betaline.engine.design.learning import learn_encoding
from betaline.engine.design.syntax import source_of
from betaline.engine.design.terms import Specification
from betaline.engine.estimate import Problem
from betaline.engine.limits import Limits, fit_bytes
from betaline.engine.model import Classes, Model, Recipe, RowCounts
from betaline.engine.observations import Selection, observe, select_rows
from betaline.engine.solvers.sandwich import default_lags
from betaline.engine.solvers.source import Source
from betaline.engine.stepwise import select_terms
from betaline.engine.targets import classes_of, is_plain, target_labels
from betaline.errors import Notice, invalid, listing

UNLIMITED = Limits()


@np.errstate(all="ignore")
def train(recipe: Recipe, frame: Frame, selection: Selection | None = None, limits: Limits = UNLIMITED) -> Model:
    """`selection` narrows the rows, as cross-validation needs; by default every usable row is fitted."""
    selection = selection or select_rows(recipe, frame)
    if recipe.options.covariance == "hac" and recipe.options.hac_lags is None:
        recipe = replace(recipe, options=replace(recipe.options, hac_lags=default_lags(selection.counts.used)))
    fit = partial(_fit_frame, recipe, frame, selection, limits)
    model = fit(recipe.specification)
    if recipe.options.select is None:
        return model
    specification, steps = select_terms(
        model, observe(recipe, model.layout, model.classes, frame, selection).source, fit
    )
    model = fit(specification)
    notice = Notice("after_selection", "The same rows chose the terms, so p-values and intervals are optimistic.")
    return replace(model, steps=tuple(steps), notices=(*model.notices, notice))


def _fit_frame(recipe: Recipe, frame: Frame, selection: Selection, limits: Limits, terms: Specification) -> Model:
    encoding = learn_encoding(terms, frame, selection.used, recipe.roles.offsets)
    labels = target_labels(recipe, frame, selection.used, encoding.scalings)
    layout, classes = plan_fit(recipe, encoding, labels, frame.rows, limits)
    source = observe(recipe, layout, classes, frame, selection).source
    return fit_source(recipe, encoding, classes, source, selection.counts, selection.notices)


def plan_fit(
    recipe: Recipe, encoding: Encoding, labels: tuple[Label, ...] | None, rows_held: int, limits: Limits
) -> tuple[Layout, Classes | None]:
    """Refuses a fit that makes no sense, or is past a limit."""
    limits.check_encoding(encoding)
    if encoding.width == 0:
        raise invalid("invalid_formula", "The model has no terms and no intercept.", field="formula")
    if repeated := [name for name, count in Counter(encoding.names).items() if count > 1]:
        detail = f"More than one column of the design would be named {listing(repeated)}. Remove or rename one."
        raise invalid("invalid_formula", detail, field="formula")
    layout, classes = Layout(encoding), None if labels is None else classes_of(recipe, labels, limits)
    limits.check_memory(fit_bytes(recipe, layout, len(classes.labels) if classes else 0, rows_held))
    return layout, classes


def fit_source(
    recipe: Recipe,
    encoding: Encoding,
    classes: Classes | None,
    source: Source,
    rows: RowCounts,
    of_rows: Iterable[Notice],
) -> Model:
    estimate = recipe.family.fit(Problem(source, encoding, len(classes.labels) if classes else 0, recipe.options))
    if np.isinf(estimate.coefficients).any() or np.isnan(estimate.statistics.get("deviance", 0)):
        raise invalid("out_of_range", "The fit overflowed. Rescale the largest and smallest columns.")
    notices = [*of_rows, *_level_notices(encoding, source.rows), *estimate.notices]
    if not estimate.converged and estimate.link != "vote":  # which says so in its own words
        advice = " A (larger) `penalty` helps." if "penalty" in recipe.family.accepts else ""
        notices.append(
            Notice("not_converged", f"The search stopped before it converged, so the estimates are rough.{advice}")
        )
    return Model(recipe, encoding, replace(estimate, notices=()), classes, rows, tuple(notices))


def _level_notices(encoding: Encoding, rows: int) -> Iterator[Notice]:
    levels = {column.name: len(column.levels) for column in encoding.inputs if column.levels is not None}
    if constant := [name for name, count in levels.items() if count == 1]:
        yield Notice(
            "single_level", f"These columns have one level only, so they explain nothing: {listing(constant)}."
        )
    if unique := [name for name, count in levels.items() if count == rows > 5]:
        message = f"These columns differ in every row, like identifiers: {listing(unique)}. Remove them with `- name`."
        yield Notice("identifier_column", message)


def scale_of(model: Model) -> str | None:
    """The transform of the target that predictions stay under, if there is one."""
    target = model.encoding.specification.target
    return None if is_plain(target) else source_of(target)
