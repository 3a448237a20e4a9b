"""What one request may ask of the server. docs/deploying.md lists these for operators."""

from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

MIB = 2**20


class Limits(BaseSettings):
    """Each is set by an environment variable: `count` by ASKTELL_MAX_COUNT, and so on."""

    model_config = SettingsConfigDict(env_prefix="ASKTELL_MAX_", env_ignore_empty=True, frozen=True)

    body_bytes: PositiveInt = 16 * MIB
    nesting: PositiveInt = 16
    requests: PositiveInt = 2_000
    text_length: PositiveInt = 10_000

    parameters: PositiveInt = 2_000
    dimensions: PositiveInt = 1_000_000
    population: PositiveInt = 10_000
    state_bytes: PositiveInt = 1024 * MIB
    count: PositiveInt = 10_000
    reply_numbers: PositiveInt = 20_000_000
    imported_trials: PositiveInt = 100_000
    metrics: PositiveInt = 200
    reports: PositiveInt = 1_000
    kept_vector_bytes: PositiveInt | None = None
    idempotency_seconds: PositiveInt = 24 * 3600

    dataset_bytes: PositiveInt = 4096 * MIB
    dataset_columns: PositiveInt = 10_000
    k: PositiveInt = 4_096
    queued_jobs: PositiveInt = 100
