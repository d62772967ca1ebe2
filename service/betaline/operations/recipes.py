"""From a fit request and its table to the engine's recipe."""

from dataclasses import fields
from typing import Any

from betaline.engine.design.expressions import reads
from betaline.engine.design.grammar import parse_formula
from betaline.engine.design.syntax import Column, Combination, Dot, Formula, columns_of, source_of
from betaline.engine.design.terms import Specification, expand
from betaline.engine.estimate import Options
from betaline.engine.families import family_named
from betaline.engine.model import Recipe, Roles
from betaline.errors import Fault, InvalidInputError, invalid, quoted
from betaline.schemas.models import FitOptions, FitRequest
from betaline.tables.table import Table, is_unnamed

_ALWAYS_APPLY = {"seed", "confidence"}
_ROLES = ("weights", "exposure", "offset", "positive_class")


def requested_formula(request: FitRequest) -> tuple[Formula, str]:
    """The formula and its text, whether it came as `formula` or as `target` and `features`."""
    if request.formula is not None:
        if request.target is not None or request.features is not None:
            raise invalid("invalid_request", "Give `formula`, or `target` and `features`, not both.", field="formula")
        return parse_formula(request.formula), request.formula
    if request.target is None:
        raise invalid("invalid_request", "Give `formula`, such as y ~ a + b, or name the `target`.", field="formula")
    target = Column(request.target)
    if request.features is None:
        return Formula(target, Dot(), (Dot(),)), f"{source_of(target)} ~ ."
    columns = tuple(map(Column, request.features))
    text = f"{source_of(target)} ~ {' + '.join(map(source_of, columns)) or 1}"
    return Formula(target, Combination(tuple(("+", column) for column in columns)), columns), text


def family_options(family_name: str, given: FitOptions) -> Options:
    """The family's defaults, under what was given."""
    defaults = family_named(family_name).defaults
    chosen = {name: getattr(given, name) for name in FitOptions.model_fields if name in given.model_fields_set}
    values: dict[str, Any] = {**defaults, **{name: value for name, value in chosen.items() if value is not None}}
    return Options(**values)


def requested_options(request: FitRequest) -> Options:
    family = family_named(request.family)
    options, usual = family_options(request.family, request), family_options(request.family, FitOptions())
    changed = [each.name for each in fields(Options) if getattr(options, each.name) != getattr(usual, each.name)]
    changed += [name for name in _ROLES if getattr(request, name) is not None]
    for name in changed:
        if name not in family.accepts | _ALWAYS_APPLY:
            takes = ", ".join(sorted(family.accepts | _ALWAYS_APPLY))
            raise _inapplicable(name, f"does not apply to the family {request.family}, which takes: {takes}")
    if options.penalty != 0:
        for name in {"covariance", "select"}.intersection(changed):
            raise _inapplicable(name, "needs a fit without a penalty")
    elif "l1_ratio" in changed and "penalty" not in changed:
        raise _inapplicable("l1_ratio", "needs a `penalty`")
    if options.hac_lags is not None and options.covariance != "hac":
        raise _inapplicable("hac_lags", "needs covariance=hac")
    return options


def _inapplicable(name: str, reason: str) -> InvalidInputError:
    return invalid("option_not_applicable", f"`{name}` {reason}.", field=name)


def make_recipe(request: FitRequest, formula: Formula, options: Options, table: Table) -> Recipe:
    roles = Roles(request.weights, request.exposure, request.offset)
    for name in ("weights", "exposure", "offset"):
        if (column := getattr(request, name)) is not None:
            table.require([column], name)
    specification = _specify(formula, table, roles, "features" if request.formula is None else "formula")
    na_values = tuple(dict.fromkeys(table.context.options.na_values))  # a dataset's own are among them
    return Recipe(request.family, specification, roles, options, request.positive_class, request.missing, na_values)


def _specify(formula: Formula, table: Table, roles: Roles, field: str) -> Specification:
    targets = columns_of(formula.target)
    named = [column for seen in formula.variables if not isinstance(seen, Dot) for column in columns_of(seen)]
    absent = list({column.name: column for column in [*targets, *named] if table.find(column.name) is None}.values())
    if absent:
        faults = [_absence(column, table, field, is_target=column in targets) for column in absent[:20]]
        raise InvalidInputError("unknown_column", faults[0].message, faults)
    # `.` takes the formula's own spelling of a column, so that `. - ID` removes `id`.
    spelling = {table.find(column.name): column.name for column in named}
    for column in named:
        if (other := spelling[table.find(column.name)]) != column.name:
            detail = f"{quoted(column.name)} and {quoted(other)} are one column. Spell it one way."
            raise invalid("invalid_formula", detail, field=field, column=column.name)
    target_names = {table.find(column.name) for column in targets}
    taken = target_names | {table.find(name) for name in roles.columns}
    others = [
        spelling.get(name, name)
        for name in table.names
        if name not in taken and (name in spelling or not is_unnamed(name))
    ]
    specification = expand(formula, others)
    for variable in specification.variables:
        for name, lag in reads(variable):
            if lag == 0 and len(target_names) == 1 and table.find(name) in target_names:
                detail = f"{quoted(name)} is the target, so it cannot also predict itself."
                raise invalid("invalid_formula", detail, field=field, column=name)
    return specification


def _absence(column: Column, table: Table, field: str, *, is_target: bool) -> Fault:
    if field == "formula":
        return Fault(f"Formula, position {column.position + 1}: {table.absence(column.name)}", field, column.name)
    return Fault(table.absence(column.name), "target" if is_target else field, column.name)
