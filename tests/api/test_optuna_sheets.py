"""Importing the CSV of Optuna's `trials_dataframe()`."""

import math

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from testbed.sessions import Remote, refused

SHEET = {"Content-Type": "text/csv"}
SPACE = {
    "x": {"type": "float", "low": -5, "high": 5},
    "hit_points": {"type": "int", "low": 0, "high": 9},
    "perk": {"type": "choice", "values": ["fire", None]},
}
pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def new_study(**sampler):
    """Two trials are complete and two failed; one each is infinite, pruned, running, waiting."""
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(**sampler))
    for x, outcome in enumerate([4.0, 1.0, math.inf, TrialState.FAIL, TrialState.PRUNED]):
        study.enqueue_trial({"x": x, "hit points": 3, "perk": None if x else "fire"})
        trial = study.ask()
        trial.suggest_float("x", -5, 5)
        trial.suggest_int("hit points", 0, 9)
        trial.suggest_categorical("perk", ["fire", None])
        trial.set_user_attr("win_rate", 0.5 + x / 10)
        trial.report(-99, 1)
        study.tell(trial, **{"values" if isinstance(outcome, float) else "state": outcome})
    study.tell(study.ask(), state=TrialState.FAIL)  # before it had any parameter
    study.ask()
    study.enqueue_trial({"x": 0})
    return study


def sheet(study, **options):
    return study.trials_dataframe().to_csv(**options).encode()


@pytest.mark.parametrize("options", [{}, {"index": False}, {"sep": ";", "decimal": ","}])
def test_only_finished_trials_are_results(server, options):
    session = Remote(server, space=SPACE)
    study = new_study()
    study.set_metric_names(["loss"])
    added = session.post("/trials", sheet(study, **options), SHEET)
    assert (session.counts(), added["queued"]) == ({"complete": 2, "failed": 2}, 0)
    assert "pruned" in " ".join(added["warnings"])
    best = session.get("/best")["trial"]
    assert (best["params"], best["value"]) == ({"x": 1, "hit_points": 3, "perk": None}, 1)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_constraints_come_along(server):
    study = new_study(constraints_func=lambda trial: [np.float64(trial.params["x"] - 0.5)])
    frame = study.trials_dataframe().assign(**{"system_attrs_constraints:heat": -math.inf})
    session = Remote(server, space=SPACE)
    session.post("/trials", frame.to_csv().encode(), SHEET)
    best = session.get("/best")["trial"]
    assert (best["value"], best["constraints"]) == (4, [-0.5, -1e100])


def test_an_attribute_with_a_goals_name_is_its_metric(server):
    session = Remote(server, space=SPACE, goals={"win_rate": {"low": 0.45, "high": 0.55}})
    session.post("/trials", sheet(new_study()), SHEET)
    assert session.get("/best")["trial"]["metrics"] == {"win_rate": 0.5}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("value,params_x\n1,2\n", '"state"'),
        ("value,params_x,params_y,state\n1,2,3,COMPLETE\n", "params.y"),
        ("value,params_x,state\n1,2,COMPLETE\n1,2,ABANDONED\n", "line 3"),
        ("value,x,status\n1,2,cancelled\n", "cancelled"),
    ],
)
def test_what_is_not_understood_is_refused(server, text, cause):
    session = Remote(server, space={"x": SPACE["x"]})
    refused(session.call("POST", "/trials", text.encode(), SHEET), 422, cause)
    assert session.counts() == {}


def test_a_sheet_with_plain_names_keeps_its_states(server):
    session = Remote(server, space={"x": SPACE["x"]})
    session.post("/trials", b"value,x,state\n1,2,COMPLETE\n-99,3,PRUNED\n", SHEET)
    assert session.counts() == {"complete": 1}


def test_a_parameter_that_a_complete_trial_did_not_use_is_filled_in(server):
    study, session = optuna.create_study(), Remote(server, space=SPACE)
    for names in (["x"], ["x", "hit points"]):
        trial = study.ask()
        trial.suggest_categorical("perk", ["fire"])
        study.tell(trial, sum(trial.suggest_int(name, 2, 2) for name in names))
    [warning] = session.post("/trials", sheet(study), SHEET)["warnings"]
    first, second = (trial["params"]["hit_points"] for trial in session.trials())
    assert second == 2
    assert f"hit_points was taken as {first} " in warning
