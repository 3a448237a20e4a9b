"""Policies of every shape, and a naive twin of their network."""

import numpy as np

DRIVE = {"type": "continuous", "size": 2, "low": [-1, 0], "high": [1, 0.7]}
# Not in the order of their names, which is that of the outputs: drive, fire, weapon.
ACTIONS = {
    "weapon": {"type": "choice", "size": 4},
    "drive": DRIVE,
    "fire": {"type": "binary", "size": 3},
}


def policy(observations=5, actions=ACTIONS, **fields):
    return {"type": "policy", "observations": observations, "actions": actions, **fields}


SHAPES = {
    "linear": policy(),
    "hidden": policy(hidden=[7, 3]),
    "discrete": policy({"discrete": 6}),
    "discrete-hidden": policy({"discrete": 6}, hidden=[4]),
}


def observations_for(spec, agents, seed=0):
    rng, seen = np.random.default_rng(seed), spec["observations"]
    if isinstance(seen, dict):
        return rng.integers(seen["discrete"], size=agents)
    return 3 * rng.normal(size=(agents, seen))


def masks_for(agents, seed=0):
    rng = np.random.default_rng(seed)
    masks = {name: rng.random((agents, head["size"])) < 0.4 for name, head in ACTIONS.items()}
    masks["weapon"][np.arange(agents), rng.integers(4, size=agents)] = False
    return masks


def outputs_of(value, observations):
    """What a game computes from a trial's layers alone."""
    signal = np.asarray(observations)
    if signal.ndim == 1:
        signal = np.eye(len(value["layers"][0]["weights"]))[signal]
    for index, layer in enumerate(value["layers"]):
        signal = (np.tanh(signal) if index else signal) @ layer["weights"] + layer["bias"]
    return signal


def actions_of(value, observations):
    outputs = outputs_of(value, observations)
    return {
        "drive": outputs[:, :2].clip(DRIVE["low"], DRIVE["high"]),
        "fire": (outputs[:, 2:5] > 0).astype(int),
        "weapon": outputs[:, 5:].argmax(axis=1),
    }


def assert_same_actions(actual, expected):
    """Continuous ones to float32's rounding; whole numbers are then equal."""
    assert actual.keys() == expected.keys()
    for name in expected:
        assert np.shape(actual[name]) == np.shape(expected[name]), name
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-4, atol=1e-4, err_msg=name)


def statistics_of(observations):
    mean, variance = observations.mean(axis=0), observations.var(axis=0)
    return {"count": len(observations), "mean": mean.tolist(), "variance": variance.tolist()}
