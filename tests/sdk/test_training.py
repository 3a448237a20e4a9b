"""One call trains a policy on a Gymnasium environment."""

import statistics
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.classic_control import CartPoleEnv

from asktell import AskTellError, Client, play
from testbed.servers import unique
from tests.support.sdk import counts

QUIET = {"processes": False, "progress": False}
PLANE, THREE = spaces.Box(-1, 1, (2,)), spaces.Discrete(3)


class Strict(gymnasium.Env):
    """Never ends, pays 1 a step, and raises at an action outside its space or its mask."""

    def __init__(self, observation_space=PLANE, action_space=THREE, allowed=None):
        self.observation_space, self.action_space = observation_space, action_space
        self.info = {} if allowed is None else {"action_mask": np.array(allowed, np.int8)}
        self.steps, self.closed = 0, False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), dict(self.info)

    def step(self, action):
        assert action in self.action_space, action
        assert not self.info or self.info["action_mask"][action]
        self.steps += 1
        return self.observation_space.sample(), 1.0, False, False, dict(self.info)

    def close(self):
        self.closed = True


def fresh_reward(environment, best, episodes):
    """Trials' seeds are below 2³¹, so the search has seen none of these."""
    with gymnasium.make(environment) as made:
        return statistics.mean(play(made, best.policy, 2**31 + i) for i in range(episodes))


@pytest.mark.slow
def test_cartpole_is_balanced_within_500_episodes(client):
    rewards = [
        fresh_reward("CartPole-v1", best, 20)
        for seed in range(3)
        for best in [client.train("CartPole-v1", unique(), max_trials=500, seed=seed, **QUIET)]
    ]
    assert statistics.median(rewards) >= 475


def test_a_table_of_discrete_observations_crosses_the_lake(client):
    def lake():
        return gymnasium.make("FrozenLake-v1", desc=["SFF", "FHF", "HFG"], is_slippery=False)

    best = client.train(lake, max_trials=200, max_steps=10, seed=0, **QUIET)
    assert play(lake, best.policy) == 1


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(-np.inf, np.inf, (2, 3)),
        spaces.Box(np.float32([0, 0.1]), np.float32([np.inf, 0.3])),
        spaces.Box(0.1, 0.3, (), np.float64),
        spaces.Box(0, 255, (2, 2, 3), np.uint8),
        spaces.Discrete(3, start=-7),
        spaces.MultiBinary([2, 2]),
        spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, -9], [0, 7]]),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(1, 2, (1,))]),
        spaces.Dict({"left arm": spaces.Dict(grip=spaces.MultiBinary(1)), "é": spaces.Discrete(2)}),
    ],
    ids=lambda space: type(space).__name__,
)
def test_any_space_of_a_fixed_size_serves_for_observations_and_for_actions(client, space):
    name = unique()
    settings = {"max_trials": 4, "max_steps": 5, "hidden": 3, "noise": 100.0}
    client.train(lambda: Strict(space, space), name, **settings, **QUIET)
    assert [trial["error"] or trial["value"] for trial in client.session(name).trials()] == [5] * 4


def test_an_environments_action_mask_is_obeyed(client):
    name = unique()
    client.train(Strict(allowed=[0, 1, 0]), name, max_trials=8, max_steps=5, progress=False)
    assert counts(client.session(name)) == {"complete": 8}


def test_only_environments_that_were_made_here_are_closed(client):
    own, made = Strict(), []
    for source in (own, lambda: made.append(Strict()) or made[-1]):
        client.train(source, max_trials=3, max_steps=2, **QUIET)
    assert [(each.steps, each.closed) for each in (own, *made)] == [(6, False), (6, True)]


def test_machines_join_by_the_id_even_one_that_their_script_registered(server, client):
    name = unique("Strict") + "-v0"
    gymnasium.register(f"own/{name}", lambda: CartPoleEnv(), max_episode_steps=5)

    def machine(worker):
        with Client(server.url, worker=worker) as own:
            return own.train(f"own/{name}", max_trials=30, progress=False, processes=worker == "a")

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(machine, "ab")
    assert first.params == second.params
    assert counts(client.session(f"own-{name}")) == {"complete": 30}


@pytest.mark.parametrize(
    ("source", "fields", "error", "cause"),
    [
        (lambda: Strict(spaces.Sequence(spaces.Discrete(2))), {}, AskTellError, "observations of"),
        (lambda: Strict(PLANE, spaces.Text(4)), {}, AskTellError, "actions of a fixed size"),
        (lambda: None, {}, TypeError, "expected a Gymnasium environment"),
        (Strict(), {"workers": 2}, ValueError, "cannot share an environment"),
        (Strict, {"max_steps": 0}, ValueError, "max_steps"),
        (Strict, {"noise": -1}, ValueError, "noise"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_a_session_is_made(
    client, source, fields, error, cause
):
    name = unique()
    with pytest.raises(error, match=cause):
        client.train(source, name, **fields)
    assert name not in [session["name"] for session in client.sessions()]


def test_max_steps_can_pass_the_limit_of_an_id_and_is_refused_past_an_environments_own(client):
    # A random driver never reaches the flag, and each step costs 1.
    best = client.train("MountainCar-v0", unique(), max_trials=1, max_steps=230, seed=1, **QUIET)
    assert best.trial["value"] == play("MountainCar-v0", best.policy, 1, max_steps=230) == -230
    with pytest.raises(ValueError, match="ends its episodes after 200"):
        client.train(lambda: gymnasium.make("MountainCar-v0"), max_steps=230)
