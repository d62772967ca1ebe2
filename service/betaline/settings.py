"""Settings. Each is also an environment variable: `port` is BETALINE_PORT."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MIB = 2**20
GIB = 2**30
WIDEST_DESIGN = 1_000_000  # any stored model opens, whatever the limit on new fits

KeyScope = Literal["predict", "read", "write"]
SCOPES: tuple[KeyScope, ...] = get_args(KeyScope)  # each includes those before it


def _half_the_memory() -> int:
    """Of the machine, or of the container or process where that is capped."""
    caps = []
    with suppress(AttributeError, ImportError):
        import resource

        caps += [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(OSError, ValueError):
        caps.append(int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    return min((cap for cap in caps if cap > 0), default=8 * GIB) // 2


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BETALINE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1)
    threads: int | None = Field(None, ge=1)
    root_path: str = Field("", pattern=r"^(/[A-Za-z0-9._~-]+)*$")
    access_log: bool = True
    upload_idle_seconds: float = Field(60, gt=0)
    keep_alive_seconds: int = Field(75, ge=1)  # above the 60 for which load balancers usually keep a connection
    drain_seconds: int = Field(120, ge=0)

    api_keys: Annotated[dict[str, KeyScope], NoDecode] = Field({}, repr=False)
    allow_no_auth: bool = False
    allowed_hosts: Annotated[frozenset[str], NoDecode] = frozenset()

    store: str = "models"
    database_url: str | None = Field(None, pattern=r"^postgres(ql)?(\+psycopg)?://", repr=False)
    keep_data: bool = True
    orphan_seconds: float = Field(86_400, ge=0)
    replaced_seconds: float = Field(3600, ge=0)
    job_result_seconds: float = Field(86_400, gt=0, le=1e10)
    job_lease_seconds: float = Field(15, ge=1, le=86_400)

    dask_scheduler: str | None = Field(None, pattern=r"^(tcp|tls)://")
    dask_wait_seconds: float = Field(20, gt=0)
    dask_from_returns: int = Field(5_000_000, ge=0)
    stream_from_bytes: int = Field(256 * MIB, ge=0)

    concurrent_fits: int = Field(2, ge=1)
    queued_fits: int = Field(64, ge=0)
    model_cache_bytes: int = Field(512 * MIB, ge=0)
    max_body_bytes: int = Field(4 * GIB, ge=1)
    max_json_bytes: int = Field(512 * MIB, ge=1)
    max_json_depth: int = Field(64, ge=1, le=200)
    max_unpacked_bytes: int = Field(default_factory=lambda: min(8 * GIB, _half_the_memory()), ge=1)
    max_dataset_bytes: int = Field(64 * GIB, ge=1)
    max_memory_bytes: int = Field(default_factory=_half_the_memory, ge=1)
    max_rows: int = Field(100_000_000, ge=1)
    max_design_columns: int = Field(100_000, ge=1, le=WIDEST_DESIGN)
    max_levels: int = Field(50_000, ge=1)
    max_classes: int = Field(200, ge=2)
    max_json_cells: int = Field(20_000_000, ge=1)
    max_result_cells: int = Field(1_000_000_000, ge=1)
    max_fit_seconds: float = Field(3600, gt=0)

    @field_validator("api_keys", mode="before")
    @classmethod
    def _keys_with_scopes(cls, value: Any) -> Any:
        """No message quotes the value, which is secret."""
        if not isinstance(value, str):
            return value
        keys = {}
        for number, entry in enumerate(value.split(","), 1):
            key, _, scope = entry.strip().rpartition(":")
            if not key or " " in key or not key.isascii() or scope not in SCOPES:
                raise ValueError(f"entry {number} must be KEY:SCOPE, the scope one of {', '.join(SCOPES)}")
            if key in keys:
                raise ValueError(f"entry {number} repeats an earlier key")
            keys[key] = scope
        return keys

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _host_names(cls, value: Any) -> Any:
        return {name.strip().lower() for name in value.split(",")} - {""} if isinstance(value, str) else value

    @field_validator("root_path", mode="before")
    @classmethod
    def _without_last_slash(cls, value: Any) -> Any:
        return value.rstrip("/") if isinstance(value, str) else value
