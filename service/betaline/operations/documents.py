"""Between the engine's models and their portable documents. An imported document is checked whole."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import ValidationError

from betaline.engine.data.frame import Input
from betaline.engine.data.timeline import Ordering
from betaline.engine.families import every_option, family_named
from betaline.engine.fitting.absorbed import AbsorbedEffects, Levels
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.fitting.options import SELECT, bounds_of
from betaline.engine.formula.encoding import Encoding
from betaline.engine.formula.grammar import parse_credibility, parse_formula, parse_offset, parse_variable
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.syntax import Variable, source_of
from betaline.engine.formula.terms import Specification, Term
from betaline.engine.formula.transforms import stored_in
from betaline.engine.formula.variables import calls_in
from betaline.engine.models.combination import combine
from betaline.engine.models.consistency import check_consistency
from betaline.engine.models.model import Classes, Model, RowCounts, Step
from betaline.engine.models.recipe import Recipe, Roles, categories_of
from betaline.engine.options import Options
from betaline.engine.predictors import StoredPredictor
from betaline.engine.solvers.level_equations import LevelVariances
from betaline.engine.solvers.tuning import PenaltyCurve
from betaline.errors import Notice, invalid, quoted
from betaline.operations.segment_documents import segments_fields, segments_from
from betaline.operations.upgrading import upgraded_document, upgraded_model
from betaline.schemas.documents import AbsorbedDocument, EstimateDocument, FitDocument, ModelDocument
from betaline.schemas.models import option_values
from betaline.settings import WIDEST_DESIGN

# What an estimate and its document hold in the same form.
_ARRAYS_AND_FIGURES = (
    "std_errors",
    "deviations",
    "means",
    "smearing",
    "center",
    "factor",
    "dependencies",
    "lone_directions",
    "score_tests",
    "level_factor",
    "level_variances",
    "test_freedom",
    "converged",
    "penalty",
)


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _or_nan(value: float | None) -> float:
    return np.nan if value is None else value


def document_of(model: Model, **particulars: Any) -> ModelDocument:
    """`particulars` are the fields that the engine does not know: the name, the formula as written and so on."""
    recipe = model.recipe
    encoding = model.encoding
    specification = encoding.specification
    inputs = [
        {"name": column.name, "type": column.type, "levels": column.levels, "min": column.low, "max": column.high}
        for column in encoding.inputs
    ]
    return _validated(
        {
            "format": "betaline-model",
            "format_version": 1,
            "family": recipe.family_name,
            "target": source_of(specification.target),
            "terms": _sources(specification.terms),
            "candidate_terms": _sources(recipe.specification.terms) if recipe.options[SELECT] else None,
            "absorbed_terms": _sources(specification.absorbed),
            "intercept": specification.intercept,
            **asdict(recipe.roles),
            **recipe.ordering.stated(),
            "offset_terms": [offset.text for offset in specification.offsets],
            "credibility": [group.text for group in specification.credibility],
            "where": recipe.where and recipe.where.text,
            "missing": recipe.missing,
            "na_values": recipe.na_values,
            "options": {name: recipe.options[option] for name, option in every_option().items()},
            "named_options": sorted(recipe.options.named),
            "inputs": inputs,
            **_learnt_by_mapping(encoding),
            "classes": model.classes and asdict(model.classes),
            "estimate": _estimate_fields(model.estimate),
            "by": recipe.by,
            "groups": model.segments and segments_fields(model.segments, _estimate_fields),
            "rows": model.rows and model.rows.stated(),
            "steps": [asdict(step) | {"criterion": finite(step.criterion)} for step in model.steps],
            "warnings": [asdict(notice) for notice in model.notices],
            **particulars,
        }
    )


def _estimate_fields(estimate: Estimate) -> dict[str, Any]:
    predictor = estimate.predictor.stored()
    return {name: getattr(estimate, name) for name in _ARRAYS_AND_FIGURES} | {
        "escapes": estimate.separating_directions,
        "link": predictor.link,
        "coefficients": predictor.coefficients,
        "parameters": predictor.parameters,
        "remainders": predictor.remainders,
        "statistics": {name: finite(value) for name, value in estimate.statistics.items()},
        "target_deviation": finite(estimate.target_deviation),
        "absorbed": estimate.absorbed and _absorbed_fields(estimate.absorbed),
        "curve": estimate.curve and asdict(estimate.curve),
    }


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


def _learnt_by_mapping(encoding: Encoding) -> dict[str, dict[str, Any]]:
    mappings: dict[str, dict[str, Any]] = {}
    for call in calls_in([encoding.specification.target, *encoding.specification.right_side]):
        if mapping := stored_in(call):
            mappings.setdefault(mapping, {})[call.text] = encoding.learnt[call.text]
    return mappings


def parts_from(documents: Sequence[FitDocument]) -> list[tuple[str, Model]]:
    """The parts of a combination, each with the ref that it had."""
    return [
        (each.origin.model if each.origin else each.name, model_from(ModelDocument.model_construct(**dict(each))))
        for each in documents
    ]


def model_from(document: ModelDocument) -> Model:
    document = upgraded_document(document)
    target = parse_formula(f"{document.target} ~ 1").target
    if document.multiply is not None:
        return _combination_from(document, document.multiply, target)
    offsets = tuple(dict.fromkeys(map(parse_offset, document.offset_terms)))
    credibility = tuple(dict.fromkeys(map(parse_credibility, document.credibility)))
    absorbed = tuple(tuple(map(parse_variable, effect)) for effect in document.absorbed_terms)

    def specify(terms: list[list[str]]) -> Specification:
        parsed = tuple(tuple(map(parse_variable, term)) for term in terms)
        return Specification(
            target, parsed, document.intercept, offsets, absorbed, credibility, categories_of(document.by)
        )

    encoding = _encoding_from(document, specify(document.terms))
    given = document.classes
    classes = None if given is None else Classes(tuple(given.labels), given.positive, given.shares, bool(given.named))
    recipe = Recipe(
        document.family,
        _options_from(document),
        Roles(document.weights, document.exposure, document.offset),
        classes.labels[classes.positive] if classes and classes.positive is not None else None,
        document.missing,
        tuple(document.na_values),
        None if document.where is None else RowFilter.parse(document.where),
        ordering=Ordering.of(document.time, document.panel),
        by=tuple(document.by),
        specification=specify(document.candidate_terms) if document.candidate_terms else encoding.specification,
    )
    estimate_from = partial(_estimate_from, recipe=recipe, classes=len(classes.labels) if classes else 0)
    model = Model(
        recipe,
        encoding,
        estimate_from(document.estimate),
        classes,
        None if document.rows is None else RowCounts(**dict(document.rows)),
        tuple(Notice(notice.code, notice.message) for notice in document.warnings),
        tuple(Step(step.action, step.term, _or_nan(step.criterion)) for step in document.steps),
        segments_from(document, encoding, estimate_from),
    )
    check_consistency(model, WIDEST_DESIGN)
    return model if model.segments else upgraded_model(model)


def _combination_from(document: ModelDocument, parts: Sequence[FitDocument], target: Variable) -> Model:
    model = combine(parts_from(parts), target, option_values(document.options).get("power"))
    stated = (document.family, [(each.name, each.type) for each in document.inputs])
    if stated != (model.recipe.family_name, [(each.name, each.type) for each in model.encoding.inputs]):
        raise invalid("invalid_model", "The model does not hold together: `multiply` has other inputs or family.")
    return replace(model, notices=tuple(Notice(notice.code, notice.message) for notice in document.warnings))


def _options_from(document: ModelDocument) -> Options:
    options = family_named(document.family).options_with(option_values(document.options))
    return replace(options, named=options.named.intersection(document.named_options or ()))


def _encoding_from(document: ModelDocument, specification: Specification) -> Encoding:
    inputs = tuple(
        Input(each.name, each.type, None if each.levels is None else tuple(each.levels), each.min, each.max)
        for each in document.inputs
    )
    learnt = {
        call.text: getattr(document, mapping).get(call.text)
        for call in calls_in([specification.target, *specification.right_side])
        if (mapping := stored_in(call))
    }
    return Encoding(specification, inputs, learnt, bounded=bounds_of(_options_from(document)))


def _estimate_from(document: EstimateDocument, recipe: Recipe, classes: int) -> Estimate:
    statistics = {name: _or_nan(value) for name, value in document.statistics.items()}
    stored = StoredPredictor(document.link, document.coefficients, classes, document.parameters, document.remainders)
    return Estimate(
        recipe.family.predictor(stored, recipe.options, statistics),
        statistics=statistics,
        absorbed=None if document.absorbed is None else _absorbed_from(document.absorbed),
        separating_directions=document.escapes,
        target_deviation=_or_nan(document.target_deviation),
        curve=None if document.curve is None else PenaltyCurve(**dict(document.curve)),
        **{name: getattr(document, name) for name in _ARRAYS_AND_FIGURES},
    )


def _absorbed_fields(effects: AbsorbedEffects) -> dict[str, Any]:
    return {
        "levels": list(effects.levels.keys),
        "effects": effects.values,
        "column_means": effects.column_means,
        "variances": effects.variances.own,
        "shared_variances": effects.variances.shared,
        "free": effects.free,
    }


def _absorbed_from(document: AbsorbedDocument) -> AbsorbedEffects:
    keys = (np.nan_to_num(each, nan=-1).clip(-1, 2**53).astype(np.int64) for each in document.levels)
    variances = LevelVariances(document.variances, document.shared_variances)
    return AbsorbedEffects(Levels(tuple(keys)), document.effects, document.column_means, variances, document.free)
