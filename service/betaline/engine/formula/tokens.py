"""Formula text as a stream of tokens, with errors that point at a position."""

import re
from dataclasses import dataclass

from betaline.engine.formula.syntax import NAME
from betaline.errors import InvalidInputError, invalid, quoted

MAX_LENGTH = 50_000

_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>{NAME})
    |(?P<backticked>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>[-+*/^:~(),=.])""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    start: int

    @property
    def unquoted(self) -> str:
        return re.sub(r"\\([`'\"\\])", r"\1", self.text[1:-1])


def formula_error(message: str, start: int) -> InvalidInputError:
    return invalid("invalid_formula", f"Formula, position {start + 1}: {message}", field="formula")


class Tokens:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise formula_error(f"a formula may have at most {MAX_LENGTH} characters.", MAX_LENGTH)
        self._text = text
        self._tokens: list[Token] = []
        self._next = 0
        position = 0
        while position < len(text):
            match = _TOKEN.match(text, position)
            if match is None:
                raise formula_error(_stray(text[position]), position)
            if match.lastgroup != "space":
                self._tokens.append(Token(str(match.lastgroup), match[0], position))
            position = match.end()
        self._tokens.append(Token("end", "", len(text)))

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._next + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self._next += 1
        return token

    def accept(self, *symbols: str) -> str | None:
        return self.take().text if self.peek().text in symbols else None

    def expect(self, symbol: str) -> None:
        if self.accept(symbol) is None:
            raise self.unexpected(quoted(symbol))

    def unexpected(self, wanted: str) -> InvalidInputError:
        token = self.peek()
        found = "the end" if token.kind == "end" else quoted(token.text)
        advice = " A name with spaces goes in backticks." if token.kind == "name" else ""
        return formula_error(f"expected {wanted}, found {found}.{advice}", token.start)

    def text_since(self, first: Token) -> str:
        last = self._tokens[self._next - 1]
        return self._text[first.start : last.start + len(last.text)]


def _stray(character: str) -> str:
    if character in "`'\"":
        return f"this {character} is never closed."
    return f"{quoted(character)} has no meaning here. A column name that holds it goes in backticks."
