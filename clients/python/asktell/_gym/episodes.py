"""Episodes in Gymnasium environments, as a session's objective."""

import contextlib
import operator
import re
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from asktell._gym.spaces import ACTION, controls_of, senses_of
from asktell._policy.network import Network, check_noise
from asktell._trial import Trial

Environment = gymnasium.Env[Any, Any]
Source = Environment | str | EnvSpec | Callable[[], Environment]

# Without a time limit, a deterministic policy can walk in a circle for ever.
_DEFAULT_STEPS = 10_000

# Environments can be slow to start, so each process keeps those that it is not using.
_idle: dict[str, list[Environment]] = {}


def play(
    environment: Source,
    policy: Network,
    seed: int | None,
    *,
    max_steps: int | None,
    noise: float,
) -> float:
    if not isinstance(environment, gymnasium.Env):
        with contextlib.closing(_make(environment, max_steps)) as made:
            return play(made, policy, seed, max_steps=max_steps, noise=noise)
    _check(max_steps, noise)
    senses = senses_of(environment.observation_space)
    controls = controls_of(environment.action_space)
    maskable = isinstance(environment.action_space, gymnasium.spaces.Discrete)
    total, (seen, info) = 0.0, environment.reset(seed=seed)
    for _ in range(_step_limit(environment, max_steps)):
        allowed = info.get("action_mask") if maskable else None
        masks = {} if allowed is None else {ACTION: np.logical_not(allowed)}
        actions = policy.act(senses.encode(seen), noise=noise, masks=masks)
        seen, reward, ended, cut_short, info = environment.step(controls.decode(actions))
        total += float(reward)
        if ended or cut_short:
            break
    return total


class Episodes:
    """An objective: the reward of one episode, from the trial's seed."""

    def __init__(self, source: Source, max_steps: int | None, noise: float) -> None:
        _check(max_steps, noise)
        self._source, self._max_steps, self._noise = source, max_steps, noise
        self._key = uuid.uuid4().hex
        self.is_single = isinstance(source, gymnasium.Env)
        self.name = None
        with self._borrowed() as environment:
            _step_limit(environment, max_steps)  # refuse before there is a session
            self.fitting: dict[str, Any] = {
                "observations": senses_of(environment.observation_space).spec,
                "actions": controls_of(environment.action_space).spec,
            }
        # Only an id names one task: a function may make any variant of it.
        if isinstance(source, str) and environment.spec:
            self.name = re.sub(r"[^A-Za-z0-9._-]", "-", environment.spec.id).lstrip("._-")[:100]
            # Worker processes do not know the ids that this one has registered.
            self._source = gymnasium.spec(environment.spec.id)

    def __call__(self, trial: Trial) -> float:
        with self._borrowed() as environment:
            steps, noise = self._max_steps, self._noise
            return play(environment, trial.policy, trial.seed, max_steps=steps, noise=noise)

    def close(self) -> None:
        for environment in _idle.pop(self._key, []):
            environment.close()

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator[Environment]:
        if isinstance(self._source, gymnasium.Env):
            yield self._source
            return
        try:
            environment = _idle.get(self._key, []).pop()
        except IndexError:
            environment = _make(self._source, self._max_steps)
        try:
            yield environment
        except BaseException:
            environment.close()  # it may be in any state
            raise
        _idle.setdefault(self._key, []).append(environment)


def _check(max_steps: int | None, noise: float) -> None:
    if max_steps is not None and operator.index(max_steps) < 1:
        raise ValueError(f"max_steps must be at least 1, not {max_steps}")
    check_noise(noise)


def _step_limit(environment: Environment, max_steps: int | None) -> int:
    own_limit = environment.spec.max_episode_steps if environment.spec else None
    if max_steps and own_limit and max_steps > own_limit:
        raise ValueError(
            f"max_steps is {max_steps}, and this environment ends its episodes after {own_limit}; "
            f"give its id, or make it with max_episode_steps={max_steps}"
        )
    return max_steps or own_limit or _DEFAULT_STEPS


def _make(source: Source, max_steps: int | None) -> Environment:
    if isinstance(source, str | EnvSpec):
        return gymnasium.make(source, max_episode_steps=max_steps)
    made = source() if callable(source) else source
    if not isinstance(made, gymnasium.Env):
        raise TypeError(
            f"expected a Gymnasium environment, its id or a function that makes one: {made!r:.80}"
        )
    return made
