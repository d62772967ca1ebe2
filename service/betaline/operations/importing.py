"""Store a model that was fitted elsewhere: an exported document, or bare coefficients."""

import hashlib
import re
from collections.abc import Mapping

import numpy as np
import orjson

from betaline.engine.design.encoding import INTERCEPT, Encoding, Input
from betaline.engine.design.frame import Label, level_name, level_positions, sorted_levels
from betaline.engine.design.grammar import parse_variable
from betaline.engine.design.learning import calls_in, demands
from betaline.engine.design.syntax import Call, Column, Variable, columns_of, source_of
from betaline.engine.design.terms import MAX_TERMS, Specification, Term
from betaline.engine.estimate import Estimate, Link, Options
from betaline.engine.families import Family, family_named
from betaline.engine.model import Classes, Model, Recipe, Roles
from betaline.errors import InvalidInputError, invalid, listing, quoted
from betaline.operations.answers import Answer
from betaline.operations.describe import model_answer
from betaline.operations.documents import document_of, model_from
from betaline.operations.saving import save
from betaline.operations.services import Services
from betaline.schemas.documents import GivenCoefficients, ModelDocument
from betaline.tables.table import check_name_lengths

_INTERCEPT_SPELLINGS = ("intercept", "(intercept)", "const")
_LEVEL = re.compile(r"(?P<column>[^\[\]]+)\[(?P<level>.*)\]")
_POWER = re.compile(r"[^^]+\^[0-9]+")
_JOINT = re.compile(r":(?![^\[]*\])")  # a colon outside a level's brackets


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


def _refusal(detail: str, field: str = "coefficients") -> InvalidInputError:
    return invalid("invalid_model", detail, field=field)


def _from_coefficients(given: GivenCoefficients) -> Model:
    family = family_named(given.family)
    roles = Roles(None, given.exposure, given.offset)
    for role in ("exposure", "offset"):
        if getattr(given, role) is not None and role not in family.accepts:
            raise invalid("option_not_applicable", f"`{role}` does not apply to {given.family}.", field=role)
    link, classes, rows = _outputs(given, family)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if not 0 < len(keys) <= MAX_TERMS:
        raise _refusal(f"`coefficients` must hold from 1 to {MAX_TERMS} terms.")
    encoding, name_of = _encoding(keys, given, roles)
    positions = {name: position for position, name in enumerate(encoding.names)}
    if len(set(name_of.values())) < len(keys) or any(not part.strip() for key in keys for part in _JOINT.split(key)):
        raise _refusal("Each term needs a name, and may be given only once.")
    if set(name_of.values()) != positions.keys():
        wanted = listing(encoding.names, limit=30)
        raise _refusal(f"With these `levels`, the terms must be exactly {wanted}; the first level is the reference.")
    coefficients = np.zeros((len(rows), encoding.width))
    for output, row in enumerate(rows):
        coefficients[output, [positions[name_of[key]] for key in row]] = list(row.values())
    return Model(
        Recipe(given.family, encoding.specification, roles, Options()), encoding, Estimate(link, coefficients), classes
    )


def _outputs(given: GivenCoefficients, family: Family) -> tuple[Link, Classes | None, list[Mapping[str, float]]]:
    if family.scores is not None:
        raise _refusal(f"A {given.family} model has no coefficient table. Import its exported document.", "family")
    by_class = {key: row for key, row in given.coefficients.items() if isinstance(row, dict)}
    if family.response in ("number", "count") and (by_class or given.classes):
        raise _refusal(f"A {given.family} model has no classes.")
    if by_class:
        labels = sorted_levels(by_class)
        if len(labels) < max(len(by_class), 2) or given.classes:
            raise _refusal("Give each of two or more classes once, as a key and not in `classes`. A reference has {}.")
        classes = Classes(labels, 1 if len(labels) == 2 else None)
        return "softmax", classes, [by_class[str(label)] for label in labels]
    row = {key: value for key, value in given.coefficients.items() if not isinstance(value, dict)}
    if family.response in ("number", "count"):
        return "log" if family.response == "count" else "identity", None, [row]
    pair = given.classes or [0, 1]
    labels = sorted_levels(pair)
    if not len(labels) == len(pair) == 2:
        raise _refusal("One set of coefficients serves two classes. For more, give a set for each.", "classes")
    return "logit", Classes(labels, level_positions(labels)[level_name(pair[1])]), [row]


def _encoding(keys: list[str], given: GivenCoefficients, roles: Roles) -> tuple[Encoding, dict[str, str]]:
    """The encoding that the terms imply, and each key's name in it."""
    terms: dict[Term, None] = {}
    name_of: dict[str, str] = {}
    for key in keys:
        if key.lower() in _INTERCEPT_SPELLINGS:
            name_of[key] = INTERCEPT
            continue
        parts = [_variable(text, given.levels) for text in _JOINT.split(key)]
        terms[tuple(variable for variable, _ in parts)] = None
        name_of[key] = ":".join(name for _, name in parts)
    specification = Specification(Column(given.target), tuple(sorted(terms, key=len)), INTERCEPT in name_of.values())
    if learnt := calls_in(specification.variables, "center", "scale", "words", "poly", "C"):
        raise _refusal(f"{quoted(learnt[0].text)} is not one fixed column. Write it out, as in I((x - 3) / 2) or x^2.")
    levels: dict[str, tuple[Label, ...]] = {name: tuple(labels) for name, labels in given.levels.items()}
    levels |= {columns_of(call)[0].name: call.constants for call in calls_in(specification.variables, "ordinal")}
    names = [name for variable in specification.variables for name, _ in demands(variable)] + roles.offsets
    check_name_lengths(names, "coefficients")
    inputs = [
        Input(name, "category" if name in levels else "number", levels.get(name)) for name in dict.fromkeys(names)
    ]
    if any(column.levels == () for column in inputs):
        raise _refusal("A category needs at least one level.", "levels")
    return Encoding(specification, tuple(inputs)), name_of


def _variable(text: str, levels: Mapping[str, list[Label]]) -> tuple[Variable, str]:
    if match := _LEVEL.fullmatch(text):
        if match["column"] not in levels:
            raise _refusal(
                f"{quoted(text)} is a level, so `levels` must list all of {quoted(match['column'])}.", "levels"
            )
        return Column(match["column"]), text
    base, _, power = text.rpartition("^")
    source = f"I({source_of(_variable(base, levels)[0])}^{power})" if _POWER.fullmatch(text) else text
    try:
        variable = parse_variable(source)
    except InvalidInputError:
        variable = Column(text)  # a name with spaces, or other characters that a formula would need backticks for
    if isinstance(variable, Call):
        return variable, variable.text
    return variable, variable.name
