"""Models, versions, datasets and jobs, a page at a time. Only the models on the page are opened."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil, isfinite, nan
from typing import Any, Generic, TypeVar

from betaline.engine.models.combination import Combination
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
_ALIASES_IN_USE = ("production", "prod", "champion", "live")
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
    def has_report(self) -> bool:
        return self.model is not None and not isinstance(self.model, Combination)

    @property
    def headline(self) -> tuple[str, float] | None:
        statistics = self.model.estimate.statistics if self.model else {}
        figures = ((label, float(statistics.get(name, nan))) for name, label in _HEADLINES.items())
        return next((figure for figure in figures if isfinite(figure[1])), None)


@dataclass(frozen=True)
class ModelEntry:
    """`numbers` are those of its versions, the newest first. `found` is the one that a search named, or the latest."""

    latest: VersionEntry
    numbers: list[int]
    aliases: dict[str, int]
    found: VersionEntry

    @property
    def in_use(self) -> int | None:
        return _in_use(self.aliases)

    def pair_with(self, number: int) -> list[str]:
        return [f"{self.latest.version.name}@{each}" for each in pair_with(number, self.numbers, self.aliases)]


def _in_use(aliases: Mapping[str, int]) -> int | None:
    numbers = {alias.casefold(): number for alias, number in aliases.items()}
    return next((numbers[alias] for alias in _ALIASES_IN_USE if alias in numbers), None)


def pair_with(number: int, numbers: Sequence[int], aliases: Mapping[str, int]) -> list[int]:
    """The champion and the challenger that a version is most likely to be one of. An only version stands alone.

    The champion is the version in use. If no alias says which that is, it is the older of two neighbours.
    """
    in_use = _in_use(aliases)
    if in_use is not None and in_use != number:
        return [in_use, number]
    others = sorted(set(numbers) - {number})
    if in_use is not None:
        return [number, *others[-1:]]
    earlier = [each for each in others if each < number]
    return [earlier[-1], number] if earlier else [number, *others[:1]]


def version_entry(services: Services, ref: str) -> VersionEntry:
    version = services.store.registry.resolve(ref)
    try:
        return VersionEntry(version, services.open(version).model)
    except ConflictError as error:
        return VersionEntry(version, damage=error.detail)


def model_entry(services: Services, name: str, words: Sequence[str] = ()) -> ModelEntry:
    listings = services.store.listings
    latest = version_entry(services, f"{name}@latest")
    numbers, aliases = list(listings.kept_by_version(name)), listings.aliases_of(name)
    known = {str(number): number for number in numbers} | {alias.casefold(): at for alias, at in aliases.items()}
    named = [known[selector] for word in words if (selector := word.partition("@")[2].casefold()) in known]
    return ModelEntry(latest, numbers, aliases, version_entry(services, f"{name}@{named[0]}") if named else latest)


def models(services: Services, query: ListQuery) -> Listing[ModelEntry]:
    names = services.store.listings.model_names([word.removesuffix("@latest") for word in query.search.split()])
    return _listing(names, query, lambda name: model_entry(services, name, query.search.split()))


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
