"""Where a store's files are: in a folder, or in a bucket."""

from functools import cache
from pathlib import Path

from betaline.errors import UnavailableError, missing_extra
from betaline.settings import Settings
from betaline.store.files import Files, Folder, as_unavailable


def store_location(settings: Settings) -> str:
    if settings.store.startswith("s3://") and settings.database_url:
        return settings.store.rstrip("/")
    if "://" in settings.store:
        detail = "BETALINE_STORE must be a folder or, together with BETALINE_DATABASE_URL, s3://bucket/prefix."
        raise UnavailableError("store_unavailable", detail)
    folder = Path(settings.store).expanduser().resolve()
    with as_unavailable():
        folder.mkdir(parents=True, exist_ok=True)
    return str(folder)


@cache
def files_at(location: str) -> Files:
    """A folder's absolute path, or s3://bucket/prefix."""
    if not location.startswith("s3://"):
        return Folder(Path(location))
    try:
        from betaline.store.bucket import Bucket
    except ImportError as error:
        raise missing_extra("s3", "store") from error
    return Bucket(location)
