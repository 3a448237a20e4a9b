"""How one server is set up. Each field is also read from the variable ASKTELL_<FIELD>."""

import functools
import ipaddress
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from asktell_service.limits import Limits

DATABASE_TIMEOUT = 10.0


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ASKTELL_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    database: str = Field(default="sqlite:///asktell.db", repr=False)  # may hold a password
    database_timeout: float = Field(default=DATABASE_TIMEOUT, gt=0, le=86_400)
    workers: PositiveInt = 1
    token: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    dask: str | None = None
    data_folder: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"

    limits: Limits = Field(default_factory=Limits)

    def as_environment(self) -> dict[str, str]:
        """The variables from which another process reads these same settings."""
        values = {f"ASKTELL_{name}": value for name, value in self if name != "limits"}
        values["ASKTELL_token"] = self.token and self.token.get_secret_value()
        values |= {f"ASKTELL_MAX_{name}": value for name, value in self.limits}
        return {name.upper(): "" if v is None else str(v) for name, v in values.items()}


@functools.lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
