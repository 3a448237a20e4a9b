"""Running, training and exporting policies. Its modules need NumPy, so they are imported late."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from asktell._errors import AskTellError

if TYPE_CHECKING:
    from asktell._policy.network import Network

Specs = Mapping[str, Mapping[str, Any]]  # of a session's policies, by name

_OPTIONAL = ("numpy", "gymnasium", "onnx")


@contextlib.contextmanager
def optional_imports() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _OPTIONAL:
            raise
        raise AskTellError(f"this needs {error.name}: pip install {error.name}") from None


def specs_of(definition: Mapping[str, Any]) -> Specs:
    return {name: spec for name, spec in definition["space"].items() if spec["type"] == "policy"}


def networks(specs: Specs, params: Mapping[str, Any], seed: int | None) -> dict[str, "Network"]:
    with optional_imports():
        from asktell._policy.dice import child_seed
        from asktell._policy.network import Network

    return {
        name: Network(specs[name], params[name], None if seed is None else child_seed(seed, index))
        for index, name in enumerate(sorted(specs))
    }


def load_policy(path: str | os.PathLike[str]) -> "Network":
    """Read a file that `policy.save_json` wrote."""
    with optional_imports():
        from asktell._policy.json_file import load

    return load(path)


def play(
    environment: Any,
    policy: "Network",
    seed: int | None = None,
    *,
    max_steps: int | None = None,
    noise: float = 0.0,
) -> float:
    """The total reward of one episode. The environment and the keywords are as for `train`."""
    with optional_imports():
        from asktell._policy.training import play

    return play(environment, policy, seed, max_steps=max_steps, noise=noise)
