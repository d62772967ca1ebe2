"""Settings. Each is also an environment variable: `port` is BETALINE_PORT."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

GIB = 2**30


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BETALINE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1)
    store: str = "models"
    keep_data: bool = True
    threads: int | None = Field(None, ge=1)
    concurrent_fits: int = Field(2, ge=1)
    model_cache_bytes: int = Field(GIB // 2, ge=0)
    max_body_bytes: int = Field(4 * GIB, ge=1)
    max_unpacked_bytes: int = Field(8 * GIB, ge=1)
    max_dataset_bytes: int = Field(64 * GIB, ge=1)
    max_json_cells: int = Field(20_000_000, ge=1)
    max_result_cells: int = Field(1_000_000_000, ge=1)

    @property
    def store_path(self) -> Path:
        return Path(self.store).expanduser().resolve()
