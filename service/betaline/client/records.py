"""A JSON object whose fields are typed attributes."""

import datetime
import json
import keyword
import os
import reprlib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin, get_type_hints

_SHORT = reprlib.Repr()
_SHORT.maxlevel = 2
_SHORT.maxstring = 60
_SHORT.maxother = 100


class Record:
    """A field is converted when it is first read. One that was not sent is None, and an unknown one is plain JSON."""

    def __init__(self, document: Mapping[str, Any]) -> None:
        self._document = document

    def to_dict(self) -> dict[str, Any]:
        """The answer, as the service writes it in JSON."""
        return dict(self._document)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file, as JSON."""
        if Path(path).suffix.lower() in (".csv", ".parquet", ".arrow", ".xlsx", ".html"):
            raise ValueError("This writes JSON. For another format, use to_pandas(), or client.download(FORMAT).")
        Path(path).write_text(json.dumps(self.to_dict()), encoding="utf-8")

    @property
    def _types(self) -> dict[str, Any]:
        kind: type = type(self)
        return field_types(kind)

    def __getitem__(self, name: str) -> Any:
        types = self._types
        if name not in types:
            return self._document[name]
        return _converted(self._document.get(name), types[name])

    if not TYPE_CHECKING:  # so that a type checker sees a misspelt field

        def __getattr__(self, attribute: str) -> Any:
            name = _field_name(attribute)
            if name.startswith("_") or not (name in self._types or name in self._document):
                raise AttributeError(f"{type(self).__name__} has no field {name!r}.", name=attribute, obj=self)
            value = self.__dict__[attribute] = self[name]
            return value

    def __contains__(self, name: object) -> bool:
        return name in self._document

    def __iter__(self) -> Iterator[Any]:
        return iter(self._document)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *map(attribute_name, (*self._types, *self._document))})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        shown = (f"{attribute_name(name)}={self._shown(name)}" for name in self._document)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _shown(self, name: str) -> str:
        return _SHORT.repr(self._document[name])


class Row(Record, Mapping[str, Any]):
    """A record that is also a mapping, so that a list of them makes a data frame."""

    def __len__(self) -> int:
        return len(self._document)


def attribute_name(field: str) -> str:
    """The field `class` is the attribute `class_`."""
    return f"{field}_" if keyword.iskeyword(field) else field


def _field_name(attribute: str) -> str:
    return attribute[:-1] if attribute.endswith("_") and keyword.iskeyword(attribute[:-1]) else attribute


@cache
def field_types(kind: type) -> dict[str, Any]:
    return {_field_name(name): hint for name, hint in get_type_hints(kind).items() if not name.startswith("_")}


@cache
def alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


@cache
def _is_plain(hint: Any) -> bool:
    """Whether JSON's own values serve, so that a long list of numbers need not be walked."""
    is_record = isinstance(hint, type) and issubclass(hint, Record)
    return not is_record and hint is not datetime.date and all(map(_is_plain, get_args(hint)))


def _converted(value: Any, hint: Any) -> Any:
    if value is None or _is_plain(hint):
        return value
    for option in alternatives(hint):
        if isinstance(value, list) and get_origin(option) is list:
            return [_converted(item, get_args(option)[0]) for item in value]
        if isinstance(value, dict) and get_origin(option) is dict:
            return {key: _converted(item, get_args(option)[1]) for key, item in value.items()}
        if isinstance(value, dict) and isinstance(option, type) and issubclass(option, Record):
            return option(value)
        if isinstance(value, str) and option is datetime.date:
            return datetime.date.fromisoformat(value)
    return value
