"""The Python client. It imports nothing of the server."""

from betaline.client.clients import AsyncClient, Client
from betaline.client.generated import fields, replies
from betaline.client.problems import ServiceError, ServiceWarning, UnreachableError
from betaline.client.records import Record
from betaline.client.results import Download, Page, Tabular
from betaline.client.uploads import File, Table, Tables

__all__ = [
    "AsyncClient",
    "Client",
    "Download",
    "File",
    "Page",
    "Record",
    "ServiceError",
    "ServiceWarning",
    "Table",
    "Tables",
    "Tabular",
    "UnreachableError",
    "fields",
    "replies",
]
