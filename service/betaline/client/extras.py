"""pyarrow, which the light client has only as an extra."""

from functools import cache
from importlib.util import find_spec

ARROW_ADVICE = "Install pyarrow, or betaline-client[arrow]"


@cache
def has_arrow() -> bool:
    return find_spec("pyarrow") is not None
