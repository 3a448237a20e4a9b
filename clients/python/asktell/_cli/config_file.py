"""What `run --config` and `best --write` do with a game's config."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asktell._cli.destination import replacing
from asktell._cli.output import note
from asktell._config import Config, Tuning


def read_tuning(path: Path, space: Mapping[str, Any]) -> Tuning:
    tuning = Tuning(Config(path), space)
    for name in tuning.rounded:
        note(f"{name} stays an integer, as it is in {path}; a decimal point there allows decimals.")
    return tuning


def write_params(path: Path, space: Mapping[str, Any], params: Mapping[str, Any]) -> None:
    content = read_tuning(path, space).render(params)
    with replacing(path) as file:
        file.write(content)
    note(f"Wrote the recommendation into {path}.")
