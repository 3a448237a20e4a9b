"""`asktell init`"""

import json
import math
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from asktell._cli.destination import check_destination, replacing
from asktell._cli.invocation import variable_name
from asktell._cli.output import note
from asktell._cli.session_file import name_after
from asktell._config import Config
from asktell._errors import AskTellError
from asktell._terminal import plain

# Numbers and switches that say what a thing is rather than how it plays.
_NOT_FOR_TUNING = re.compile(r"(^|[._])(?i:version|id|seed|port|debug)$|[a-z](Version|Id|ID|Seed)$")
_LARGEST = 2**52

_HEAD = """\
# Keep the parameters to tune, set their ranges, and say what is wanted. Then:
#
#   asktell run {file} --config {config} -- GAME {{config}}
#   asktell best {name} --write {config}
#
# Each parameter starts from its value in {config}.

name = "{name}"
max_trials = 200
# direction = "maximize"  # if the game prints one number, and more is better
# noisy = true            # if the same values can give different results
# target = 0              # with goals: stop once every one is met

# Ranges for the metrics that the game prints, as in {{"win_rate": 0.56}}.
# [goals]
# win_rate = {{ low = 0.45, high = 0.55 }}

[space]
"""


def init(
    config: Annotated[Path, typer.Argument(help="The game's JSON, TOML, YAML or INI file.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[SESSION.toml]", help="[default: tune-CONFIG.toml]")
    ] = None,
) -> None:
    """Draft a session file from a game's config."""
    found = Config(config)
    file = file or Path(f"tune-{config.stem}.toml")
    check_destination(file, inputs=[config])
    if file.is_file() and file.stat().st_size:
        raise AskTellError(f"{file} already exists; delete it, or name another file")
    lines = _parameters(found.scalars())
    count = sum(not line.startswith("#") for line in lines)
    if not count:
        raise AskTellError(f"{config} has no number or switch to tune")
    for name in found.repeated():
        note(f"{name} is left out, as {config} has it more than once.")
    paths = {"file": plain(shlex.quote(str(file))), "config": plain(shlex.quote(str(config)))}
    with replacing(file) as output:
        output.write((_HEAD.format(name=name_after(file), **paths) + "".join(lines)).encode())
    print(plain(f"Wrote {file}, with {count} parameter{'s' * (count > 1)}. Edit it, then run it."))


def _parameters(values: dict[str, Any]) -> list[str]:
    """A line for each value. What is unlikely to be tuned is a comment."""
    lines, variables = [], set()
    for name, value in values.items():
        if (fields := _fields(value)) is None:
            continue
        is_left_out = isinstance(value, str) or _NOT_FOR_TUNING.search(name)
        comment = "# " if is_left_out or variable_name(name) in variables else ""
        variables.add(variable_name(name))
        lines.append(f'{comment}"{name}" = {{ {fields} }}  # now {json.dumps(value)}\n')
    return lines


def _fields(value: Any) -> str | None:
    if isinstance(value, bool):
        return 'type = "bool"'
    if isinstance(value, str):
        return f'type = "choice", values = [{json.dumps(value)}]' if 0 < len(value) <= 40 else None
    if not isinstance(value, int | float) or not abs(value) < _LARGEST:
        return None
    if isinstance(value, int):
        low, high = sorted((math.trunc(value / 2), 2 * value)) if value else (0, 10)
        return f'type = "int", low = {low}, high = {high}'
    least, most = sorted((value / 2, 2 * value)) if value else (0.0, 1.0)
    if 0 < value < 1:  # most likely a chance or a share
        most = min(most, 1.0)
    return f'type = "float", low = {least:.4g}, high = {most:.4g}'
