"""Between the engine's models and their portable documents. An imported document is checked whole."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from pydantic import ValidationError

from betaline.engine.design.encoding import Encoding, Input
from betaline.engine.design.expressions import Scaling
from betaline.engine.design.frame import level_positions
from betaline.engine.design.grammar import parse_formula, parse_variable
from betaline.engine.design.learning import calls_in, demands
from betaline.engine.design.syntax import columns_of, source_of
from betaline.engine.design.terms import Specification, Term
from betaline.engine.estimate import Estimate
from betaline.engine.links import CLASS_LINKS
from betaline.engine.model import Classes, Model, Recipe, Roles, RowCounts, Step
from betaline.engine.solvers.tuning import PenaltyCurve
from betaline.errors import Notice, invalid, quoted
from betaline.operations.recipes import family_options
from betaline.schemas.documents import EstimateDocument, ModelDocument
from betaline.settings import WIDEST_DESIGN


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _or_nan(value: float | None) -> float:
    return np.nan if value is None else value


def document_of(model: Model, **particulars: Any) -> ModelDocument:
    """`particulars` are the fields that the engine does not know: the name, the formula as written and so on."""
    recipe, encoding, estimate = model.recipe, model.encoding, model.estimate
    specification = encoding.specification
    inputs = [
        {"name": column.name, "type": column.type, "levels": column.levels, "min": column.low, "max": column.high}
        for column in encoding.inputs
    ]
    numbers = {each.name: getattr(estimate, each.name) for each in fields(Estimate) if each.name != "notices"}
    numbers |= {
        "statistics": {name: finite(value) for name, value in estimate.statistics.items()},
        "target_deviation": finite(estimate.target_deviation),
        "curve": estimate.curve and asdict(estimate.curve),
    }
    return _validated(
        {
            "format": "betaline-model",
            "format_version": 1,
            "family": recipe.family_name,
            "target": source_of(specification.target),
            "terms": _sources(specification.terms),
            "candidate_terms": _sources(recipe.specification.terms) if recipe.options.select else None,
            "intercept": specification.intercept,
            **asdict(recipe.roles),
            "missing": recipe.missing,
            "na_values": recipe.na_values,
            "options": asdict(recipe.options),
            "inputs": inputs,
            "scalings": {text: (each.center, each.scale) for text, each in encoding.scalings.items()},
            "roundings": {text: each.rounding for text, each in encoding.scalings.items() if each.rounding},
            "vocabularies": encoding.vocabularies,
            "classes": model.classes and asdict(model.classes),
            "estimate": numbers,
            "rows": model.rows and asdict(model.rows),
            "steps": [asdict(step) | {"criterion": finite(step.criterion)} for step in model.steps],
            "warnings": [asdict(notice) for notice in model.notices],
            **particulars,
        }
    )


def _validated(content: dict[str, Any]) -> ModelDocument:
    try:
        return ModelDocument.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        detail = f"The model cannot be stored, because of {quoted(fault['input'])} in its `{place}`: {fault['msg']}."
        raise invalid("invalid_model", detail) from None


def _sources(terms: Sequence[Term]) -> list[list[str]]:
    return [[source_of(variable) for variable in term] for term in terms]


def model_from(document: ModelDocument) -> Model:
    target = parse_formula(f"{document.target} ~ 1").target

    def specify(terms: list[list[str]]) -> Specification:
        return Specification(target, tuple(tuple(map(parse_variable, term)) for term in terms), document.intercept)

    inputs = tuple(
        Input(each.name, each.type, None if each.levels is None else tuple(each.levels), each.min, each.max)
        for each in document.inputs
    )
    vocabularies = {text: tuple(words) for text, words in document.vocabularies.items()}
    scalings = {text: Scaling(*pair, document.roundings.get(text, 0.0)) for text, pair in document.scalings.items()}
    encoding = Encoding(specify(document.terms), inputs, scalings, vocabularies)
    given = document.classes
    classes = None if given is None else Classes(tuple(given.labels), given.positive, given.shares)
    recipe = Recipe(
        document.family,
        specify(document.candidate_terms) if document.candidate_terms else encoding.specification,
        Roles(document.weights, document.exposure, document.offset),
        family_options(document.family, document.options),
        classes.labels[classes.positive] if classes and classes.positive is not None else None,
        document.missing,
        tuple(document.na_values),
    )
    model = Model(
        recipe,
        encoding,
        _estimate_from(document.estimate),
        classes,
        None if document.rows is None else RowCounts(document.rows.used, document.rows.dropped),
        tuple(Notice(notice.code, notice.message) for notice in document.warnings),
        tuple(Step(step.action, step.term, _or_nan(step.criterion)) for step in document.steps),
    )
    for check in (_encoding_faults, _estimate_faults):
        if fault := next(check(model), None):
            raise invalid("invalid_model", f"The model does not hold together: {fault}.")
    return model


def _estimate_from(document: EstimateDocument) -> Estimate:
    values: dict[str, Any] = dict(document) | {
        "statistics": {name: _or_nan(value) for name, value in document.statistics.items()},
        "target_deviation": _or_nan(document.target_deviation),
        "curve": document.curve and PenaltyCurve(**dict(document.curve)),
    }
    return Estimate(**values)


def _encoding_faults(model: Model) -> Iterator[str]:
    encoding = model.encoding
    variables, inputs = encoding.specification.variables, encoding.input_named
    needs = [need for variable in variables for need in demands(variable)]
    for name, demand in [*needs, *((name, "number") for name in model.recipe.roles.offsets)]:
        column = inputs.get(name)
        if column is None:
            yield f"`inputs` lacks {quoted(name)}"
        elif (demand == "number" or column.low is not None) and column.type != "number":
            yield f"{quoted(name)} must be a number"
        elif (demand == "category" or (demand is None and column.type != "number")) and not column.levels:
            yield f"{quoted(name)} needs its levels"
        elif demand == "text" and column.type == "number" and column.levels is None:
            yield f"{quoted(name)} must be text"
        elif column.levels and len(column.positions) < len(column.levels):
            yield f"{quoted(name)} has a level twice"
    if len(inputs) < len(encoding.inputs) or inputs.keys() - {name for name, _ in needs} - {
        *model.recipe.roles.offsets
    }:
        yield "`inputs` holds a column twice, or one that no term uses"
    for call in calls_in([encoding.specification.target, *variables], "center", "scale"):
        if call.text not in encoding.scalings or not encoding.scalings[call.text].scale > 0:
            yield f"`scalings` lacks {quoted(call.text)}"
    for call in calls_in(variables, "words"):
        if call.text not in encoding.vocabularies:
            yield f"`vocabularies` lacks the words of {quoted(columns_of(call)[0].name)}"
    if not 0 < encoding.width <= WIDEST_DESIGN:
        yield f"its design has {encoding.width} columns"


def _estimate_faults(model: Model) -> Iterator[str]:
    estimate, classes, width, family = model.estimate, model.classes, model.encoding.width, model.recipe.family
    count = model.class_count
    links = {"number": ("identity",), "count": ("log",), "number_or_classes": ("identity", "softmax")}
    if estimate.link not in links.get(family.response, CLASS_LINKS):
        yield f"the family {model.recipe.family_name} has no link {estimate.link}"
    if estimate.std_errors is not None and (estimate.std_errors < 0).any():
        yield "a standard error is negative"
    if (estimate.link in CLASS_LINKS) != (classes is not None):
        yield "`classes` and the link disagree"
    if classes and (len(level_positions(classes.labels)) < count or (classes.positive is None) == (count == 2)):
        yield "`classes` needs distinct labels, and `positive` exactly where there are two"
    allowed = {"softmax": {count - 1, count}, "ovr": {count}, "vote": {1 if count == 2 else count}}
    outputs = estimate.coefficients.shape[0] if estimate.coefficients.ndim == 2 else 0
    if outputs not in allowed.get(estimate.link, {1}) or (estimate.link == "logit" and count != 2):
        yield "`coefficients` has the wrong number of rows"
    shapes: dict[str, tuple[int | None, ...]] = {
        "coefficients": (outputs, width),
        "std_errors": (outputs, width),
        "deviations": (width,),
        "center": (width,),
        "factor": (width, None),
        "dependencies": (None, width),
        "escapes": (None, width),
        "remainders": (width,),
    }
    arrays = {name: getattr(estimate, name) for name in shapes}
    if family.parameter_shapes is not None:
        for name, shape in family.parameter_shapes(model.recipe.options, width, outputs).items():
            shapes[name], arrays[name] = shape, estimate.parameters.get(name, np.empty(0))
    if estimate.curve is not None:
        for name, values in asdict(estimate.curve).items():
            shapes[f"curve.{name}"], arrays[f"curve.{name}"] = (estimate.curve.penalties.size,), values
    for name, values in arrays.items():
        if values is None:
            continue
        wanted = shapes[name]
        if values.ndim != len(wanted) or any(
            size not in (None, got) for size, got in zip(wanted, values.shape, strict=True)
        ):
            yield f"`{name}` has the shape {values.shape}, but the design has {width} columns"
        if name == "coefficients" and np.isinf(values).any():
            yield "a coefficient is not finite"
    if outputs > 1 and (estimate.remainders is not None or estimate.factor is not None):
        yield "`factor` and `remainders` belong to models with one output"
