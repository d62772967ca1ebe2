"""Back up, restore and verify a store, which may be in use. They read the same settings as `serve`."""

import re
import shutil
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

import click

from betaline.cli.local import LocalCommand, plain_errors, store_option

if TYPE_CHECKING:
    from betaline.settings import Settings

_UNFINISHED_NAME = re.compile(r".+\.unfinished-[a-z0-9_]{8}")  # as `mkdtemp` completes it


def _settings(store: str | None) -> "Settings":
    from betaline.settings import Settings

    return Settings() if store is None else Settings(store=store)


def _embedded_at(folder: Path) -> "Settings":
    from betaline.settings import Settings

    return Settings(store=str(folder), database_url=None)


def _existing(settings: "Settings") -> "Settings":
    from betaline.store.database import SQLITE_FILE

    if settings.database_url is not None:
        return settings
    folder = Path(settings.store).expanduser()
    if _UNFINISHED_NAME.fullmatch(folder.resolve().name):
        raise click.ClickException(f"{folder} is incomplete: the backup was interrupted, or is still running.")
    if not (folder / SQLITE_FILE).is_file():
        raise click.ClickException(f"There is no store or backup in {settings.store}: it has no {SQLITE_FILE}.")
    return settings


def _copy(source: "Settings", target: "Settings") -> str:
    from betaline.store import Store
    from betaline.store.copying import copy_store, require_finished_source

    with closing(Store(_existing(source), create=False)) as original:
        require_finished_source(original)
        with closing(Store(target)) as copy:
            copied = copy_store(original, copy)
    return f"{copied.versions} version(s) and {copied.datasets} dataset(s)"


def _verify(settings: "Settings") -> None:
    from betaline.operations.services import Services
    from betaline.operations.verify import inspect_store
    from betaline.store.copying import require_finished_source

    with closing(Services(_existing(settings), create=False)) as services:
        require_finished_source(services.store)
        results = list(inspect_store(services))
        orphans = services.store.orphans(0)
    faults = [f"{name}: {fault}" for name, fault in results if fault]
    for line in faults:
        click.echo(line)
    click.echo(f"{len(results) - len(faults)} of {len(results)} versions, datasets and results are whole.")
    if orphans:
        click.echo(f"{len(orphans)} file(s) belong to nothing. A server removes them after BETALINE_ORPHAN_SECONDS.")
    if faults:
        raise click.ClickException(f"{len(faults)} are damaged.")


@click.command(cls=LocalCommand)
@click.argument("folder", type=click.Path(path_type=Path))
@store_option
def backup(folder: Path, store: str | None) -> None:
    """Copy the store into the new FOLDER, which is then a store of its own, and verify that."""
    from betaline.store.files import as_unavailable

    with plain_errors(), as_unavailable(str(folder)):
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise click.ClickException(f"{folder} exists. Name a new folder.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        unfinished = Path(mkdtemp(prefix=f"{folder.name}.unfinished-", dir=folder.parent))
        try:
            what = _copy(_settings(store), _embedded_at(unfinished))
            unfinished.replace(folder)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
        click.echo(f"Backed up {what} to {folder}.")
        _verify(_embedded_at(folder))


@click.command(cls=LocalCommand)
@click.argument("folder", type=click.Path(path_type=Path))
@store_option
def restore(folder: Path, store: str | None) -> None:
    """Copy the backup in FOLDER into the store, which must be new. It may be on PostgreSQL and S3."""
    with plain_errors():
        click.echo(f"Restored {_copy(_embedded_at(folder), _settings(store))}.")
        _verify(_settings(store))


@click.command(cls=LocalCommand)
@store_option
def verify(store: str | None) -> None:
    """Read what is stored against its checksums."""
    with plain_errors():
        _verify(_settings(store))
