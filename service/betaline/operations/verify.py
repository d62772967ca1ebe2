"""Check that everything the registry names can be read. It is safe on a store in use."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import starmap

from betaline.errors import ConflictError, InvalidInputError, NotFoundError
from betaline.operations.services import Services
from betaline.store.served import SERVED
from betaline.tables.formats.arrow import check_own_parquet


def inspect_store(services: Services) -> Iterator[tuple[str, str | None]]:
    """Each version, dataset, record of served rows and job's result, with what is wrong with it."""
    store = services.store
    store.database.check_integrity()
    fault = cache(partial(_fault, services))  # a shared file is read once
    for version in store.registry.every_version():
        try:
            services.open(version)
            files = version.shared_files.items() or [(version.data_key, None)]
            yield version.ref, next(filter(None, starmap(fault, files)), None)
        except ConflictError as error:
            yield version.ref, error.detail
        except NotFoundError:  # deleted meanwhile
            continue
    after = ""
    while datasets := store.catalog.page(after, 100):
        for parts in datasets:
            after = parts[0].name
            faults = (fault(part.data_key, part.summary["sha256"]) for part in parts)
            yield f"dataset {after}", next(filter(None, faults), None)
    for name in store.records.names():
        with suppress(NotFoundError):
            faults = (fault(file.data_key, file.summary["sha256"]) for file in store.records.get(name).files)
            yield SERVED + name, next(filter(None, faults), None)
    for job in store.jobs.with_tables():
        yield f"job {job.id}", _fault(services, job.table_key)


def _fault(services: Services, key: str | None, sha256: str | None = None) -> str | None:
    """Without a SHA-256, the file's own checksums serve."""
    if key is None:
        return None
    try:
        with services.store.files.open(key) as file:
            if sha256 is None:
                check_own_parquet(file)
                return None
            digest = hashlib.sha256()
            while piece := file.read(2**23):
                digest.update(piece)
            return None if digest.hexdigest() == sha256 else f"The file {key} is damaged."
    except (OSError, InvalidInputError) as error:
        still_named = services.store.has_file(key)
        return f"The file {key} is {'missing' if isinstance(error, OSError) else 'damaged'}." if still_named else None
