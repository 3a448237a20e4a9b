"""Shared observation statistics. A twin that is told none shows the weights before folding."""

import numpy as np
import pytest

from testbed.servers import Server, unique
from testbed.sessions import ALGORITHMS, UNIT, Remote, refused
from tests.support.policies import DRIVE, SHAPES, outputs_of, policy, statistics_of

BOT = policy(3, {"drive": DRIVE})
SPACE = {"a": UNIT, "bot": BOT}
SEEN = np.random.default_rng(0).normal(size=(90, 3)) * [0.01, 1, 300] + [5, 0, -1000]


def twins(server, space=SPACE, **fields):
    return [Remote(server, space=space, **fields) for _ in range(2)]


def saw(observations, value=1.0):
    return {"value": value, "observations": {"bot": statistics_of(observations)}}


def next_outputs(session, observations):
    return outputs_of(session.ask()[0]["params"]["bot"], observations)


def assert_standardized_by(told, session, twin, centred=True):
    origin = told.mean(axis=0) * centred
    standardized = (SEEN - origin) / np.sqrt(np.square(told - origin).mean(axis=0))
    expected = next_outputs(twin, standardized)
    np.testing.assert_allclose(next_outputs(session, SEEN), expected, atol=1e-8)


def begun(server, **fields):
    """Twins with three results, in which the first has seen all of SEEN."""
    session, twin = twins(server, **fields)
    for value, part in enumerate(np.split(SEEN, [7, 50])):
        session.tell(session.ask()[0], **saw(part, -value))
        twin.tell(twin.ask()[0], value=-value)
    return session, twin


def attached(server, created):
    return Remote(server, name=created["name"], space=created["space"], seed=created["seed"])


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "random"])
def test_all_workers_statistics_are_folded_into_later_trials(server, algorithm):
    assert_standardized_by(SEEN, *begun(server, algorithm=algorithm, noisy=True))


def test_hidden_layers_keep_the_zero_of_an_input_that_lies_around_it(server):
    space = SPACE | {"bot": BOT | {"hidden": [4]}}
    assert_standardized_by(SEEN, *begun(server, space=space), centred=[True, False, True])


def test_a_huge_observation_does_not_mute_an_input(server):
    session, twin = begun(server, algorithm="random")
    session.tell(session.ask()[0], **saw(np.vstack([SEEN, np.full(3, 1e12)])))
    twin.ask()
    assert_standardized_by(SEEN, session, twin)


def test_a_policy_that_leaves_its_scale_out_joins_a_session_with_any(server):
    deep = BOT | {"hidden": [4]}
    created = Remote(server, space={"bot": deep | {"scale": 0.4}}).get()
    joined = server.ok("POST", "/v1/sessions", {"name": created["name"], "space": {"bot": deep}})
    assert joined["space"]["bot"]["scale"] == 0.4
    assert Remote(server, space={"bot": deep}).get()["space"]["bot"]["scale"] == 4


def test_only_a_complete_result_counts_and_only_once(each_server):
    session, twin = twins(each_server, algorithm="random")
    (first, late, failed, skipped), _ = session.ask(4), twin.ask(4)
    twice = [{"trial": first["id"], **saw(SEEN[:30])}] * 2
    assert session.post("/tell", {"results": twice})["duplicates"] == 1
    assert session.tell(first, **saw(SEEN + 1))["duplicates"] == 1
    session.tell(late, skip=True)
    session.tell(late, **saw(SEEN[30:]))
    session.tell(failed, **saw(SEEN * 1e9, None))
    session.tell(skipped, skip=True, observations={"bot": statistics_of(SEEN + 2)})
    assert_standardized_by(SEEN, session, twin)


def test_a_trial_keeps_the_weights_that_it_was_given(server):
    session = Remote(server, space=SPACE)
    first, second = session.ask(2)
    body = {"observations": [[0.1, 0.2, 0.3]], "trial": second["id"], "seed": 0}
    before = session.post("/act", body)
    session.tell(first, **saw(SEEN))
    assert session.post("/act", body) == before
    assert [trial["params"] for trial in session.trials()] == [first["params"], second["params"]]


def test_a_constant_observation_is_centred_and_not_magnified(server):
    session, twin = twins(server, algorithm="random")
    constant = np.full((10, 3), 0.1) * [1, 0, 1e9]
    session.tell(session.ask()[0], **saw(constant))
    twin.ask()
    expected = next_outputs(twin, np.ones((10, 3)))
    np.testing.assert_allclose(next_outputs(session, constant + 1), expected, atol=1e-6)


def test_without_normalize_statistics_are_ignored(server):
    session, twin = begun(server, space={"bot": BOT | {"normalize": False}}, noisy=True)
    assert session.ask()[0]["params"] == twin.ask()[0]["params"]


@pytest.mark.slow
def test_statistics_survive_a_kill_and_an_export(tmp_path):
    with Server(f"sqlite:///{tmp_path / 'asktell.db'}") as server:
        (session, twin), (_, other_twin) = begun(server, noisy=True), begun(server, noisy=True)
        server.kill()
        server.start()
        octets = {"Content-Type": "application/octet-stream"}
        copy = server.ok("POST", f"/v1/imports?name={unique()}", session.get("/export"), octets)
        assert_standardized_by(SEEN, session, twin)
        assert_standardized_by(SEEN, attached(server, copy), other_twin)


@pytest.mark.parametrize("normalize", [True, False])
def test_a_fork_keeps_the_statistics_and_adds_to_them_if_it_normalizes(server, normalize):
    changes = {"space": SPACE | {"bot": BOT | {"normalize": normalize}}, "seed": 1}
    session, twin = (attached(server, each.post("/fork", changes)) for each in begun(server))
    session.ask(), twin.ask()  # the parents' best
    more = 2 * SEEN[:20] - SEEN.mean(axis=0)
    for each, result in ((session, saw(more)), (twin, {"value": 1})):
        each.tell(each.ask()[0], **result)
    assert_standardized_by(np.vstack([SEEN, more]) if normalize else SEEN, session, twin)


def test_the_first_statistics_do_not_move_a_search_that_has_learned_without_them(server):
    session = Remote(server, space=SPACE, noisy=True)
    session.run(48, lambda params: sum(params["bot"]["layers"][0]["bias"]), batch=12)
    before = outputs_of(session.get("/best")["recommended"]["params"]["bot"], SEEN)
    session.tell(session.ask()[0], **saw(SEEN))
    after = outputs_of(session.get("/best")["recommended"]["params"]["bot"], SEEN)
    np.testing.assert_allclose(after, before, atol=1e-8)


def test_a_users_own_weights_are_handed_out_as_they_are(server):
    session, _ = begun(server)
    own = {"a": 0.5, "bot": {"layers": [{"weights": [[1, 2], [3, 4], [5, 6]], "bias": [7, 8]}]}}
    session.post("/trials", {"trials": [{"params": own}]})
    assert session.ask()[0]["params"] == own


def test_adam_takes_a_gradient_by_the_folded_weights(server):
    session = Remote(server, space={"bot": BOT}, algorithm="adam")
    wanted = (SEEN - SEEN.mean(axis=0)) / SEEN.std(axis=0) @ [[1, 0], [0, 1], [-1, 1]] + 0.5

    def regression(params):
        errors = outputs_of(params["bot"], SEEN) - wanted
        layer = {"weights": (SEEN.T @ errors).tolist(), "bias": errors.sum(axis=0).tolist()}
        return saw(SEEN, np.square(errors).sum() / 2) | {"gradient": {"bot": {"layers": [layer]}}}

    session.run(150, regression)
    assert session.get()["best_value"] < 0.01 * np.square(wanted).sum() / 2


GOOD = statistics_of(SEEN)


@pytest.mark.parametrize(
    ("observations", "words"),
    [
        ({"bott": GOOD}, "no policy; the nearest known name is 'bot'"),
        ({"a": GOOD}, "'a', which is no policy"),
        ({"grid": GOOD}, "observations.grid: discrete"),
        ({"bot": GOOD | {"mean": [0]}}, "observations.bot: mean and variance need 3 numbers"),
        ({"bot": GOOD | {"variance": [1, -1, 1]}}, "observations.bot.variance[1]"),
        ({"bot": GOOD | {"mean": [0, 0, float("nan")]}}, "observations.bot.mean[2]"),
        ({"bot": GOOD | {"count": -1}}, "observations.bot.count"),
    ],
)
def test_bad_statistics_are_refused_and_nothing_of_the_request_is_kept(server, observations, words):
    session, twin = twins(server, SPACE | {"grid": SHAPES["discrete"]})
    session.ask(2), twin.ask(2)
    results = [{"trial": 1, **saw(SEEN)}, {"trial": 2, "value": 1, "observations": observations}]
    refused(session.call("POST", "/tell", {"results": results}), 422, words)
    assert session.counts() == {"pending": 2}
    assert session.ask()[0]["params"] == twin.ask()[0]["params"]


@pytest.mark.parametrize(("mean", "variance"), [(1e100, 1e200), (-1e100, 0), (0, 1e-300)])
def test_extreme_statistics_leave_the_weights_finite(server, mean, variance):
    session = Remote(server, space=SPACE)
    wild = {"count": 2**53, "mean": [mean] * 3, "variance": [variance] * 3}
    for told in (wild, GOOD, wild):
        session.tell(session.ask()[0], value=0, observations={"bot": told})
    assert np.isfinite(
        np.array(session.ask()[0]["params"]["bot"]["layers"][0]["bias"], float)
    ).all()
