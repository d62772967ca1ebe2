"""A closed grammar for R's formula notation. Nothing in a formula is ever evaluated as code."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from betaline.engine.formula.literals import REQUIRED, Parameter, count_up_to, number
from betaline.engine.formula.syntax import (
    Call,
    Combination,
    Crossing,
    Dot,
    Expression,
    Formula,
    Intercept,
    Number,
    Symbol,
    Terms,
    Variable,
    columns_of,
)
from betaline.engine.formula.tokens import Token, Tokens, formula_error
from betaline.engine.formula.transforms import Transform, transforms
from betaline.engine.formula.variables import calls_in, is_declared_category, transform_of
from betaline.errors import quoted, suggestion

MAX_DEPTH = 32
MAX_OPERATORS = 150


def function_names() -> list[str]:
    return sorted(name for name in transforms() if name[0].isalpha())


def parse_formula(text: str) -> Formula:
    parser = _Parser(text)
    first = parser.tokens.peek()
    target = parser.variable()
    if not all(transform_of(call).can_be_target for call in calls_in([target])):
        raise formula_error("the target must be one column, or a transform of it such as log(y).", first.start)
    if isinstance(target, Call) and is_declared_category(target) and target.constants != (None,):
        raise formula_error("the target takes no `ref`. For two classes, set `positive_class`.", first.start)
    parser.tokens.expect("~")
    terms = parser.sum()
    parser.finish()
    return Formula(target, terms, tuple(parser.seen))


def parse_variable(text: str) -> Variable:
    parser = _Parser(text)
    variable = parser.variable()
    parser.finish()
    return variable


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = Tokens(text)
        self.seen: list[Variable | Dot] = []
        self._depth = 0
        self._operators = 0

    def finish(self) -> None:
        if self.tokens.peek().kind != "end":
            raise self.tokens.unexpected("an operator or the end")

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise formula_error(f"nesting may be at most {MAX_DEPTH} deep.", self.tokens.peek().start)
        yield
        self._depth -= 1

    def sum(self) -> Terms:
        parts = [(self.tokens.accept("+", "-") or "+", self._product())]
        while operator := self.tokens.accept("+", "-"):
            parts.append((operator, self._product()))
        return Combination(tuple(parts))

    def _product(self) -> Terms:
        return self._joined("*", lambda: self._joined(":", self._crossing))

    def _joined(self, operator: str, operand: Callable[[], Terms]) -> Terms:
        parts = [("+", operand())]
        while (joint := self.tokens.peek()).text == operator:
            self.tokens.take()
            parts.append((operator, operand()))
            if isinstance(parts[-1][1], Intercept) or isinstance(parts[0][1], Intercept):
                raise formula_error("0 and 1 can only be added or removed. For arithmetic, use I().", joint.start)
        if self.tokens.peek().text == "/":
            raise formula_error("write a ratio as I(a / b), and nesting as a + a:b.", self.tokens.peek().start)
        return parts[0][1] if len(parts) == 1 else Combination(tuple(parts))

    def _crossing(self) -> Terms:
        base = self._term()
        caret = self.tokens.peek()
        if self.tokens.accept("^") is None:
            return base
        lone = base
        while isinstance(lone, Combination) and len(lone.parts) == 1:
            lone = lone.parts[0][1]
        if isinstance(lone, Symbol | Call | Intercept):
            # R reads x^2 as plain x, which is never what the writer meant.
            raise formula_error("^ crosses terms. For a power, write I(x^2) or poly(x, 2).", caret.start)
        return Crossing(base, count_up_to(20)(self.tokens))

    def _term(self) -> Terms:
        token = self.tokens.peek()
        if self.tokens.accept("("):
            with self._deeper():
                inner = self.sum()
            self.tokens.expect(")")
            return inner
        if token.kind == "number":
            if token.text not in ("0", "1"):
                raise formula_error("a number is no term. A name that starts with one goes in backticks.", token.start)
            return Intercept(self.tokens.take().text == "1")
        self.seen.append(Dot() if self.tokens.accept(".") else self.variable())
        return self.seen[-1]

    def variable(self) -> Variable:
        self._operators = 0
        return self._named(outermost=True)

    def _named(self, *, outermost: bool) -> Variable:
        token = self.tokens.peek()
        if token.kind not in ("name", "backticked"):
            raise self.tokens.unexpected("a column or a function")
        self.tokens.take()
        if token.kind == "backticked":
            return Symbol(token.unquoted, token.start)
        if self.tokens.accept("(") is None:
            return Symbol(token.text, token.start)
        transform = transforms().get(token.text)
        if transform is None:
            raise formula_error(f"{quoted(token.text)} is not a function.{_function_advice(token.text)}", token.start)
        if not (outermost or transform.nests):
            raise formula_error(f"{token.text}() makes several columns, so it cannot be an argument.", token.start)
        with self._deeper():
            return self._call(token, transform)

    def _call(self, name: Token, transform: type[Transform]) -> Call:
        first = self.tokens.peek()
        operand = self._arithmetic()
        if not columns_of(operand) and self._depth == 1:
            raise formula_error(f"{name.text}() needs a column.", first.start)
        if transform.reads != "number" and not isinstance(operand, Symbol):
            raise formula_error(f"{name.text}() takes a plain column.", first.start)
        constants = self._constants(transform.parameters)
        self.tokens.expect(")")
        call = Call(name.text, (operand,), constants, self.tokens.text_since(name))
        if fault := transform.fault_of(call):
            raise formula_error(fault, first.start)
        return call

    def _constants(self, parameters: Sequence[Parameter]) -> tuple[object, ...]:
        """Each parameter's value, whether it was given by name or in its place, or left to its default."""
        waiting = {parameter.name: parameter for parameter in parameters}
        values = {parameter.name: parameter.default for parameter in parameters}
        while waiting and self.tokens.accept(","):
            parameter = next(iter(waiting.values()))
            if self.tokens.peek(1).text == "=" or parameter.needs_name:
                if self.tokens.peek().text not in waiting:
                    raise self.tokens.unexpected(" or ".join(map(quoted, waiting)))
                parameter = waiting[self.tokens.take().text]
                self.tokens.expect("=")
            values[parameter.name] = waiting.pop(parameter.name).read(self.tokens)
        if any(value is REQUIRED for value in values.values()):
            raise self.tokens.unexpected(quoted(","))
        return tuple(values.values())

    def _arithmetic(self) -> Expression:
        return self._chain(("+", "-"), lambda: self._chain(("*", "/"), self._power))

    def _chain(self, operators: tuple[str, str], operand: Callable[[], Expression]) -> Expression:
        result = operand()
        while operator := self.tokens.accept(*operators):
            self._operators += 1
            if self._operators > MAX_OPERATORS:
                raise formula_error(f"a term may hold at most {MAX_OPERATORS} operators.", self.tokens.peek().start)
            result = Call(operator, (result, operand()))
        return result

    def _power(self) -> Expression:
        if sign := self.tokens.accept("-", "+"):
            with self._deeper():
                return Call(sign, (Number(0), self._power()))
        base = self._atom()
        if self.tokens.accept("^") is None:
            return base
        with self._deeper():
            return Call("^", (base, self._power()))

    def _atom(self) -> Expression:
        if self.tokens.peek().kind == "number":
            return Number(number(self.tokens))
        if self.tokens.accept("(") is None:
            return self._named(outermost=False)
        with self._deeper():
            inner = self._arithmetic()
        self.tokens.expect(")")
        return inner


def _function_advice(name: str) -> str:
    if name in ("factor", "as.factor", "relevel"):
        return ' Write C(g) or C(g, ref="level").'
    if name == "offset":
        return " Name the column in the field `offset` or `exposure`."
    return f"{suggestion(name, function_names())} The functions are {', '.join(function_names())}."
