"""Models, versions, datasets and jobs, a page at a time. Only the models on the page are opened."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil, isfinite, nan
from typing import Any, Generic, TypeVar

from betaline.engine.models.model import Model
from betaline.errors import ConflictError, NotFoundError
from betaline.operations.datasets.catalog import get_dataset
from betaline.operations.jobs import describe_job, result_formats
from betaline.operations.services import Services
from betaline.store.listings import stored_by
from betaline.store.registry import Version

Key = TypeVar("Key")
Item = TypeVar("Item")

_PAGE_SIZE = 20
_SUGGESTIONS = 100
# The first that a model has is its headline. All are measured on its training rows.
_HEADLINES = {"r_squared": "R²", "pseudo_r_squared": "Pseudo-R²", "scale": "Robust scale", "deviance": "Deviance"}


@dataclass(frozen=True)
class ListQuery:
    search: str = ""
    page: int = 1
    size: int = _PAGE_SIZE


@dataclass(frozen=True)
class Listing(Generic[Item]):
    entries: list[Item]
    total: int
    page: int
    pages: int


@dataclass(frozen=True)
class VersionEntry:
    """`damage` says why there is no `model`."""

    version: Version
    model: Model | None = None
    damage: str = ""

    @property
    def has_kept_rows(self) -> bool:
        return self.version.data_key is not None

    @property
    def headline(self) -> tuple[str, float] | None:
        statistics = self.model.estimate.statistics if self.model else {}
        figures = ((label, float(statistics.get(name, nan))) for name, label in _HEADLINES.items())
        return next((figure for figure in figures if isfinite(figure[1])), None)


@dataclass(frozen=True)
class ModelEntry:
    """`numbers` are those of its versions, the newest first."""

    latest: VersionEntry
    numbers: list[int]
    aliases: dict[str, int]


def version_entry(services: Services, ref: str) -> VersionEntry:
    version = services.store.registry.resolve(ref)
    try:
        return VersionEntry(version, services.open(version).model)
    except ConflictError as error:
        return VersionEntry(version, damage=error.detail)


def model_entry(services: Services, name: str) -> ModelEntry:
    listings = services.store.listings
    latest = version_entry(services, f"{name}@latest")
    return ModelEntry(latest, list(listings.kept_by_version(name)), listings.aliases_of(name))


def models(services: Services, query: ListQuery) -> Listing[ModelEntry]:
    names = services.store.listings.model_names(query.search.split())
    return _listing(names, query, lambda name: model_entry(services, name))


def versions(services: Services, model: ModelEntry, query: ListQuery) -> Listing[VersionEntry]:
    name = model.latest.version.name
    return _listing(model.numbers, query, lambda number: version_entry(services, f"{name}@{number}"))


def datasets(services: Services, query: ListQuery) -> Listing[dict[str, Any]]:
    names = services.store.listings.dataset_names(query.search.split())
    return _listing(names, query, lambda name: get_dataset(services, name))


def jobs(services: Services, query: ListQuery) -> Listing[dict[str, Any]]:
    def entry(job_id: str) -> dict[str, Any]:
        job = services.store.jobs.get(job_id)
        formats = result_formats(job) if job.state == "succeeded" else []
        return describe_job(job) | stored_by(job.outcome) | {"formats": formats}

    return _listing(services.store.listings.job_ids(query.search.split()), query, entry)


def suggested_refs(services: Services, chosen: Iterable[str]) -> list[str]:
    """For a person who is choosing versions: the others of the same names, and then the newest models."""
    listings = services.store.listings
    refs = [
        f"{name}@{selector}"
        for name in dict.fromkeys(ref.partition("@")[0] for ref in chosen)
        for selector in [*listings.aliases_of(name), *listings.kept_by_version(name)][:_SUGGESTIONS]
    ]
    return [*refs, *listings.model_names([])[:_SUGGESTIONS]]


def _listing(keys: Sequence[Key], query: ListQuery, entry_of: Callable[[Key], Item]) -> Listing[Item]:
    """A page past the end is the last one, since a list can shrink under a link to it."""
    pages = max(ceil(len(keys) / query.size), 1)
    page = min(query.page, pages)
    entries = []
    for key in keys[(page - 1) * query.size : page * query.size]:
        with suppress(NotFoundError):  # deleted since it was listed
            entries.append(entry_of(key))
    return Listing(entries, len(keys), page, pages)
