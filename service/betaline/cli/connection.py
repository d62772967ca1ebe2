"""The Python client, as a command uses it: its errors become messages, and its arguments tables."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from betaline.client import Client, File, ServiceError, ServiceWarning


@contextmanager
def connected(url: str) -> Iterator[Client]:
    """A command prints the service's warnings itself."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack some letter of a level
    try:
        with _client_of(url) as client, warnings.catch_warnings(action="ignore", category=ServiceWarning):
            yield client
    except ServiceError as error:
        needs_key = "The server needs a valid API key. Put it in BETALINE_API_KEY. [unauthorized]"
        raise click.ClickException(needs_key if error.code == "unauthorized" else str(error)) from error


def _client_of(url: str) -> Client:
    try:
        return Client(url, timeout=None)
    except ValueError as error:
        raise click.ClickException(str(error)) from error


def table_named(argument: str) -> str | File:
    """A file's path, `-` for standard input, `dataset:NAME` or `served:NAME`."""
    if argument == "dataset:":
        raise click.UsageError("Write a dataset's name after dataset:")
    if argument.startswith(("dataset:", "served:")):
        return argument
    if argument == "-":
        return File("stdin", sys.stdin.buffer.read())
    path = Path(argument)
    try:
        with path.open("rb") as file:
            return File(path.name, path if file.seekable() else file.read())  # a pipe can be opened only once
    except OSError as error:
        detail = f"Cannot read {argument}: {error.strerror}. For a stored one, write dataset:NAME."
        raise click.ClickException(detail) from error
