import math
import pickle
import statistics
import time

import optuna
import pytest
from optuna.trial import TrialState

from asktell import ApiError, AskTellError, Float
from asktell.optuna import Sampler
from testbed.servers import unique
from tests.support.sdk import counts

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


@pytest.fixture
def new_study(client):
    def create(name=None, fields=(), **options):
        sampler = Sampler(client, **{"seed": 0, "algorithm": "cma", **dict(fields)})
        return optuna.create_study(study_name=name or unique(), sampler=sampler, **options)

    return create


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def results(study):
    return [
        (trial["params"], trial["value"])
        for trial in study.sampler.session(study).trials("complete")
    ]


@pytest.mark.slow
def test_a_script_changes_one_line_and_finds_more_than_chance(server, client, monkeypatch):
    monkeypatch.setenv("ASKTELL_URL", server.url)
    found = []
    for seed in range(3):
        study = optuna.create_study(
            study_name=unique(), direction="maximize", sampler=Sampler(seed=seed)
        )
        study.optimize(lambda trial: -bowl(trial), n_trials=60)
        assert client.session(study.study_name).best().params == study.best_params
        found.append(study.best_value)
    assert statistics.median(found) > -0.02  # random trials reach about -0.4


def test_threads_share_one_session_and_renew_their_leases(new_study):
    study = new_study()
    study.optimize(bowl, n_trials=12, n_jobs=3)
    assert sorted(value for _, value in results(study)) == sorted(t.value for t in study.trials)
    session = study.sampler.session(study)
    session.update(lease_seconds=1)
    bowl(study.ask())
    time.sleep(1.5)
    session.ask()  # which would end a lease that had run out
    assert counts(session) == {"complete": 12, "pending": 2}


def test_a_result_is_only_ever_recorded_with_the_values_that_ran(new_study):
    study = new_study()
    study.enqueue_trial({"x": 1, "y": -2})
    study.optimize(bowl, n_trials=2)
    study.enqueue_trial({"x": 4.5})
    study.enqueue_trial({"x": 99})
    with pytest.warns(UserWarning, match="out of range"):
        study.optimize(bowl, n_trials=3)
    assert results(study) == [(t.params, t.value) for t in study.trials if t.params["x"] != 99]
    assert "pending" not in counts(study.sampler.session(study))


def test_pruned_failed_and_infinite_trials_are_no_results(new_study):
    def objective(trial):
        value = bowl(trial)
        if trial.number == 1:
            trial.report(-99, step=3)
            raise optuna.TrialPruned
        return {2: lambda: 1 / 0, 3: lambda: math.inf}.get(trial.number, lambda: value)()

    study = new_study(pruner=optuna.pruners.HyperbandPruner(max_resource=9))
    study.optimize(objective, n_trials=5, catch=ZeroDivisionError)
    session = study.sampler.session(study)
    assert counts(session) == {"complete": 2, "failed": 3}
    assert session.trials()[1]["error"] == "pruned by Optuna at step 3"
    assert session.best().value == study.best_value


@pytest.mark.parametrize("by_function", [False, True])
def test_constraints_reach_both_the_study_and_the_session(new_study, by_function):
    def objective(trial):
        x = trial.suggest_float("x", -5, 5)
        if not by_function:
            trial.set_constraint("floor", 1 - x)
        return x

    limit = {"constraints_func": lambda trial: [1 - trial.params["x"]]}
    study = new_study(fields=limit if by_function else {})
    study.enqueue_trial({"x": -4})
    study.enqueue_trial({"x": 4})
    study.optimize(objective, n_trials=8)
    assert study.sampler.session(study).best().value == study.best_value >= 1


def test_any_names_and_choices_are_taken(new_study):
    def objective(trial):
        trial.suggest_int("constant", 3, 3)
        pair = trial.suggest_categorical("2 sides/é", [(1, 2), (3, 4), None, math.inf])
        return (
            trial.suggest_float("C", 1, 9, log=True)
            + trial.suggest_int("c", 0, 8, step=2)
            + (not pair)
        )

    study = new_study(f"my study/{unique()}")
    with pytest.warns(UserWarning, match="Choices"):
        study.optimize(objective, n_trials=6)
    assert counts(study.sampler.session(study)) == {"complete": 6}
    assert study.sampler.session(study).name == study.study_name.replace(" ", "-").replace("/", "-")


def test_a_late_parameter_is_searched_by_every_process_in_one_fork(new_study, tmp_path):
    storage = optuna.storages.InMemoryStorage()
    first = new_study(storage=storage)
    second = new_study(first.study_name, storage=storage, load_if_exists=True)
    for study in (first, second):
        study.optimize(bowl, n_trials=2)
    for study in (first, second):
        study.optimize(lambda trial: bowl(trial) + trial.suggest_int("z", 0, 9), n_trials=3)
    assert second.sampler.session(second).name == f"{first.study_name}.fork2"
    assert results(first) == [(trial.params, trial.value) for trial in first.trials[4:]]


@pytest.mark.slow
def test_branches_and_ranges_that_depend_on_other_values_are_searched(new_study):
    def objective(trial):
        if trial.suggest_categorical("weapon", ["sword", "bow"]) == "sword":
            return 1 + trial.suggest_float("reach", 0, 1)
        arrows = trial.suggest_float("arrows", 1, 10)
        return (arrows - 6) ** 2 / 50 + (trial.suggest_float("fire", 0, arrows) - 5) ** 2 / 50

    found = []
    for seed in range(3):
        study = new_study(fields={"seed": seed})
        study.optimize(objective, n_trials=100)
        session = study.sampler.session(study)
        assert session.info()["space"].keys() >= {"weapon", "arrows", "fire.position"}
        assert counts(session).get("expired", 0) <= 1
        found.append(study.best_value)
    assert statistics.median(found) < 0.002


def test_a_value_that_the_script_fixes_is_frozen_so_that_the_search_goes_on(new_study):
    study = new_study()
    sampler = study.sampler
    study.optimize(bowl, n_trials=1)
    study.sampler = optuna.samplers.PartialFixedSampler({"y": 0}, sampler)
    study.optimize(bowl, n_trials=8)
    assert counts(sampler.session(study)) == {"complete": 6}


def test_a_study_brings_its_history_and_can_be_pickled(client):
    study = optuna.create_study(study_name=unique(), sampler=optuna.samplers.RandomSampler(0))
    study.optimize(bowl, n_trials=5)
    study.sampler = Sampler(client)
    study.optimize(bowl, n_trials=1)
    study = pickle.loads(pickle.dumps(study))
    study.optimize(bowl, n_trials=1)
    assert results(study) == [(trial.params, trial.value) for trial in study.trials]


def test_a_batch_larger_than_a_small_space_does_not_wait_for_itself(new_study):
    study = new_study()
    study.optimize(lambda trial: trial.suggest_int("n", 0, 2), n_trials=1)
    batch = [study.ask({"n": optuna.distributions.IntDistribution(0, 2)}) for _ in range(6)]
    for trial in batch:
        study.tell(trial, trial.params["n"])
    assert len(study.get_trials(states=[TrialState.COMPLETE])) == 7
    assert study.best_value == 0


def test_a_session_that_meets_its_target_stops_the_study(new_study):
    study = new_study(fields={"target": 1e9})
    study.optimize(bowl, n_trials=50)
    assert len(study.trials) <= 2


def test_a_session_of_that_name_which_wants_something_else_is_left_alone(new_study, client):
    other = client.session(unique(), {"speed": Float(0, 1)}, seed=0, algorithm="cma")
    with pytest.raises(ApiError, match="direction"):
        new_study(other.name, direction="maximize").optimize(bowl, n_trials=1)
    with pytest.raises(AskTellError, match="another name"):
        new_study(other.name).optimize(bowl, n_trials=1)
    assert other.info()["status"] == "running"
    assert "complete" not in counts(other)
