"""`POST /act`, and the definition of a policy."""

import numpy as np
import pytest

from testbed.sessions import UNIT, Remote, refused
from tests.support.policies import (
    DRIVE,
    SHAPES,
    actions_of,
    assert_same_actions,
    masks_for,
    observations_for,
    outputs_of,
    policy,
)

ONE = [[0.5] * 5]


@pytest.fixture(scope="module")
def bot(server):
    """A session whose trial 1 is out."""
    session = Remote(server, space={"bot": policy(), "grid": SHAPES["discrete"], "x": UNIT})
    session.weights = session.ask()[0]["params"]["bot"]
    return session


def act(session, observations, **fields):
    body = {"observations": np.asarray(observations).tolist(), **fields}
    return {name: np.array(each) for name, each in session.post("/act", body)["actions"].items()}


def act_on_trial(bot, observations, **fields):
    return act(bot, observations, trial=1, policy="bot", **fields)


def bias_sum(params):
    return sum(params["bot"]["layers"][-1]["bias"])


@pytest.mark.parametrize("shape", SHAPES)
def test_without_noise_the_actions_follow_from_the_trials_layers_whatever_the_seed(server, shape):
    session = Remote(server, space={"a": UNIT, "bot": SHAPES[shape]})
    seen = observations_for(SHAPES[shape], 40)
    for trial in session.ask(2):
        actions = act(session, seen, trial=trial["id"], seed=trial["seed"])
        assert_same_actions(actions, actions_of(trial["params"]["bot"], seen))


@pytest.mark.parametrize("noisy", [False, True])
def test_the_recommended_weights_act_by_default(server, noisy):
    session, seen = Remote(server, space={"bot": policy()}, noisy=noisy), ONE * 2
    refused(session.call("POST", "/act", {"observations": seen}), 409, "trial is required")
    session.run(40, bias_sum, batch=20)
    best = session.get("/best")
    assert (best["recommended"]["params"] == best["trial"]["params"]) != noisy
    assert_same_actions(act(session, seen), actions_of(best["recommended"]["params"]["bot"], seen))


def test_noise_draws_from_each_heads_distribution(bot):
    actions = act_on_trial(bot, ONE * 8000, noise={"drive": 0.01, "fire": 2, "weapon": 0.5}, seed=1)
    (outputs,) = outputs_of(bot.weights, ONE)
    assert actions["drive"].mean(axis=0) == pytest.approx(outputs[:2], abs=0.001)
    assert actions["drive"].std(axis=0) == pytest.approx([0.01, 0.01], rel=0.05)
    chances = 1 / (1 + np.exp(-outputs[2:5] / 2))
    assert actions["fire"].mean(axis=0) == pytest.approx(chances, abs=0.02)
    odds = np.exp(outputs[5:] / 0.5)
    assert np.bincount(actions["weapon"]) / 8000 == pytest.approx(odds / odds.sum(), abs=0.02)


def test_a_drawn_seed_is_shown_and_gives_the_same_noise_again(bot):
    body = {"observations": ONE * 50, "trial": 1, "policy": "bot", "noise": 1}
    first, second = bot.post("/act", body), bot.post("/act", body)
    assert first["actions"] != second["actions"]
    assert bot.post("/act", body | {"seed": first["seed"]}) == first


def test_two_heads_do_not_share_their_noise(server):
    wide = {"type": "continuous", "low": -100, "high": 100}
    session = Remote(server, space={"bot": policy(actions={"a": wide, "b": wide})})
    actions = act(session, ONE * 500, trial=session.ask()[0]["id"], noise=1, seed=0)
    assert abs(np.corrcoef(actions["a"][:, 0], actions["b"][:, 0])[0, 1]) < 0.2


@pytest.mark.parametrize("noise", [0, 1e30])
def test_masks_and_bounds_hold_whatever_the_noise(bot, noise):
    masks = masks_for(300)
    actions = act_on_trial(
        bot,
        observations_for(policy(), 300),
        noise=noise,
        masks={name: mask.tolist() for name, mask in masks.items()},
        masked_values={"drive": [0.25, 9]},
    )
    drive = actions["drive"]
    assert ((DRIVE["low"] <= drive) & (drive <= DRIVE["high"])).all()
    assert (drive == [0.25, 0.7])[masks["drive"]].all()
    assert actions["fire"].any()
    assert not actions["fire"][masks["fire"]].any()
    assert not masks["weapon"][np.arange(300), actions["weapon"]].any()


def test_one_mask_serves_all_agents_and_leaves_the_best_of_the_rest(bot):
    seen = observations_for(policy(), 50)
    chosen = act_on_trial(bot, seen, masks={"weapon": [1, 0, 0, 1]})["weapon"]
    assert (chosen == 1 + outputs_of(bot.weights, seen)[:, 6:8].argmax(axis=1)).all()


@pytest.mark.parametrize("name", ["bot", "grid"])
def test_no_agents_get_no_actions(bot, name):
    body = {"observations": [], "trial": 1, "policy": name, "noise": 1, "masks": {"weapon": []}}
    assert bot.post("/act", body)["actions"] == {"drive": [], "fire": [], "weapon": []}


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"policy": None}, 422, "policy is required"),
        ({"policy": "x"}, 422, "'x', which is no policy"),
        ({"trial": 99}, 404, "trial 99"),
        ({"uid": "another"}, 409, "uid"),
        ({"observations": ONE[0]}, 422, "one observation an agent, each a list of"),
        ({"observations": [[1, 2]]}, 422, "each a list of 5 numbers"),
        ({"observations": [["1"] * 5]}, 422, "observations must hold only numbers"),
        ({"observations": [[float("nan")] * 5]}, 422, "observations must be finite"),
        ({"observations": [*ONE, [1e300] * 5]}, 422, "observations[1] makes the network's"),
        ({"observations": ONE * 10_001}, 422, "limit is 10000 (ASKTELL_MAX_COUNT)"),
        ({"policy": "grid", "observations": [0, 6]}, 422, "observations[1] is no index"),
        ({"policy": "grid", "observations": [-1]}, 422, "from 0 to 5"),
        ({"policy": "grid", "observations": [0.5]}, 422, "observations[0] is no index"),
        ({"noise": -1}, 422, "noise should be greater"),
        ({"noise": {"drive": -1}}, 422, "noise.drive should be greater"),
        ({"noise": {"driv": 1}}, 422, "nearest known name is 'drive'"),
        ({"seed": 2**32}, 422, "seed should be less"),
        ({"masks": {"weapon": [True] * 4}}, 422, "masks.weapon: every option of agent 0"),
        ({"masks": {"weapon": [True]}}, 422, "masks.weapon must be nested lists of shape [4]"),
        ({"masks": {"fire": [0, 2, 0]}}, 422, "masks.fire must hold only true and false"),
        ({"masked_values": {"drive": [0, 0]}}, 422, "a continuous action with a mask"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(bot, fields, status, words):
    body = {"observations": ONE, "trial": 1, "policy": "bot", **fields}
    refused(bot.call("POST", "/act", body), status, words)


def test_a_session_without_a_policy_cannot_act(server):
    refused(Remote(server).call("POST", "/act", {"observations": ONE}), 422, "no parameter of")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (policy(0), "bot.observations should be greater"),
        (policy({"discrete": 0}), "bot.observations.discrete should be greater"),
        (policy({"discret": 3}), "nearest known name is 'discrete'"),
        (policy(hidden=[4, 0]), "bot.hidden[1]"),
        (policy(hidden=[1] * 9), "bot.hidden should have at most 8"),
        (policy(hidden=[2**40, 2**40]), "space.bot brings the space to"),
        (policy(actions={}), "bot.actions should have at least 1"),
        (policy(actions={"a b": DRIVE}), "not a valid name"),
        (policy(actions={"a": {"type": "analog"}}), "actions.a.type should be one of"),
        (policy(actions={"a": {"type": "choice"}}), "actions.a.size is required"),
        (policy(actions={"a": {"type": "continuous", "size": 2**50}}), "the limit is 1,000,000"),
        (policy(actions={"a": DRIVE | {"low": [0, 1]}}), "low (1) is above high (0.7) at [1]"),
        (policy(actions={"a": DRIVE | {"size": 3}}), "low must be nested lists of shape [3]"),
        (policy(actions={"a": DRIVE | {"high": 1e39}}), "high must be within"),
        (policy(scale=0), "bot.scale"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(server, spec, words):
    refused(server.call("POST", "/v1/sessions", {"space": {"bot": spec}}), 422, words)
