"""The grammar inside a function's parentheses and in `where`: calls, arithmetic and conditions, binding as in R."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from betaline.engine.formula import literals
from betaline.engine.formula.literals import REQUIRED, Parameter
from betaline.engine.formula.spellings import not_a_function, our_name
from betaline.engine.formula.syntax import (
    Expression,
    FunctionCall,
    Number,
    Symbol,
    Text,
    Variable,
    columns_of,
    is_named,
    source_of,
)
from betaline.engine.formula.tokens import Token, Tokens, formula_error
from betaline.engine.formula.transforms import (
    Transform,
    is_category,
    stored_in,
    transform_of,
    transforms,
)
from betaline.engine.formula.transforms.category import relevelled
from betaline.errors import quoted

MAX_DEPTH = 32
MAX_OPERATORS = 150
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

_COMPARING = 3
# R binds %in% tighter than arithmetic, but nobody means `a + b %in% c(1, 2)` in that way, so that is refused.
_MEMBERSHIP = 6
_PRECEDENCE = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(COMPARISONS, _COMPARING),
    **dict.fromkeys("+-", 4),
    **dict.fromkeys("*/", 5),
    "%in%": _MEMBERSHIP,
}
_OPERATOR_WORDS = {"and": "&", "or": "|", "in": "%in%"}
_NOT_AVAILABLE = ("NA", "NA_real_", "np.nan")


def function_names() -> list[str]:
    return sorted(name for name in transforms() if name[0].isalpha())


class ExpressionParser:
    def __init__(self, text: str) -> None:
        self.tokens = Tokens(text)
        self.depth = 0
        self._operators = 0

    def finish(self) -> None:
        if self.tokens.peek().kind != "end":
            raise self.tokens.unexpected("an operator or the end")

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise formula_error(f"nesting may be at most {MAX_DEPTH} deep.", self.tokens.peek().start)
        yield
        self.depth -= 1

    def variable(self) -> Variable:
        self._operators = 0
        return self._named(outermost=True)

    def numeric_argument(self, function: str) -> Expression:
        """The only argument of something that is no transform, such as an offset."""
        start = self.tokens.peek().start
        self._operators = 0
        with self.deeper():
            value = self.expression()
        if not columns_of(value) or is_category(value):
            raise formula_error(f"{function}() needs a column of numbers.", start)
        return value

    def expression(self, loosest: int = 1) -> Expression:
        """Takes the operators that bind at least as tightly as `loosest`."""
        result = self._signed()
        previous = 0
        while True:
            token = self.tokens.peek()
            operator = _OPERATOR_WORDS.get(token.text, token.text)
            if operator == "=":
                raise formula_error("to compare, write ==.", token.start)
            precedence = _PRECEDENCE.get(operator, 0)
            if precedence < loosest:
                return result
            if precedence == previous == _COMPARING:
                raise formula_error("comparisons do not chain. Write 1 < x & x < 5.", token.start)
            if precedence == _MEMBERSHIP and loosest > _COMPARING + 1:
                raise formula_error("put the arithmetic, or the test with %in%, in parentheses.", token.start)
            self.tokens.respell(self.tokens.take(), operator)
            result = self._operation(operator, result, token.start)
            previous = precedence

    def _operation(self, operator: str, left: Expression, start: int) -> FunctionCall:
        self._operators += 1
        if self._operators > MAX_OPERATORS:
            raise formula_error(f"a term or a condition may hold at most {MAX_OPERATORS} operators.", start)
        precedence = _PRECEDENCE[operator]
        if precedence == _MEMBERSHIP:
            return _checked(FunctionCall(operator, (left,), (literals.values(self.tokens),)), start)
        word = self._logical_word() if precedence == _COMPARING else None
        return _checked(FunctionCall(operator, (left, word or self.expression(precedence + 1))), start)

    def _logical_word(self) -> Number | None:
        """TRUE and its like are constants only where one is expected, so that a column may have such a name."""
        if self.tokens.peek().text not in literals.LOGICAL_WORDS:
            return None
        return Number(float(literals.LOGICAL_WORDS[self.tokens.take().text]), is_logical=True)

    def _signed(self) -> Expression:
        token = self.tokens.peek()
        is_python_not = token.text == "not" and self.tokens.peek(1).kind in ("name", "backticked")
        if token.text in ("!", "~") or is_python_not or (token.text, self.tokens.peek(1).text) == ("not", "("):
            self.tokens.respell(self.tokens.take(), "!")
            with self.deeper():
                return _checked(FunctionCall("!", (self.expression(_COMPARING),)), token.start)
        if sign := self.tokens.accept("-", "+"):
            with self.deeper():
                return _checked(FunctionCall(sign, (Number(0), self._signed())), token.start)
        base = self._atom()
        if self.tokens.accept("^") is None:
            return base
        with self.deeper():
            return _checked(FunctionCall("^", (base, self._signed())), token.start)

    def _atom(self) -> Expression:
        token = self.tokens.peek()
        if token.kind == "number":
            return Number(literals.number(self.tokens))
        if token.kind == "string":
            return Text(self.tokens.take().unquoted)
        if (token.text, self.tokens.peek(1).text) == ("as.Date", "("):
            self.tokens.take()
            self.tokens.take()
            return Text(self._only_text())
        if self.tokens.accept("(") is None:
            return self._named(outermost=False)
        with self.deeper():
            inner = self.expression()
        self.tokens.expect(")")
        return inner

    def _only_text(self) -> str:
        if self.tokens.peek().kind != "string":
            raise self.tokens.unexpected("text in quotes")
        text = self.tokens.take().unquoted
        self.tokens.expect(")")
        return text

    def _named(self, *, outermost: bool) -> Variable:
        token = self.tokens.peek()
        if token.kind not in ("name", "backticked"):
            raise self.tokens.unexpected("a column or a function")
        self.tokens.take()
        if token.kind == "backticked":
            return Symbol(token.unquoted, token.start)
        if self.tokens.peek().text != "(":
            return Symbol(token.text, token.start)
        name = our_name(token.text)
        self.tokens.respell(token, name)
        self.tokens.take()
        with self.deeper():
            if other_form := self._in_other_form(name, token):
                self.tokens.respell(token, source_of(other_form))
                return other_form
            transform = transforms().get(name)
            if transform is None:
                raise formula_error(not_a_function(token.text, function_names()), token.start)
            if not (outermost or transform.tags.nests):
                raise formula_error(f"{name}() makes several columns, so it cannot be an argument.", token.start)
            return self._call(token, transform, outermost=outermost)

    def _in_other_form(self, name: str, token: Token) -> Variable | None:
        """Other tools' functions that take more than a new name to become ours."""
        if name == "Q":
            return Symbol(self._only_text(), token.start)
        if name == "relevel":
            return self._relevel(token)
        return self._power(name, token) if name in ("square", "power") else None

    def _relevel(self, token: Token) -> FunctionCall:
        operand = self._named(outermost=False)
        self.tokens.expect(",")
        call = relevelled(operand, self.tokens)
        self.tokens.expect(")")
        return _checked(call, token.start)

    def _power(self, name: str, token: Token) -> FunctionCall:
        base, base_text = self._factor_with_text()
        exponent: Expression = Number(2)
        exponent_text = "2"
        if name == "power":
            self.tokens.expect(",")
            exponent, exponent_text = self._factor_with_text()
        self.tokens.expect(")")
        if not columns_of(base) + columns_of(exponent):
            raise formula_error(f"{name}() needs a column.", token.start)
        power = _checked(FunctionCall("^", (base, exponent)), token.start)
        return FunctionCall("I", (power,), (), f"I({base_text}^{exponent_text})")

    def _factor_with_text(self) -> tuple[Expression, str]:
        first = self.tokens.peek()
        value = self.expression()
        text = self.tokens.text_since(first)
        return value, text if is_named(value) or isinstance(value, Number) else f"({text})"

    def _call(self, name: Token, transform: type[Transform], *, outermost: bool) -> FunctionCall:
        first = self.tokens.peek()
        operands = self._operands(transform)
        constants = self._constants(transform.name, transform.parameters)
        self.tokens.expect(")")
        call = FunctionCall(transform.name, operands, constants, self.tokens.text_since(name))
        _checked(call, first.start)
        # A constant such as log(2) may be part of a term, but is none itself, and has nothing to teach.
        if not columns_of(call) and (outermost or stored_in(call)):
            raise formula_error(f"{transform.name}() needs a column.", first.start)
        return call

    def _operands(self, transform: type[Transform]) -> tuple[Expression, ...]:
        operands = [self.expression()]
        counts = transform.tags.operand_counts
        while len(operands) < counts[-1] and self.tokens.peek(2).text != "=" and self.tokens.accept(","):
            if transform.tags.takes_missing_constant and self.tokens.accept(*_NOT_AVAILABLE):
                operands.append(Number(None))
            else:
                operands.append(self._logical_word() or self.expression())
        if len(operands) not in counts:
            detail = f"{transform.name}() needs {counts[0]} arguments, as in {transform.example}."
            raise formula_error(detail, self.tokens.peek().start)
        return tuple(operands)

    def _constants(self, function: str, parameters: Sequence[Parameter]) -> tuple[object, ...]:
        """Each parameter's value, whether it was given by name or in its place, or left to its default."""
        waiting = {parameter.name: parameter for parameter in parameters}
        values = {parameter.name: parameter.default for parameter in parameters}
        while self.tokens.accept(","):
            token = self.tokens.peek()
            if self.tokens.peek(1).text == "=" and not any(each.takes_rest for each in waiting.values()):
                parameter = next((each for each in waiting.values() if token.text in each.spellings), None)
                self.tokens.take()
                self.tokens.take()
            else:
                parameter = next((each for each in waiting.values() if not each.needs_name), None)
            if parameter is None:
                rest = f"What it can still take is {', '.join(waiting)}." if waiting else "It takes no more arguments."
                raise formula_error(f"{function}() does not take {quoted(token.text)} here. {rest}", token.start)
            values[parameter.name] = waiting.pop(parameter.name).read(self.tokens)
        if lacking := [name for name, value in values.items() if value is REQUIRED]:
            detail = f"{function}() needs its `{lacking[0]}`, as in {transforms()[function].example}."
            raise formula_error(detail, self.tokens.peek().start)
        return tuple(values.values())


def _checked(call: FunctionCall, start: int) -> FunctionCall:
    transform = transform_of(call)
    if fault := transform.fault_of(call) or _operand_fault(call, transform):
        raise formula_error(fault, start)
    return call


def _operand_fault(call: FunctionCall, transform: type[Transform]) -> str | None:
    name = f"{call.function}()" if call.text else quoted(call.function)
    for operand, read_as in zip(call.operands, transform.reads_of(call), strict=True):
        if transform.tags.takes_text and isinstance(operand, Text | Number):
            continue
        if isinstance(operand, Text):
            return f"{name} cannot take the text {quoted(operand.value)}. A column's name goes in backticks."
        if isinstance(operand, Symbol):
            continue
        if read_as == "text":
            return f"{name} takes a plain column."
        if read_as == "number" and is_category(operand):
            return f"{name} needs numbers, but {quoted(source_of(operand))} is a category."
        if read_as == "category" and not is_category(operand):
            return f"{name} takes a plain column, or a category such as bins(x, 5). A condition goes in I()."
    return None
