"""Episodes in Gymnasium environments, as a session's objective."""

import contextlib
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from asktell._policy.network import Network
from asktell._policy.spaces import ACTION, controls_of, senses_of
from asktell._trial import Trial

Environment = gymnasium.Env[Any, Any]
Source = str | Callable[[], Environment]

# Without a time limit, a deterministic policy can walk in a circle for ever.
_DEFAULT_STEPS = 10_000

# Environments can be slow to start, so each process keeps those that it is not using.
_idle: dict[str, list[Environment]] = {}


def play(
    environment: Source | Environment,
    policy: Network,
    seed: int | None = None,
    *,
    max_steps: int | None = None,
    noise: float = 0.0,
) -> float:
    if not isinstance(environment, gymnasium.Env):
        with _make(environment) as made:
            return play(made, policy, seed, max_steps=max_steps, noise=noise)
    senses = senses_of(environment.observation_space)
    controls = controls_of(environment.action_space)
    maskable = isinstance(environment.action_space, gymnasium.spaces.Discrete)
    own_limit = environment.spec.max_episode_steps if environment.spec else None
    total, (seen, info) = 0.0, environment.reset(seed=seed)
    for _ in range(max_steps or own_limit or _DEFAULT_STEPS):
        allowed = info.get("action_mask") if maskable else None
        masks = {} if allowed is None else {ACTION: np.logical_not(allowed)}
        actions = policy.act(senses.encode(seen), noise=noise, masks=masks)
        seen, reward, ended, cut_short, info = environment.step(controls.decode(actions))
        total += float(reward)
        if ended or cut_short:
            break
    return total


@dataclass(frozen=True)
class Episodes:
    """An objective: the reward of one episode, from the trial's seed."""

    source: Source
    max_steps: int | None
    noise: float
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, trial: Trial) -> float:
        with self._borrowed() as environment:
            steps, noise = self.max_steps, self.noise
            return play(environment, trial.policy, trial.seed, max_steps=steps, noise=noise)

    def describe(self) -> tuple[str | None, dict[str, Any]]:
        """A name for the session, if the environment has one, and a policy's fields."""
        with self._borrowed() as environment:
            name = environment.spec and re.sub(r"[^A-Za-z0-9._-]", "-", environment.spec.id)
            return name, {
                "observations": senses_of(environment.observation_space).spec,
                "actions": controls_of(environment.action_space).spec,
            }

    def close(self) -> None:
        for environment in _idle.pop(self.key, []):
            environment.close()

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator[Environment]:
        idle = _idle.setdefault(self.key, [])
        try:
            environment = idle.pop()
        except IndexError:
            environment = _make(self.source)
        try:
            yield environment
        except BaseException:
            environment.close()  # it may be in any state
            raise
        idle.append(environment)


def _make(source: Source) -> Environment:
    if isinstance(source, str):
        return gymnasium.make(source)
    if not callable(source):
        raise TypeError("give an environment's id, or a function that makes one for each worker")
    return source()
