"""Policies as parameters: their layout, their start, and what a fork keeps."""

import numpy as np
import pytest

from asktell_service.errors import Invalid
from testbed.searches import Driver, make_space
from tests.support.policies import ACTIONS, DRIVE, SHAPES, observations_for, outputs_of, policy


def shown(space, row):
    return space.params(row)["bot"]


def start_of(spec):
    space = make_space(bot=spec)
    return shown(space, space.values(space.start[None])[0])["layers"]


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [("linear", [(5, 9)]), ("hidden", [(5, 7), (7, 3), (3, 9)]), ("discrete", [(6, 9)])],
)
def test_a_worker_receives_layers_of_inputs_by_outputs(shape, sizes):
    layers = start_of(SHAPES[shape])
    assert [layer["weights"].shape for layer in layers] == sizes
    assert [layer["bias"].shape for layer in layers] == [size[1:] for size in sizes]


@pytest.mark.parametrize("shape", SHAPES)
def test_what_is_shown_is_read_back_unchanged(shape):
    space = make_space(bot=SHAPES[shape], a={"type": "bool"}, z={"type": "float"})
    (row,) = space.values(space.scatter(0, 1))
    assert (space.parse(space.params(row)) == row).all()


def test_actions_start_in_the_middle_of_their_ranges_and_spread_with_them():
    wide = {"type": "continuous", "size": 2, "low": [0, -3e38], "high": [2000, 3e38]}
    space = make_space(bot=policy(actions={"a": wide}, hidden=[8], scale=0.4))
    seen = np.random.default_rng(0).normal(size=(50, 5))
    rows = space.values(space.scatter(0, 200))
    outputs = np.concatenate([outputs_of(shown(space, row), seen) for row in rows])
    assert outputs.mean(axis=0) / [1000, 1] == pytest.approx([1, 0], abs=0.1)
    assert all(0.1 < std < 1 for std in outputs.std(axis=0) / [1000, 1])


def test_the_start_and_spread_that_stored_searches_are_relative_to_never_change():
    actions = {"a": DRIVE | {"size": 1, "low": 0, "high": 4}}
    space = make_space(bot=policy(2, actions, hidden=[1], scale=0.4))
    start, moved = space.values(np.array([np.zeros(5), np.ones(5)]))
    assert start == pytest.approx([0.938916, -0.167721, 0.0, 0.017303, 2.0], abs=1e-6)
    assert moved - start == pytest.approx([0.282843, 0.282843, 0.282843, 0.8, 0.4], abs=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_fork_to_a_larger_network_begins_by_acting_as_its_parent_did(shape):
    spec = SHAPES[shape]
    larger = spec | {
        "observations": {"discrete": 8} if "discrete" in shape else 7,
        "hidden": [size + 2 for size in spec.get("hidden", [])],
        "actions": ACTIONS | {"aim": DRIVE, "weapon": {"type": "choice", "size": 5}},
    }
    seen = observations_for(larger, 20)
    seen, old = (seen % 6, seen % 6) if "discrete" in shape else (seen, seen[:, :5])

    def loss(params):
        return np.square(outputs_of(params["bot"], old) - 1).mean()

    parent = Driver({"bot": spec}, "cma").run(loss, 60)
    best = min(parent.history, key=lambda told: told[1].loss)[0]
    (first,) = Driver({"bot": larger}, "cma").inherit(parent).ask()
    kept = outputs_of(first.params["bot"], seen)[:, 2:11]  # after `aim`, before the new weapon
    np.testing.assert_allclose(kept, outputs_of(best.params["bot"], old), atol=1e-12)


def test_a_fork_to_another_depth_starts_afresh():
    parent = Driver({"bot": SHAPES["linear"]}, "cma")
    parent.run(lambda params: params["bot"]["layers"][0]["bias"].sum(), 40)
    (first,) = Driver({"bot": SHAPES["hidden"]}, "cma").inherit(parent).ask()
    np.testing.assert_equal(first.params["bot"]["layers"], start_of(SHAPES["hidden"]))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([[1, 2]], "must be .*layers"),
        ({"layers": []}, "must be .* with 1 in the list"),
        ({"layers": [{"weights": [[1, 2]]}]}, r"layers\[0\] must have weights and bias"),
        ({"layers": [{"weights": [[1], [2]], "bias": [0, 0]}]}, r"layers.0..weights .* \[1, 2\]"),
        ({"layers": [{"weights": [[1, 2]], "bias": [0, np.nan]}]}, "layers.0..bias must be finite"),
    ],
)
def test_a_users_own_weights_are_checked(value, cause):
    with pytest.raises(Invalid, match=f"params.bot: {cause}"):
        make_space(bot=policy(1, {"drive": DRIVE})).parse({"bot": value})
