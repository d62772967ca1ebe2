"""From a recipe and a frame to a fitted model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from betaline.engine.design.builder import Layout
from betaline.engine.design.encoding import Encoding
from betaline.engine.design.frame import Frame
from betaline.engine.design.learning import learn_encoding
from betaline.engine.design.syntax import source_of
from betaline.engine.design.terms import Specification
from betaline.engine.estimate import Problem
from betaline.engine.model import Model, Recipe
from betaline.engine.observations import Selection, observe, select_rows
from betaline.engine.solvers.sandwich import default_lags
from betaline.engine.stepwise import select_terms
from betaline.engine.targets import is_plain, learn_classes
from betaline.errors import Notice, invalid, listing, quoted

MAX_COLUMNS = 100_000


@np.errstate(all="ignore")
def train(recipe: Recipe, frame: Frame, selection: Selection | None = None) -> Model:
    """`selection` narrows the rows, as cross-validation needs; by default every usable row is fitted."""
    selection = selection or select_rows(recipe, frame)
    if recipe.options.covariance == "hac" and recipe.options.hac_lags is None:
        recipe = replace(recipe, options=replace(recipe.options, hac_lags=default_lags(selection.counts.used)))
    model = _fit(recipe, recipe.specification, frame, selection)
    if recipe.options.select is None:
        return model
    refit = partial(_fit, recipe, frame=frame, selection=selection)
    specification, steps = select_terms(
        model, observe(recipe, model.layout, model.classes, frame, selection).source, refit
    )
    model = refit(specification)
    notice = Notice("after_selection", "The same rows chose the terms, so p-values and intervals are optimistic.")
    return replace(model, steps=tuple(steps), notices=(*model.notices, notice))


def _fit(recipe: Recipe, specification: Specification, frame: Frame, selection: Selection) -> Model:
    encoding = learn_encoding(specification, frame, selection.used, recipe.roles.offsets)
    _check_width(encoding)
    classes = learn_classes(recipe, frame, selection.used, encoding.scalings)
    source = observe(recipe, Layout(encoding), classes, frame, selection).source
    estimate = recipe.family.fit(Problem(source, encoding, len(classes.labels) if classes else 0, recipe.options))
    if np.isinf(estimate.coefficients).any() or np.isnan(estimate.statistics.get("deviance", 0)):
        raise invalid("out_of_range", "The fit overflowed. Rescale the largest and smallest columns.")
    notices = [*selection.notices, *_level_notices(encoding, source.rows), *estimate.notices]
    if not estimate.converged and estimate.link != "vote":  # which says so in its own words
        message = "The search stopped before it converged, so the estimates are rough. A (larger) `penalty` helps."
        notices.append(Notice("not_converged", message))
    return Model(recipe, encoding, replace(estimate, notices=()), classes, selection.counts, tuple(notices))


def _check_width(encoding: Encoding) -> None:
    if encoding.width == 0:
        raise invalid("invalid_formula", "The model has no terms and no intercept.", field="formula")
    if encoding.width <= MAX_COLUMNS and len(set(encoding.names)) < encoding.width:
        repeated = [name for name, count in Counter(encoding.names).items() if count > 1]
        detail = f"More than one column of the design would be named {listing(repeated)}. Remove or rename one."
        raise invalid("invalid_formula", detail, field="formula")
    if encoding.width > MAX_COLUMNS:
        widest = max(encoding.terms, key=lambda term: term.width)
        detail = f"The design has over {MAX_COLUMNS} columns, {widest.width} of them from {quoted(widest.label)}."
        raise invalid("too_many_columns", detail, field="formula")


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
