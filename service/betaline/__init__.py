"""Betaline: regression models, CAPM betas and factor loadings as a REST service, and its Python client."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["AsyncClient", "Client", "ServiceError", "ServiceWarning", "UnreachableError", "__version__", "load"]


def _need_of_server(what: str) -> str | None:
    """The message for `what` in the light wheel, which holds only the client. None in the whole package."""
    advice = "Uninstall betaline-client, and install betaline, which has both."
    return None if find_spec("betaline.settings") else f"{what} needs the server, but this is only the client. {advice}"


if TYPE_CHECKING:
    from betaline.client import AsyncClient, Client, ServiceError, ServiceWarning, UnreachableError
    from betaline.loaded import load
else:

    def __getattr__(name: str) -> object:
        """Each name is imported when it is first used, so that neither a server nor a client loads the other."""
        if name == "client":
            return import_module("betaline.client")
        if name not in __all__:
            raise AttributeError(f"module 'betaline' has no attribute {name!r}")
        if name == "load" and (message := _need_of_server("`betaline.load`")):
            raise ImportError(message)
        return getattr(import_module("betaline.loaded" if name == "load" else "betaline.client"), name)

    def __dir__() -> list[str]:
        return __all__
