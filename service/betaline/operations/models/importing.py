"""Store a model that was fitted elsewhere: an exported document, or bare coefficients."""

import hashlib
from collections.abc import Iterator, Mapping

import numpy as np
import orjson

from betaline.engine.data.frame import Input, Label, level_name, level_positions, sorted_levels
from betaline.engine.data.timeline import Ordering
from betaline.engine.families import Family, family_named
from betaline.engine.fitting.estimate import Estimate
from betaline.engine.fitting.glm_options import LINK
from betaline.engine.fitting.options import MULTICLASS
from betaline.engine.formula.encoding import INTERCEPT, Encoding
from betaline.engine.formula.grammar import parse_variable
from betaline.engine.formula.syntax import FunctionCall, Symbol, Variable, source_of
from betaline.engine.formula.terms import MAX_TERMS, Specification
from betaline.engine.formula.transforms import NumberTransform, stored_in, transform_of
from betaline.engine.formula.variables import calls_in, column_uses, label_of
from betaline.engine.models.model import Classes, Model
from betaline.engine.models.recipe import Recipe, Roles
from betaline.engine.options import Options
from betaline.engine.predictors import Predictor, StoredPredictor
from betaline.engine.predictors.classifiers import Softmax
from betaline.errors import Notice, invalid, listing, quoted
from betaline.operations.answers import Answer
from betaline.operations.descriptions import model_answer
from betaline.operations.documents import document_of, model_from
from betaline.operations.models.baselines import baseline_from
from betaline.operations.models.saving import save
from betaline.operations.models.term_names import Level, Part, TermNames, read_variable, refusal
from betaline.operations.services import Services
from betaline.schemas.documents import DefiningOptions, GivenCoefficients, ModelDocument
from betaline.tables.table import check_name_lengths

_INTERCEPT_SPELLINGS = ("intercept", "(intercept)", "const")


def import_model(
    services: Services, given: ModelDocument | GivenCoefficients, idempotency_key: str | None = None
) -> Answer:
    fingerprint = _fingerprint(given) if idempotency_key else None
    document = document_to_import(given)
    idempotency = idempotency_key, fingerprint
    model = model_from(document)
    if document.baseline is not None:
        baseline_from(document.baseline, model)
    stored, replayed = save(services, document, model, "model.import", idempotency=idempotency)
    return model_answer(stored, replayed=replayed)


def document_to_import(given: ModelDocument | GivenCoefficients) -> ModelDocument:
    if isinstance(given, ModelDocument):
        return given
    model = _from_coefficients(given)
    particulars = given.model_dump(include={"name", "description", "tags"})
    return document_of(model, formula=model.encoding.formula, **particulars)


def _fingerprint(given: ModelDocument | GivenCoefficients) -> str:
    """What makes two requests the same import. Fields not sent are left out, so that a new one does not change it."""
    content = orjson.dumps(given.model_dump(exclude_unset=True), np.ndarray.tolist, orjson.OPT_SORT_KEYS)
    return hashlib.sha256(content).hexdigest()


def _from_coefficients(given: GivenCoefficients) -> Model:
    family = family_named(given.family)
    roles = Roles(None, given.exposure, given.offset)
    applicable = family.accepts if family.target == "number" else family.accepts | {"positive_class"}
    for name in ("exposure", "offset", "multiclass", "positive_class"):
        if getattr(given, name) is not None and name not in applicable:
            raise invalid("option_not_applicable", f"`{name}` does not apply to {given.family}.", field=name)
    defining = given.model_dump(include={"multiclass", *DefiningOptions.model_fields})
    family.check(family.options_with(defining), [] if given.exposure is None else ["exposure"])
    options = family.options_with({"penalty": 0.0, "l1_ratio": 0.0, **defining})
    link, classes, rows = _outputs(given, family, options)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if not 0 < len(keys) <= MAX_TERMS:
        raise refusal(f"`coefficients` must hold from 1 to {MAX_TERMS} terms.")
    encoding, name_of = _encoding(keys, given, roles)
    positions = {name: position for position, name in enumerate(encoding.names)}
    if len(set(name_of.values())) < len(keys):
        raise refusal("Each term needs a name, and may be given only once.")
    if set(name_of.values()) != positions.keys():
        wanted = listing(encoding.names, limit=30)
        raise refusal(f"With these `levels`, the terms must be exactly {wanted}; the first level is the reference.")
    coefficients = np.zeros((len(rows), encoding.width))
    for output, row in enumerate(rows):
        coefficients[output, [positions[name_of[key]] for key in row]] = list(row.values())
    ordering = Ordering.of(given.time, given.panel)
    recipe = Recipe(given.family, options, roles, ordering=ordering, specification=encoding.specification)
    predictor = family.predictor(
        StoredPredictor(link, coefficients, len(classes.labels) if classes else 0), options, {}
    )
    notices = (*_doubts(given, link, rows, encoding), *_unknown_shape(predictor))
    return Model(recipe, encoding, Estimate(predictor), classes, notices=notices)


def _unknown_shape(predictor: Predictor) -> Iterator[Notice]:
    for name in () if predictor.glm is None else predictor.glm.distribution.unknown_shape:
        message = f"Without `{name}`, the model predicts means only: it cannot be evaluated, or give probabilities."
        yield Notice("shape_unknown", message)


def _doubts(
    given: GivenCoefficients, link: str, rows: list[Mapping[str, float]], encoding: Encoding
) -> Iterator[Notice]:
    if MULTICLASS.name in family_named(given.family).accepts and link == Softmax.name and all(rows):
        message = (
            "These sets of coefficients are taken as one softmax model. If each class was fitted against the rest, "
            "set multiclass=ovr; if not, use the family softmax."
        )
        yield Notice("multiclass_assumed", message)
    if unused := [name for name in given.levels if name not in encoding.input_named]:
        message = f"No term is a level of {listing(unused)}, so check that `inputs` lists the columns that you meant."
        yield Notice("unused_levels", message)


def _outputs(
    given: GivenCoefficients, family: Family, options: Options
) -> tuple[str, Classes | None, list[Mapping[str, float]]]:
    if family.restore is not None:
        raise refusal(f"A {given.family} model has no coefficient table. Import its exported document.", "family")
    by_class = {key: row for key, row in given.coefficients.items() if isinstance(row, dict)}
    if family.target == "number" and (by_class or given.classes):
        raise refusal(f"A {given.family} model has no classes.")
    if by_class:
        labels = sorted_levels(by_class)
        if len(labels) < max(len(by_class), 2) or given.classes:
            raise refusal("Give each of two or more classes once, as a key and not in `classes`. A reference has {}.")
        if given.multiclass and not all(by_class.values()):
            raise refusal("With multiclass=ovr there is no reference: every class needs its coefficients.")
        if LINK.name in options.given:
            raise refusal("`link` needs one set of coefficients, for two classes.", "link")
        classes = _classes(labels, given.positive_class, usual_event=labels[-1])
        rows: list[Mapping[str, float]] = [by_class[str(labels[position])] for position in classes.order]
        return given.multiclass or Softmax.name, classes, rows
    row = {key: value for key, value in given.coefficients.items() if not isinstance(value, dict)}
    if family.target == "number":
        return family.glm(options).link.name, None, [row]
    pair = given.classes or [0, 1]
    labels = sorted_levels(pair)
    if not len(labels) == len(pair) == 2:
        raise refusal("One set of coefficients serves two classes. For more, give a set for each.", "classes")
    return family.glm(options).link.name, _classes(labels, given.positive_class, usual_event=pair[1]), [row]


def _classes(labels: tuple[Label, ...], event: Label | None, usual_event: Label) -> Classes:
    if event is None and len(labels) > 2:
        return Classes(labels)
    positive = level_positions(labels).get(level_name(usual_event if event is None else event))
    if positive is None or len(labels) > 2:
        detail = f"positive_class must be one of exactly two `classes`. The model has {listing(labels)}."
        raise invalid("unknown_level", detail, field="positive_class")
    return Classes(labels, positive, named=event is not None)


def _encoding(keys: list[str], given: GivenCoefficients, roles: Roles) -> tuple[Encoding, dict[str, str]]:
    """The encoding that the terms imply, and each key's name in it."""
    reader = TermNames(keys, given.levels)
    name_of = {key: INTERCEPT for key in keys if key.lower() in _INTERCEPT_SPELLINGS}
    parts_of = {key: reader.parts(key) for key in keys if key not in name_of}
    parts = [part for each in parts_of.values() for part in each]
    quantities = [part for part in parts if not isinstance(part, Level)]
    if learnt := [call for call in calls_in(quantities) if not _is_one_fixed_column(call)]:
        raise refusal(f"{quoted(learnt[0].text)} is not one fixed column. Write it out, as in I((x - 3) / 2) or x^2.")
    indicators = [part for part in parts if isinstance(part, Level)]
    levels = _levels(given, indicators)
    levels |= {use.name: use.levels for use in column_uses(quantities) if use.levels is not None}
    # As in k + factor(k):x, a column of numbers can be a quantity in one term and a category in another.
    numeric = {use.name for use in column_uses(quantities) if use.type != "category"}
    both = {name for name in numeric & {part.column for part in indicators} if _are_numbers(levels[name])}

    def variable(part: Part) -> Variable:
        if not isinstance(part, Level):
            return part
        column = Symbol(part.column)
        return parse_variable(f"C({source_of(column)})") if part.column in both else column

    terms = dict.fromkeys(tuple(map(variable, each)) for each in parts_of.values())
    specification = Specification(_target(given.target), tuple(sorted(terms, key=len)), intercept=bool(name_of))
    name_of |= {key: ":".join(map(_name, each)) for key, each in parts_of.items()}
    names = [use.name for use in column_uses(specification.variables)] + roles.offsets
    check_name_lengths(names, "coefficients")
    inputs = [
        Input(name, "category" if name in levels and name not in both else "number", levels.get(name))
        for name in dict.fromkeys(names)
    ]
    if any(column.levels == () for column in inputs):
        raise refusal("A category needs at least one level.", "levels")
    return Encoding(specification, tuple(inputs)), name_of


def _is_one_fixed_column(call: FunctionCall) -> bool:
    transform = transform_of(call)
    return issubclass(transform, NumberTransform) and stored_in(call) is None


def _name(part: Part) -> str:
    return f"{part.column}[{part.name}]" if isinstance(part, Level) else label_of(part)


def _are_numbers(labels: tuple[Label, ...]) -> bool:
    return all(type(label) in (int, float) for label in labels)


def _levels(given: GivenCoefficients, indicators: list[Level]) -> dict[str, tuple[Label, ...]]:
    """A reference that the terms' names state moves to the front."""
    references: dict[str, str] = {}
    for each in indicators:
        if each.reference is not None and references.setdefault(each.column, each.reference) != each.reference:
            raise refusal(f"The terms give {quoted(each.column)} more than one reference level.")
    return {
        name: tuple(sorted(labels, key=lambda label: level_name(label) != references.get(name)))
        for name, labels in given.levels.items()
    }


def _target(text: str) -> Variable:
    target = read_variable(text, "target")
    if unusable := [
        call for call in calls_in([target]) if stored_in(call) or not transform_of(call).tags.can_be_target
    ]:
        advice = "Write a fixed transform, such as log(y) or I((y - 3) / 2)."
        raise refusal(f"{quoted(unusable[0].text)} cannot be an imported model's target. {advice}", "target")
    return target
