"""Using a policy outside a session."""

import os
from typing import TYPE_CHECKING, Any

from asktell._optional import optional_imports

if TYPE_CHECKING:
    from asktell._policy.network import Network


def load_policy(path: str | os.PathLike[str]) -> "Network":
    """Read a file that `policy.save_json` wrote."""
    with optional_imports():
        from asktell._policy import json_file
        from asktell._policy.network import Network

    return Network(json_file.load(path))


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
        from asktell._gym.episodes import play

    return play(environment, policy, seed, max_steps=max_steps, noise=noise)
