"""`trial.policy` and its exports, beside the server's actions."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

from asktell import AskTellError, Policy, Result, load_policy
from tests.support.policies import (
    ACTIONS,
    DRIVE,
    SHAPES,
    actions_of,
    assert_same_actions,
    masks_for,
    observations_for,
    policy,
    statistics_of,
)
from tests.support.sdk import finished, new_session

AGENTS = 200


@pytest.fixture(params=SHAPES)
def trained(client, request):
    """A session with statistics folded into its recommendation, and observations for it."""
    spec = SHAPES[request.param]
    session = new_session(client, {"bot": spec})
    seen = observations_for(spec, AGENTS)
    seen = seen if seen.ndim == 1 else (seen * [1, 0.01, 50, 1, 1] + 1).astype(np.float32)
    for value in (2, 1):
        trial = session.ask()
        trial.policy.act(seen)
        session.tell(trial, value)
    return session, seen


@pytest.fixture
def network(client):
    return new_session(client, {"bot": Policy(5, ACTIONS)}).ask().policy


def run_onnx(path, inputs):
    onnx.checker.check_model(path, full_check=True)
    runtime = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in runtime.get_outputs()]
    return dict(zip(names, runtime.run(None, inputs), strict=True))


@pytest.mark.parametrize("noise", [0, 0.3, {"fire": 2, "weapon": 1}, {"drive": 1e30}])
def test_a_policy_acts_as_the_server_does(trained, noise):
    session, seen = trained
    masked = {"masks": masks_for(AGENTS), "masked_values": {"drive": [0.25, 9]}}
    for fields in ({}, masked, {"masks": {"weapon": [0, 1, 1, 0]}}):
        fields |= {"noise": noise, "seed": 2**32 - 1}
        expected = session.act(seen, **fields)
        assert_same_actions(session.best().policy.act(seen, **fields), expected)


def test_one_observation_acts_as_the_first_of_a_batch(trained):
    session, seen = trained
    actions = session.best().policy.act(seen[0].tolist(), noise=1, seed=5)
    served = session.act(seen, noise=1, seed=5)
    assert_same_actions(actions, {name: each[0] for name, each in served.items()})
    assert type(actions["weapon"]) is int


def test_a_trials_noise_is_new_at_every_step_and_follows_from_its_seed(client):
    first, second = (new_session(client, {"bot": policy()}).ask().policy for _ in range(2))
    steps, again = (
        [each.act([0] * 5, noise=0.01)["drive"][0] for _ in range(20)] for each in (first, second)
    )
    assert steps == again
    assert len(set(steps)) == 20


def test_tell_reports_what_each_policy_saw(client):
    space = {"red": policy(), "blue": policy(), "idle": policy()}
    session, twin = new_session(client, space), new_session(client, space)
    seen = observations_for(policy(), 12_000) + 1e6  # more than is held back at once
    trial, buffer = session.ask(), np.empty(5)
    for batch in np.split(seen, [11_000]):
        trial.policies["red"].act(batch)
    for buffer[:] in seen[:9]:
        trial.policies["blue"].act(buffer)
    told = {"red": statistics_of(seen), "blue": statistics_of(seen[:9])}
    ours = session.tell(trial, 1, ask=True)
    theirs = twin.tell(twin.ask(), Result(1, observations=told), ask=True)
    for name in space:
        weights, expected = (each.params[name]["layers"][0]["weights"] for each in (ours, theirs))
        np.testing.assert_allclose(weights, expected, rtol=1e-8)
    with pytest.raises(AskTellError, match="3 policy parameters; pick one"):
        _ = trial.policy


@pytest.mark.parametrize(
    ("observations", "fields", "cause"),
    [
        ([1, 2], {}, "has 5 numbers"),
        ([np.nan] * 5, {}, "not finite"),
        ([1e300] * 5, {}, "overflow"),
        ([0] * 5, {"noise": -1}, "noise must be"),
        ([0] * 5, {"noise": 1, "seed": -1}, "seed must be"),
        ([0] * 5, {"masks": {"gun": [0]}}, "no action 'gun'"),
        ([0] * 5, {"masks": {"fire": [0]}}, "masks.fire has shape"),
        ([0] * 5, {"masks": {"weapon": [1] * 4}}, "every option"),
        ([0] * 5, {"masks": {"drive": [1, 0]}, "masked_values": {"drive": np.nan}}, "numbers"),
    ],
)
def test_bad_input_to_a_policy_raises(network, observations, fields, cause):
    with pytest.raises(ValueError, match=cause):
        network.act(observations, **fields)


@pytest.mark.parametrize("index", [-1, 6, 0.5, "1", [[1]]])
def test_a_discrete_observation_must_be_an_index(client, index):
    with pytest.raises(ValueError, match="index from 0 to 5"):
        new_session(client, {"bot": SHAPES["discrete"]}).ask().policy.act(index)


def test_onnxruntime_gives_the_servers_deterministic_actions(trained, tmp_path):
    (session, seen), path, masks = trained, tmp_path / "bot.onnx", masks_for(AGENTS)
    session.best().policy.save_onnx(path)
    assert_same_actions(run_onnx(path, {"observations": seen}), session.act(seen))

    session.best().policy.save_onnx(path, masks=ACTIONS)
    inputs = {"observations": seen} | {f"{name}/mask": mask for name, mask in masks.items()}
    assert_same_actions(run_onnx(path, inputs), session.act(seen, masks=masks))


def test_an_action_may_have_the_name_of_the_models_input(client, tmp_path):
    network = new_session(client, {"bot": policy(1, {"observations": DRIVE})}).ask().policy
    network.save_onnx(tmp_path / "bot.onnx")
    actions = run_onnx(tmp_path / "bot.onnx", {"observations/input": np.ones((1, 1), np.float32)})
    assert_same_actions(actions, network.act([[1]]))


def test_the_json_export_stands_alone_and_loads_again(trained, tmp_path):
    (session, seen), path = trained, tmp_path / "bot.json"
    session.best().policy.save_json(path)
    content = json.loads(path.read_text())
    assert content["actions"] == [{"name": name, **ACTIONS[name]} for name in sorted(ACTIONS)]
    assert_same_actions(actions_of(content, seen), session.act(seen))
    noise = {"noise": 1, "seed": 3}
    assert_same_actions(load_policy(path).act(seen, **noise), session.act(seen, **noise))


VERSION_1 = """{"format": "asktell-policy", "version": 1, "observations": 2,
"actions": [{"name": "a", "type": "continuous", "size": 1, "low": [-9], "high": [9]},
            {"name": "b", "type": "choice", "size": 2}],
"layers": [{"weights": [[1, 0, 1], [2, 1, 0]], "bias": [0.5, 0, 0]}]}"""


def test_a_file_of_version_1_always_loads(tmp_path):
    (tmp_path / "bot.json").write_text(VERSION_1, "utf-8-sig")
    assert_same_actions(load_policy(tmp_path / "bot.json").act([3, 1]), {"a": [5.5], "b": 1})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("}]}", "", "line 4"),
        ("asktell-policy", "other", "format"),
        ('"version": 1', '"version": 2', "version 2"),
        ('"observations": 2', '"observations": 3', "needs 3 rows"),
        ('"name": "a"', '"name": "c"', "order"),
        ('"low": [-9], ', "", "lacks the field 'low'"),
        ("[-9]", "[10]", "not above its high"),
        ('"size": 2', '"size": 3', "add up to 3"),
        ("choice", "analog", "unknown type"),
        ("0.5", "NaN", "finite"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "bot.json").write_text(VERSION_1.replace(old, new))
    with pytest.raises(AskTellError, match=f"bot.json is not a policy: .*{cause}"):
        load_policy(tmp_path / "bot.json")


WORKER = """
import sys
sys.modules.update(dict.fromkeys(["asktell_service", "asktell_kernels", "gymnasium", "onnx"]))
import asktell
session = asktell.Client().session(sys.argv[1])
trial = session.tell(session.ask(), 1, ask=True)
served = session.act([[1] * 5], trial=trial.id)
assert "numpy" not in sys.modules
assert trial.policy.act([1] * 5)["weapon"] == served["weapon"][0]
trial.policy.save_onnx("bot.onnx")
"""


def test_a_worker_needs_numpy_only_to_act_by_itself_and_nothing_else(server, client, tmp_path):
    command = [sys.executable, "-c", WORKER, new_session(client, {"bot": policy()}).name]
    stderr = finished(command, tmp_path, ASKTELL_URL=server.url).stderr
    assert "AskTellError: this needs onnx: pip install onnx" in stderr
