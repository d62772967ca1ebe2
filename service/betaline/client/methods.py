"""The decorator that turns the description of a call into a method of every kind of client."""

import inspect
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, get_args, overload

from betaline.client.calls import Call
from betaline.client.problems import CallSite

Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")
Reply_co = TypeVar("Reply_co", covariant=True)
Outcome = TypeVar("Outcome")


class _Blocking(Protocol):
    """Matches `Client`. The clients inherit the routes, so they are described here by shape and not imported."""

    def __enter__(self) -> object: ...


class _Awaited(Protocol):
    """Matches `AsyncClient`."""

    async def __aenter__(self) -> object: ...


class _View(Protocol[Reply_co]):
    """Matches `View`."""

    @property
    def _call(self) -> Callable[[Call[Any], CallSite], Reply_co]: ...


class Route(Protocol[Arguments, Reply_co]):
    """What a type checker sees: the same arguments, and a result that depends on the kind of client."""

    @overload
    def __get__(self, client: _Blocking, owner: type) -> Callable[Arguments, Reply_co]: ...
    @overload
    def __get__(self, client: _Awaited, owner: type) -> Callable[Arguments, Coroutine[Any, Any, Reply_co]]: ...
    @overload
    def __get__(self, client: _View[Outcome], owner: type) -> Callable[Arguments, Outcome]: ...


def route(describe: Callable[Concatenate[Any, Arguments], Call[Reply]]) -> Route[Arguments, Reply]:
    @wraps(describe)
    def method(client: Any, /, *arguments: Any, **fields: Any) -> Any:
        return client._call(describe(client, *arguments, **fields), CallSite.of_caller())

    method.__signature__ = _spelt_out(inspect.signature(describe))  # type: ignore[attr-defined]
    return cast(Route[Arguments, Reply], method)


def _spelt_out(signature: inspect.Signature) -> inspect.Signature:
    """With each of the `**fields` by name, which is how `help` and a notebook's completion find them."""
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (fields,) = get_args(parameter.annotation)
            parameters += [
                inspect.Parameter(name, parameter.KEYWORD_ONLY, default=None) for name in fields.__annotations__
            ]
        else:
            parameters.append(parameter.replace(annotation=parameter.empty))
    return inspect.Signature(parameters)
