"""How a trial's parameters reach a program: as arguments, as variables, and in files."""

import difflib
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from asktell._config import Tuning
from asktell._errors import AskTellError
from asktell._trial import Trial

# ${name} is left alone: it belongs to a shell script given inline.
_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][A-Za-z0-9_.]*)\}")
_IN_BRACES = re.compile(r"(?<!\$)\{([\w ./-]+)\}")
_PREFIX = "ASKTELL_PARAM_"
_OPPONENT = "opponent"
# The program's stderr is stored and shown, so it is given no secret that it could print.
_SECRETS = ("ASKTELL_TOKEN", "ASKTELL_DATABASE")
# Windows takes no longer variable. A larger array is in the file only.
_LONGEST_VARIABLE = 32_000


class Invocation:
    """A command line with placeholders. With a `tuning`, each trial gets a copy of its config."""

    def __init__(
        self,
        template: Sequence[str],
        parameters: Collection[str],
        tuning: Tuning | None = None,
        self_play: bool = False,
    ) -> None:
        self._template = template
        self._tuning = tuning
        files = ["params_file", "config"] if tuning else ["params_file"]
        theirs = [f"{_OPPONENT}_{name}" for name in files]
        theirs += [f"{_OPPONENT}.{name}" for name in parameters]
        self._opponents = {name.lower(): name for name in theirs if self_play}
        self._known = {name.lower(): name for name in ("trial", "seed", *files, *parameters)}
        if both := self._known.keys() & self._opponents.keys():
            raise AskTellError(
                f"{{{min(both)}}} would also be the opponent's; rename the parameter"
            )
        self._known |= self._opponents
        _refuse_clashes(parameters)
        self._inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in _SECRETS and not name.startswith((_PREFIX, "ASKTELL_OPPONENT_"))
        }
        if tuning and not self._uses_copy():
            self._refuse_original(tuning.config.path)

    def _words(self) -> set[str]:
        return {word for part in self._template for word in _IN_BRACES.findall(part)}

    def _uses_copy(self) -> bool:
        named = any("ASKTELL_CONFIG" in part for part in self._template)
        return named or "config" in map(str.lower, self._words())

    def _refuse_original(self, config: Path) -> None:
        for part in self._template:
            if os.path.realpath(part.rpartition("=")[2]) == os.path.realpath(config):
                raise AskTellError(
                    f"the command would read {config} itself, which no trial changes; "
                    "write {config} in its place"
                )

    def warnings(self) -> Iterator[str]:
        """Other words in braces stay as they are, since awk and jq have their own use for them."""
        for word in sorted(self._words()):
            if word.lower() in self._known:
                continue
            if word.lower() == "config":
                yield "{config} is passed on as it is; name the game's file with --config."
            elif near := self._nearest(word.strip().lower()):
                fault = f"{{{word}}} is no parameter and is passed on as it is"
                yield f"{fault}; did you mean {{{near}}}?"
        if self._tuning and not self._uses_copy():
            yield "The command has no {config}, so the program must read ASKTELL_CONFIG."
        if self._opponents and not any(_OPPONENT in part.lower() for part in self._template):
            yield "The command names no opponent, so the program must read ASKTELL_OPPONENT_*."

    def _nearest(self, word: str) -> str | None:
        """A name that is misspelt, or given without its section."""
        near = [name for name in self._known if name.endswith(f".{word}")]
        near += difflib.get_close_matches(word, self._known, n=1, cutoff=0.7)
        return self._known[near[0]] if near else None

    def prepare(self, trial: Trial, folder: Path) -> tuple[list[str], dict[str, str]]:
        """Write the trial's files into `folder`, and give its arguments and its environment."""
        texts = {"trial": str(trial.id), "seed": str(trial.seed)}
        environment = self._inherited | {f"ASKTELL_{k.upper()}": v for k, v in texts.items()}
        for side, params in (("", trial.params), (f"{_OPPONENT}_", trial.opponent)):
            if params is None:
                continue
            for name, path in self._write_files(params, folder, side).items():
                texts[side + name] = environment[f"ASKTELL_{side}{name}".upper()] = path
            for name, value in params.items():
                text = texts[side.replace("_", ".") + name.lower()] = _spell(value)
                if len(text) <= _LONGEST_VARIABLE:
                    environment[variable_name(name, side)] = text
        texts = dict.fromkeys(self._known, "") | texts  # for the parameters that are absent
        arguments = [
            _PLACEHOLDER.sub(lambda match: texts.get(match[1].lower(), match[0]), part)
            for part in self._template
        ]
        return arguments, environment

    def _write_files(self, params: dict[str, Any], folder: Path, side: str) -> dict[str, str]:
        """Their paths, by placeholder."""
        files = {"params_file": folder / f"{side}params.json"}
        files["params_file"].write_text(json.dumps(params))
        if self._tuning:
            # Under the original's name, by which a game may tell the format.
            files["config"] = folder / f"{side}config" / self._tuning.config.path.name
            files["config"].parent.mkdir()
            files["config"].write_bytes(self._tuning.render(params))
        return {name: str(path) for name, path in files.items()}


def variable_name(parameter: str, side: str = "") -> str:
    return f"ASKTELL_{side}PARAM_{parameter}".upper().replace(".", "_")


def _refuse_clashes(parameters: Collection[str]) -> None:
    variables: dict[str, str] = {}
    for name in parameters:
        variable = variable_name(name)
        if variables.setdefault(variable, name) != name:
            raise AskTellError(
                f"the parameters {variables[variable]} and {name} would both be {variable}; "
                "rename one"
            )


def _spell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and 1e-30 < abs(value) < 1e30:
        # bc cannot read 1e-05, and argparse takes -1e-05 for an option.
        return format(Decimal(repr(value)), "f")
    return json.dumps(value, separators=(",", ":"))
