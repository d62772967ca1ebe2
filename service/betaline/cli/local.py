"""For the commands that open the store themselves, rather than calling a server."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from betaline import _need_of_server
from betaline.errors import BetalineError, validation_message

store_option = click.option(
    "--store", metavar="FOLDER", help="Where models and datasets are kept.  [default: ./models]"
)


class LocalCommand(click.Command):
    def invoke(self, ctx: click.Context) -> object:
        if message := _need_of_server(f"`betaline {self.name}`"):
            raise click.ClickException(message)
        return super().invoke(ctx)


@contextmanager
def plain_errors() -> Iterator[None]:
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        faults = [f"BETALINE_{str(each['loc'][0]).upper()}: {validation_message(each)}" for each in error.errors()]
        raise click.ClickException("; ".join(faults)) from None
    except BetalineError as error:
        raise click.ClickException(error.detail) from error
