"""Plain HTML forms, whose controls are the fields of a request."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from pydantic import BaseModel


@dataclass(frozen=True)
class Control:
    """`options` map each value to its words. A table has a file input, and its `options` are stored rows."""

    name: str
    label: str
    hint: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    suggestions: Sequence[str] = ()
    placeholder: str = ""
    is_required: bool = False
    is_table: bool = False
    takes_several: bool = False
    sent: Sequence[str] = ()  # the names of the files that it had last time


@dataclass(frozen=True)
class Form:
    """The `more` controls are folded away until one of them is in use."""

    title: str
    text: str
    action: str
    button: str
    controls: Sequence[Control]
    more: Sequence[Control] = ()

    @property
    def tables(self) -> set[str]:
        return {control.name for control in (*self.controls, *self.more) if control.is_table}

    def asking_again_for(self, files: Mapping[str, Sequence[str]]) -> "Form":
        """No page can fill in a file input, and a file that was forgotten could change the figures unnoticed."""
        shown = [*self.controls, *(control for control in self.more if control.name in files)]
        controls = [replace(control, sent=files.get(control.name, ())) for control in shown]
        return replace(self, controls=controls, more=[control for control in self.more if control.name not in files])


def controls_of(schema: type[BaseModel], labels: Mapping[str, str], stored: Mapping[str, str]) -> list[Control]:
    """A control for each field in `labels`. A table may be a file, or one of the `stored` rows."""
    return [_control(name, label, _properties(schema)[name], stored) for name, label in labels.items()]


def other_controls(schema: type[BaseModel], taken: Collection[str], stored: Mapping[str, str]) -> list[Control]:
    """The remaining fields, under the names by which errors and the manual know them."""
    return controls_of(schema, {name: name for name in _properties(schema) if name not in taken}, stored)


@cache
def _properties(schema: type[BaseModel]) -> dict[str, Any]:
    return dict(schema.model_json_schema()["properties"])


def _control(name: str, label: str, described: Mapping[str, Any], stored: Mapping[str, str]) -> Control:
    kinds = [kind for kind in described.get("anyOf", [described]) if kind.get("type") != "null"]
    hint = described.get("description") or kinds[0].get("description", "")
    if marks := [kind for kind in (described, *kinds) if kind.get("x-table")]:
        return Control(name, label, hint, stored, is_table=True, takes_several="x-several" in marks[0])
    default = described.get("default")
    placeholder = "" if default is None else str(default).lower()
    values = ["true", "false"] if [kind.get("type") for kind in kinds] == ["boolean"] else []
    named = [str(value) for kind in kinds for value in kind.get("items", kind).get("enum", ())]
    if all("enum" in kind for kind in kinds):
        values, named = named, []
    return Control(name, label, hint, {value: value for value in values}, named, placeholder)
