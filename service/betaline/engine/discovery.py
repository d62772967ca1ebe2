"""Find the members of a package that holds one file for each, so that no list of them has to be kept."""

import pkgutil
from importlib import import_module
from types import ModuleType
from typing import Any


def modules_of(package: str) -> dict[str, ModuleType]:
    """By file name, in alphabetical order."""
    names = sorted(module.name for module in pkgutil.iter_modules(import_module(package).__path__))
    return {name: import_module(f"{package}.{name}") for name in names}


def named_classes(package: str, base: type) -> dict[str, Any]:
    """The package's subclasses of `base` that give themselves a `name`, by that name."""
    members = (member for module in modules_of(package).values() for member in vars(module).values())
    subclasses = (member for member in members if isinstance(member, type) and issubclass(member, base))
    return {vars(subclass)["name"]: subclass for subclass in subclasses if "name" in vars(subclass)}
