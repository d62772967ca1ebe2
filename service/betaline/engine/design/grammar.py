"""A closed grammar for R's formula notation. Nothing in a formula is ever evaluated as code."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from betaline.engine.design.frame import Label, level_positions
from betaline.engine.design.syntax import (
    Call,
    Column,
    Combination,
    Crossing,
    Dot,
    Expression,
    Formula,
    Intercept,
    Number,
    Terms,
    Variable,
    columns_of,
    walk,
)
from betaline.engine.design.tokens import Token, Tokens, formula_error
from betaline.errors import quoted, suggestion

MAX_DEPTH = 32
MAX_OPERATORS = 150

_PLAIN = ("log", "log1p", "sqrt", "exp", "abs", "center", "scale", "I")
_LARGEST_COUNT = {"poly": 20, "lag": 10_000, "words": 100_000}
_OF_A_COLUMN = ("C", "ordinal", "words")
_WHOLE_TERMS = ("C", "poly", "words")
FUNCTIONS = (*_PLAIN, "hinge", "C", "ordinal", *_LARGEST_COUNT)


def parse_formula(text: str) -> Formula:
    parser = _Parser(text)
    first = parser.tokens.peek()
    target = parser.variable()
    if any(isinstance(node, Call) and node.function in ("poly", "words", "lag") for node in walk(target)):
        raise formula_error("the target must be one column, or a transform of it such as log(y).", first.start)
    if isinstance(target, Call) and target.function == "C" and target.constants:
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
        if isinstance(lone, Column | Call | Intercept):
            # R reads x^2 as plain x, which is never what the writer meant.
            raise formula_error("^ crosses terms. For a power, write I(x^2) or poly(x, 2).", caret.start)
        return Crossing(base, self._count(20))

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
            return Column(token.unquoted, token.start)
        if self.tokens.accept("(") is None:
            return Column(token.text, token.start)
        if token.text in _WHOLE_TERMS and not outermost:
            raise formula_error(f"{token.text}() makes several columns, so it cannot be an argument.", token.start)
        with self._deeper():
            return self._call(token)

    def _call(self, name: Token) -> Call:
        function = name.text
        if function not in FUNCTIONS:
            raise formula_error(f"{quoted(function)} is not a function.{_function_advice(function)}", name.start)
        first = self.tokens.peek()
        operand = self._arithmetic()
        if not columns_of(operand) and self._depth == 1:
            raise formula_error(f"{function}() needs a column.", first.start)
        if function in _OF_A_COLUMN and not isinstance(operand, Column):
            raise formula_error(f"{function}() takes a plain column.", first.start)
        constants = self._constants(name)
        self.tokens.expect(")")
        if function == "poly" and not isinstance(operand, Column) and not (isinstance(operand, Call) and operand.text):
            raise formula_error("put the arithmetic inside I().", first.start)
        return Call(function, (operand,), constants, self.tokens.text_since(name))

    def _constants(self, name: Token) -> tuple[Label, ...]:
        function = name.text
        if function in _PLAIN or (function == "C" and self.tokens.peek().text != ","):
            return ()
        if function == "lag" and self.tokens.peek().text == ")":
            return (1,)
        self.tokens.expect(",")
        if function in _LARGEST_COUNT:
            return (self._count(_LARGEST_COUNT[function]),)
        if function == "hinge":
            return (self._signed_number(),)
        if function == "C":
            self.tokens.expect("ref")
            self.tokens.expect("=")
            return (self._level(),)
        levels = [self._level()]
        while self.tokens.accept(","):
            levels.append(self._level())
        if len(level_positions(levels)) < max(len(levels), 2):
            raise formula_error("ordinal() needs two or more levels, each named once.", name.start)
        return tuple(levels)

    def _count(self, largest: int) -> int:
        token = self.tokens.peek()
        if token.kind != "number" or not (1 <= float(token.text) <= largest and float(token.text).is_integer()):
            raise self.tokens.unexpected(f"a whole number from 1 to {largest}")
        return int(float(self.tokens.take().text))

    def _signed_number(self) -> float:
        sign = -1 if self.tokens.accept("-") else 1
        token = self.tokens.peek()
        if token.kind != "number" or not math.isfinite(float(token.text)):
            raise self.tokens.unexpected("a finite number")
        return sign * float(self.tokens.take().text)

    def _level(self) -> Label:
        if self.tokens.peek().kind == "string":
            return self.tokens.take().unquoted
        if word := self.tokens.accept("true", "false", "TRUE", "FALSE", "True", "False"):
            return word
        if self.tokens.peek().kind == "name":
            raise formula_error("a level goes in quotes.", self.tokens.peek().start)
        return self._signed_number()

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
            return Number(self._signed_number())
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
    return f"{suggestion(name, FUNCTIONS)} The functions are {', '.join(FUNCTIONS)}."
