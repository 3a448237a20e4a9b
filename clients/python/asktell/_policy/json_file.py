"""A policy as plain JSON: all that a game needs to run it."""

import json
import os
from pathlib import Path

from asktell._errors import AskTellError
from asktell._policy.weights import Weights

_FORMAT, _VERSION = "asktell-policy", 1


def save(policy: Weights, path: str | os.PathLike[str]) -> None:
    content = {
        "format": _FORMAT,
        "version": _VERSION,
        "observations": {"discrete": policy.inputs} if policy.discrete else policy.inputs,
        # A list, since the order is that of the outputs, and not every parser keeps an object's.
        "actions": [{"name": head.name, **head.describe()} for head in policy.heads],
        "layers": [{"weights": w.tolist(), "bias": b.tolist()} for w, b in policy.layers],
    }
    Path(path).write_text(json.dumps(content) + "\n", encoding="utf-8")


def load(path: str | os.PathLike[str]) -> Weights:
    try:
        content = json.loads(Path(path).read_bytes())  # bytes, so that it finds the encoding
        if not isinstance(content, dict) or content.get("format") != _FORMAT:
            raise ValueError(f'its "format" is not "{_FORMAT}"')
        if content["version"] != _VERSION:
            raise ValueError(f"it has version {content['version']}; this release reads {_VERSION}")
        actions = {action["name"]: action for action in content["actions"]}
        if list(actions) != sorted(actions):
            raise ValueError("its actions are not in the order of their names")
        return Weights.checked(content | {"actions": actions}, content["layers"])
    except KeyError as error:
        raise AskTellError(f"{path} is not a policy: it lacks the field {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise AskTellError(f"{path} is not a policy: {error}") from None
