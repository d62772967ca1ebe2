"""Settings. Each is also an environment variable: `port` is BETALINE_PORT."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from betaline import machine

MIB = 2**20
GIB = 2**30
WIDEST_DESIGN = 1_000_000  # any stored model opens, whatever the limit on new fits

# The parts of a worker's memory budget: for its largest piece of work, for all the rest, and for requests' bodies.
LARGEST_WORK_SHARE = 5 / 8
OTHER_WORK_SHARE = 2 / 8
BODIES_SHARE = 1 / 8
_IDLE_WORKER_BYTES = 280 * MIB
_BUDGETED_SHARE = 0.8  # the rest is for cached models, small requests, and what estimates miss

KeyScope = Literal["predict", "read", "write"]
SCOPES: tuple[KeyScope, ...] = get_args(KeyScope)  # each includes those before it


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
    header_seconds: float = Field(10, gt=0)
    min_bytes_per_second: int = Field(500, ge=0)
    keep_alive_seconds: int = Field(75, ge=1)  # above the 60 for which load balancers usually keep a connection
    drain_seconds: int = Field(120, ge=0)

    api_keys: Annotated[dict[str, KeyScope], NoDecode] = Field({}, repr=False)
    allow_no_auth: bool = False
    allowed_hosts: Annotated[frozenset[str], NoDecode] = frozenset()

    store: str = "models"
    database_url: str | None = Field(None, pattern=r"^postgres(ql)?(\+psycopg)?://", repr=False)
    database_timeout_seconds: int = Field(2, ge=2, le=600)  # libpq waits no less than 2 for a connection
    stale_alias_seconds: float | None = Field(None, ge=0)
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
    queued_predictions: int = Field(128, ge=0)
    memory_budget_bytes: int = Field(8 * GIB, ge=1)
    model_cache_bytes: int = Field(512 * MIB, ge=0)
    recording_buffer_bytes: int = Field(64 * MIB, ge=0)
    max_body_bytes: int = Field(4 * GIB, ge=1)
    max_json_bytes: int = Field(512 * MIB, ge=1)
    max_json_depth: int = Field(64, ge=1, le=200)
    max_unpacked_bytes: int = Field(8 * GIB, ge=1)
    max_dataset_bytes: int = Field(64 * GIB, ge=1)
    max_memory_bytes: int = Field(4 * GIB, ge=1)
    max_rows: int = Field(100_000_000, ge=1)
    max_design_columns: int = Field(100_000, ge=1, le=WIDEST_DESIGN)
    max_levels: int = Field(50_000, ge=1)
    max_classes: int = Field(200, ge=2)
    max_json_cells: int = Field(20_000_000, ge=1)
    max_result_cells: int = Field(1_000_000_000, ge=1)
    max_fit_seconds: float = Field(3600, gt=0)

    @property
    def thread_count(self) -> int:
        return self.threads or max(machine.cores() // self.workers, 1)

    @model_validator(mode="after")
    def _sized_to_the_machine(self) -> Self:
        """The limits on memory that were not set follow from those that were, and from a worker's part of it."""
        memory = machine.memory_bytes() // self.workers

        def unless_set(name: str, size: float) -> None:
            if name not in self.model_fields_set:
                object.__setattr__(self, name, max(int(size), 1))

        asked_for = self.max_memory_bytes if "max_memory_bytes" in self.model_fields_set else 0
        free = max(memory - _IDLE_WORKER_BYTES, 64 * MIB)
        unless_set("memory_budget_bytes", max(free * _BUDGETED_SHARE, asked_for / LARGEST_WORK_SHARE + 1))
        unless_set("max_memory_bytes", self.memory_budget_bytes * LARGEST_WORK_SHARE)
        unless_set("max_unpacked_bytes", min(self.max_unpacked_bytes, memory / 2))
        unless_set("model_cache_bytes", min(self.model_cache_bytes, memory / 16))
        unless_set("recording_buffer_bytes", min(self.recording_buffer_bytes, memory / 32))
        return self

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
