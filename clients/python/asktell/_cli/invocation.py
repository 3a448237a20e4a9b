"""How a trial's parameters reach a program: as arguments, as variables, and in a JSON file."""

import difflib
import json
import os
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from asktell._errors import AskTellError
from asktell._trial import Trial

# ${name} is left alone: it belongs to a shell script given inline.
_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][A-Za-z0-9_.]*)\}")
_BUILT_IN = ("trial", "seed", "params_file")
_PREFIX = "ASKTELL_PARAM_"
# The program's stderr is stored and shown, so it is given no secret that it could print.
_SECRETS = ("ASKTELL_TOKEN", "ASKTELL_DATABASE")
# Windows takes no longer variable. A larger array is in the file only.
_LONGEST_VARIABLE = 32_000


class Invocation:
    def __init__(self, template: Sequence[str], parameters: Collection[str]) -> None:
        self._template = template
        self._known = {name.lower() for name in (*parameters, *_BUILT_IN)}
        self._variables = _variable_names(parameters)
        self._inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in _SECRETS and not name.startswith(_PREFIX)
        }

    def likely_typos(self) -> list[str]:
        """Other words in braces stay as they are, since awk and jq have their own use for them."""
        words = {word for part in self._template for word in _PLACEHOLDER.findall(part)}
        return [
            f"{{{word}}} is no parameter and is passed on as it is; did you mean {{{near}}}?"
            for word in sorted(words)
            if word.lower() not in self._known
            for near in difflib.get_close_matches(word.lower(), self._known, n=1, cutoff=0.7)
        ]

    def prepare(self, trial: Trial, folder: Path) -> tuple[list[str], dict[str, str]]:
        """Write the trial's file into `folder`, and give its arguments and its environment."""
        file = folder / "params.json"
        file.write_text(json.dumps(trial.params))
        built_in = dict(zip(_BUILT_IN, map(str, (trial.id, trial.seed, file)), strict=True))
        params = {name: _spell(value) for name, value in trial.params.items()}

        environment = self._inherited | {f"ASKTELL_{k.upper()}": v for k, v in built_in.items()}
        for variable, name in self._variables.items():
            if len(params[name]) <= _LONGEST_VARIABLE:
                environment[variable] = params[name]

        texts = built_in | {name.lower(): text for name, text in params.items()}
        arguments = [
            _PLACEHOLDER.sub(lambda match: texts.get(match[1].lower(), match[0]), part)
            for part in self._template
        ]
        return arguments, environment


def _variable_names(parameters: Collection[str]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for name in parameters:
        variable = _PREFIX + name.upper().replace(".", "_")
        if variables.setdefault(variable, name) != name:
            raise AskTellError(
                f"the parameters {variables[variable]} and {name} would both be {variable}; "
                "rename one"
            )
    return variables


def _spell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and 1e-30 < abs(value) < 1e30:
        # bc cannot read 1e-05, and argparse takes -1e-05 for an option.
        return format(Decimal(repr(value)), "f")
    return json.dumps(value, separators=(",", ":"))
