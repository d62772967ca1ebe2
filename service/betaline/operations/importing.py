"""Store a model that was fitted elsewhere: an exported document, or bare coefficients."""

import hashlib
from collections.abc import Iterator, Mapping

import numpy as np
import orjson

from betaline.engine.design.encoding import INTERCEPT, Encoding, Input
from betaline.engine.design.frame import Label, level_name, level_positions, sorted_levels
from betaline.engine.design.learning import calls_in, demands
from betaline.engine.design.syntax import Call, Column, Variable, columns_of, label_of, source_of
from betaline.engine.design.terms import MAX_TERMS, Specification
from betaline.engine.estimate import Estimate, Link, Options
from betaline.engine.families import Family, family_named
from betaline.engine.model import Classes, Model, Recipe, Roles
from betaline.errors import Notice, invalid, listing, quoted
from betaline.operations.answers import Answer
from betaline.operations.describe import model_answer
from betaline.operations.documents import document_of, model_from
from betaline.operations.saving import save
from betaline.operations.services import Services
from betaline.operations.term_names import Level, Part, TermNames, read_variable, refusal
from betaline.schemas.documents import GivenCoefficients, ModelDocument
from betaline.tables.table import check_name_lengths

_INTERCEPT_SPELLINGS = ("intercept", "(intercept)", "const")


def import_model(
    services: Services, given: ModelDocument | GivenCoefficients, idempotency_key: str | None = None
) -> Answer:
    fingerprint = _fingerprint(given) if idempotency_key else None
    if isinstance(given, GivenCoefficients):
        model = _from_coefficients(given)
        particulars = given.model_dump(include={"name", "description", "tags"})
        given = document_of(model, formula=model.encoding.formula, **particulars)
    idempotency = idempotency_key, fingerprint
    stored, replayed = save(services, given, model_from(given), "model.import", idempotency=idempotency)
    return model_answer(stored, replayed=replayed)


def _fingerprint(given: ModelDocument | GivenCoefficients) -> str:
    """What makes two requests the same import. Fields not sent are left out, so that a new one does not change it."""
    content = orjson.dumps(given.model_dump(exclude_unset=True), np.ndarray.tolist, orjson.OPT_SORT_KEYS)
    return hashlib.sha256(content).hexdigest()


def _from_coefficients(given: GivenCoefficients) -> Model:
    family = family_named(given.family)
    roles = Roles(None, given.exposure, given.offset)
    applicable = family.accepts if family.response in ("number", "count") else family.accepts | {"positive_class"}
    for name in ("exposure", "offset", "multiclass", "positive_class"):
        if getattr(given, name) is not None and name not in applicable:
            raise invalid("option_not_applicable", f"`{name}` does not apply to {given.family}.", field=name)
    link, classes, rows = _outputs(given, family)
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
    recipe = Recipe(given.family, encoding.specification, roles, Options(multiclass=given.multiclass))
    notices = tuple(_doubts(given, link, rows, encoding))
    return Model(recipe, encoding, Estimate(link, coefficients), classes, notices=notices)


def _doubts(
    given: GivenCoefficients, link: Link, rows: list[Mapping[str, float]], encoding: Encoding
) -> Iterator[Notice]:
    if given.family == "logistic" and link == "softmax" and all(rows):
        message = (
            "These sets of coefficients are taken as one softmax model. If each class was fitted against the rest, "
            "set multiclass=ovr; if not, use the family softmax."
        )
        yield Notice("multiclass_assumed", message)
    if unused := [name for name in given.levels if name not in encoding.input_named]:
        message = f"No term is a level of {listing(unused)}, so check that `inputs` lists the columns that you meant."
        yield Notice("unused_levels", message)


def _outputs(given: GivenCoefficients, family: Family) -> tuple[Link, Classes | None, list[Mapping[str, float]]]:
    if family.scores is not None:
        raise refusal(f"A {given.family} model has no coefficient table. Import its exported document.", "family")
    by_class = {key: row for key, row in given.coefficients.items() if isinstance(row, dict)}
    if family.response in ("number", "count") and (by_class or given.classes):
        raise refusal(f"A {given.family} model has no classes.")
    if by_class:
        labels = sorted_levels(by_class)
        if len(labels) < max(len(by_class), 2) or given.classes:
            raise refusal("Give each of two or more classes once, as a key and not in `classes`. A reference has {}.")
        if given.multiclass and not all(by_class.values()):
            raise refusal("With multiclass=ovr there is no reference: every class needs its coefficients.")
        classes = _classes(labels, given.positive_class, usual_event=labels[-1])
        rows: list[Mapping[str, float]] = [by_class[str(labels[position])] for position in classes.order]
        return given.multiclass or "softmax", classes, rows
    row = {key: value for key, value in given.coefficients.items() if not isinstance(value, dict)}
    if family.response in ("number", "count"):
        return "log" if family.response == "count" else "identity", None, [row]
    pair = given.classes or [0, 1]
    labels = sorted_levels(pair)
    if not len(labels) == len(pair) == 2:
        raise refusal("One set of coefficients serves two classes. For more, give a set for each.", "classes")
    return "logit", _classes(labels, given.positive_class, usual_event=pair[1]), [row]


def _classes(labels: tuple[Label, ...], event: Label | None, usual_event: Label) -> Classes:
    if event is None and len(labels) > 2:
        return Classes(labels)
    positive = level_positions(labels).get(level_name(usual_event if event is None else event))
    if positive is None or len(labels) > 2:
        detail = f"positive_class must be one of exactly two `classes`. The model has {listing(labels)}."
        raise invalid("unknown_level", detail, field="positive_class")
    return Classes(labels, positive)


def _encoding(keys: list[str], given: GivenCoefficients, roles: Roles) -> tuple[Encoding, dict[str, str]]:
    """The encoding that the terms imply, and each key's name in it."""
    reader = TermNames(keys, given.levels)
    name_of = {key: INTERCEPT for key in keys if key.lower() in _INTERCEPT_SPELLINGS}
    parts_of = {key: reader.parts(key) for key in keys if key not in name_of}
    parts = [part for each in parts_of.values() for part in each]
    quantities = [part for part in parts if not isinstance(part, Level)]
    if learnt := calls_in(quantities, "center", "scale", "words", "poly", "C"):
        raise refusal(f"{quoted(learnt[0].text)} is not one fixed column. Write it out, as in I((x - 3) / 2) or x^2.")
    indicators = [part for part in parts if isinstance(part, Level)]
    levels = _levels(given, indicators)
    levels |= {columns_of(call)[0].name: call.constants for call in calls_in(quantities, "ordinal")}
    # As in k + factor(k):x, a column of numbers can be a quantity in one term and a category in another.
    numeric = {name for part in quantities for name, demand in demands(part) if demand != "category"}
    both = {name for name in numeric & {part.column for part in indicators} if _are_numbers(levels[name])}

    def variable(part: Part) -> Variable:
        if not isinstance(part, Level):
            return part
        column = Column(part.column)
        return Call("C", (column,), text=f"C({source_of(column)})") if part.column in both else column

    terms = dict.fromkeys(tuple(map(variable, each)) for each in parts_of.values())
    specification = Specification(_target(given.target), tuple(sorted(terms, key=len)), intercept=bool(name_of))
    name_of |= {key: ":".join(map(_name, each)) for key, each in parts_of.items()}
    names = [name for variable in specification.variables for name, _ in demands(variable)] + roles.offsets
    check_name_lengths(names, "coefficients")
    inputs = [
        Input(name, "category" if name in levels and name not in both else "number", levels.get(name))
        for name in dict.fromkeys(names)
    ]
    if any(column.levels == () for column in inputs):
        raise refusal("A category needs at least one level.", "levels")
    return Encoding(specification, tuple(inputs)), name_of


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
    if unusable := calls_in([target], "center", "scale", "words", "poly", "lag"):
        advice = "Write a fixed transform, such as log(y) or I((y - 3) / 2)."
        raise refusal(f"{quoted(unusable[0].text)} cannot be an imported model's target. {advice}", "target")
    return target
