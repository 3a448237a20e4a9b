"""An Optuna study with several objectives, through the sampler and through its CSV."""

import optuna
import pytest

from asktell import ApiError, Float
from asktell.optuna import Sampler
from testbed.servers import unique

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
SPACE = {"x": Float(0, 1), "y": Float(0, 1)}


def render(trial):
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
    trial.set_constraint("heat", x - 0.9)
    return x, x**2 + (y - 0.3) ** 2


def new_study(sampler, names):
    directions = ["maximize", "minimize"]
    study = optuna.create_study(study_name=unique(), directions=directions, sampler=sampler)
    if names:
        study.set_metric_names(names)
    study.optimize(render, 20)
    return study


def same_front(study, session):
    ours = [(trial["params"]["x"], trial["params"]["y"]) for trial in session.front()]
    theirs = [(trial.params["x"], trial.params["y"]) for trial in study.best_trials]
    return sorted(ours) == sorted(theirs)


@pytest.mark.parametrize(
    ("names", "expected"),
    [(None, ["values_0", "values_1"]), (["quality", "frame ms"], ["quality", "frame_ms"])],
)
def test_the_session_has_the_studys_objectives_and_front(client, names, expected):
    study = new_study(Sampler(client, seed=0), names)
    session = study.sampler.session(study)
    assert session.info()["objectives"] == {expected[0]: "maximize", expected[1]: "minimize"}
    assert same_front(study, session)
    assert sum(abs(trial.params["y"] - 0.3) < 0.1 for trial in study.trials[10:]) >= 7


@pytest.mark.parametrize("names", [None, ["quality", "frame ms"]])
def test_a_studys_sheet_gives_its_front(client, tmp_path, names):
    study, sheet = new_study(optuna.samplers.RandomSampler(0), names), tmp_path / "trials.csv"
    study.trials_dataframe().to_csv(sheet)
    aims = {"quality": "maximize", "frame_ms": "minimize"}
    session = client.session(unique(), SPACE, objectives=aims)
    assert session.import_csv(sheet)["learned"] == 20
    assert same_front(study, session)

    other = client.session(unique(), SPACE, objectives=aims | {"heat": "minimize"})
    with pytest.raises(ApiError, match="no column for the objective heat"):
        other.import_csv(sheet)
