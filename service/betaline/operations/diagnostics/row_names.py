"""Words for the rows that a page is about."""

from pathlib import PureWindowsPath

from betaline.schemas.common import Upload
from betaline.store.served import SERVED


def name_rows(source: object, where: str | None = None) -> str:
    """`source` is a table's field of a request."""
    if isinstance(source, str):
        is_served = source.startswith(SERVED)
        name = f"the rows that {source.removeprefix(SERVED)} has served" if is_served else f"the dataset {source}"
    elif isinstance(source, Upload) and source.name:
        name = f"the file {PureWindowsPath(source.name).name}"
    else:
        name = "the rows that were sent"
    return _filtered(name, where)


def name_training_rows(ref: str, where: str | None = None) -> str:
    return _filtered(f"the training rows of {ref}", where)


def _filtered(name: str, where: str | None) -> str:
    return f"{name}, where {where}" if where else name
