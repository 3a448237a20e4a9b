import math
import os
import random
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest

from asktell import Client, ObjectiveError, Result
from testbed.servers import Server, eventually
from tests.support.sdk import counts, finished, new_session, started


def square(trial):
    return trial.params["x"] ** 2


def test_an_unguarded_script_runs_a_lambda_in_several_processes(server, client, tmp_path):
    session = new_session(client, max_trials=8)
    (tmp_path / "tune.py").write_text(
        "import os, asktell\n"
        "print(os.getpid())\n"
        f"session = asktell.Client().session({session.name!r})\n"
        "session.optimize(lambda trial: os.getpid(), workers=2)\n"
    )
    script = finished([sys.executable, "tune.py"], tmp_path, ASKTELL_URL=server.url)
    workers = {row["value"] for row in session.trials()}
    assert len(workers - {int(script.stdout)}) == 2
    assert script.stderr.splitlines()[-1].startswith(f"{session.name}: 8/8 trials, best ")


def test_a_noisy_session_does_not_call_its_luckiest_trial_the_best(client, capsys):
    new_session(client, max_trials=2, noisy=True).optimize(lambda trial: 32.2)
    assert capsys.readouterr().err.endswith("2/2 trials, luckiest trial 32.2\n")


def test_a_crashing_process_fails_its_own_trial_only(client):
    session = new_session(client, max_trials=10)

    def objective(trial):
        if trial.id == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return 1.0

    session.optimize(objective, workers=2)
    assert counts(session) == {"complete": 9, "failed": 1}
    (failed,) = session.trials("failed")
    assert (failed["id"], failed["error"]) == (3, "the worker process died {SIGKILL(-9)}")


def test_an_objective_that_cannot_be_pickled_costs_no_trial(client):
    session, lock = new_session(client), threading.Lock()
    with pytest.raises(ObjectiveError, match="processes=False"):
        session.optimize(lambda trial: lock.locked())
    assert counts(session) == {}


def test_threads_run_at_once(client):
    session, all_three = new_session(client, max_trials=3), threading.Barrier(3)
    best = session.optimize(lambda trial: all_three.wait(60), workers=3, processes=False)
    assert (counts(session), best.value) == ({"complete": 3}, 0)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda: 1 / 0, "ZeroDivisionError: division by zero\n  at "),
        (lambda: compile("1 +", "rules.py", "eval"), "SyntaxError: invalid syntax\n"),
        (lambda: Result(error=OSError("\n  no map\nat all")), "OSError: no map\nat all"),
        (lambda: sys.exit(3), "SystemExit: 3"),
        (lambda: None, 'no "value"'),
        (lambda: "fast", "must be one number"),
        (lambda: {"value": 1, "no such name": 2}, "was refused"),
        (lambda: Result(1, gradient={"x": object()}), "JSON"),
    ],
)
def test_a_fault_fails_its_trial_and_spares_the_others(client, fault, reason):
    session = new_session(client, max_trials=4)
    session.optimize(lambda trial: fault() if trial.id == 2 else 1, workers=4, processes=False)
    assert counts(session) == {"complete": 3, "failed": 1}
    assert reason in (error := session.trials("failed")[0]["error"])
    assert error.startswith(reason) or "Error" not in reason


@pytest.mark.parametrize(("budget", "failures"), [(None, 20), (3, 3)])
def test_a_run_in_which_every_trial_fails_stops_with_the_reason(client, budget, failures):
    session = new_session(client, max_trials=budget)
    with pytest.raises(ObjectiveError, match=r"every trial .* KeyError: 'y'"):
        session.optimize(lambda trial: trial.params["y"], processes=False)
    assert counts(session) == {"failed": failures}


def test_a_missing_goal_counts_as_a_failure(client):
    session = new_session(client, goals={"win_rate": {"low": 0.5}})
    with pytest.raises(ObjectiveError, match="lacks the metric 'win_rate'"):
        session.optimize(lambda trial: {"winrate": 1}, processes=False, max_failures=2)


def test_quick_crashes_do_not_stop_a_run_whose_slow_trial_succeeds(client):
    session = new_session(client, max_trials=8)

    def objective(trial):
        if trial.id == 1:
            return eventually(lambda: counts(session).get("failed", 0) >= 3)
        return Result(error="crash") if trial.id < 5 else 2

    session.optimize(objective, workers=2, processes=False, max_failures=3)
    assert counts(session) == {"complete": 5, "failed": 3}


def test_values_that_are_not_finite_do_not_stop_a_run(client):
    session = new_session(client, max_trials=6)
    assert session.optimize(lambda trial: math.nan, processes=False, max_failures=2) is None
    assert counts(session) == {"failed": 6}


def test_one_call_can_be_limited(client, capsys):
    session = new_session(client)
    session.optimize(square, workers=3, processes=False, trials=7, progress=False)
    session.optimize(square, processes=False, timeout=0, progress=False)
    assert counts(session) == {"complete": 7}
    assert capsys.readouterr() == ("", "")


def test_ctrl_c_gives_trials_back_and_ends_the_workers(server, client, tmp_path):
    session = new_session(client)
    (tmp_path / "tune.py").write_text(
        "import time, asktell\n"
        "def objective(trial):\n"
        "    print('playing', flush=True)\n"
        "    time.sleep(600)\n"
        f"asktell.Client().session({session.name!r}).optimize(objective, workers=2)\n"
    )
    with started([sys.executable, "tune.py"], tmp_path, ASKTELL_URL=server.url) as script:
        script.stdout.read(len("playing\n") * 2)
        os.killpg(script.pid, signal.SIGINT)
        _, errors = script.communicate(timeout=120)  # the workers hold these pipes too
    assert errors.count("KeyboardInterrupt") == 1
    assert counts(session) == {"expired": 2}


def test_ctrl_c_during_a_request_gives_back_the_trials_in_its_reply(proxy):
    session = new_session(Client(proxy.url))
    main = threading.main_thread().ident
    proxy.lose_reply("/tell", then=lambda: signal.pthread_kill(main, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        session.optimize(square, processes=False)
    assert counts(session) == {"complete": 1, "expired": 1}


@pytest.mark.slow
def test_a_run_rides_out_a_killed_server(tmp_path):
    server = Server(f"sqlite:///{tmp_path}/asktell.db")
    restart = threading.Thread(target=server.start)
    evaluated = {}

    def objective(trial):
        if trial.id == 10:
            server.kill()
            restart.start()
        evaluated[trial.id] = square(trial)
        return evaluated[trial.id]

    with server:
        session = new_session(Client(server.url), algorithm="cma", max_trials=30)
        session.optimize(objective, workers=3, processes=False)
        restart.join()
        assert {row["id"]: row["value"] for row in session.trials()} == evaluated
        assert len(evaluated) == 30


def test_an_executor_sets_the_number_of_workers_and_stays_open(client):
    session, both = new_session(client, max_trials=2), threading.Barrier(2)
    with ThreadPoolExecutor(2) as executor:
        session.optimize(lambda trial: both.wait(60), executor=executor)
        assert executor.submit(counts, session).result() == {"complete": 2}


def test_a_broken_executor_stops_the_run_and_blames_no_trial(client):
    session = new_session(client)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        with pytest.raises(ObjectiveError, match="executor broke"):
            session.optimize(lambda trial: 1 if trial.id == 1 else os._exit(1), executor=executor)
        assert counts(session) == {"complete": 1, "expired": 1}


@pytest.mark.slow
def test_dask_evaluates_every_trial_afresh_and_survives_a_lost_worker(client, tmp_path):
    import distributed

    session = new_session(client, {"x": {"type": "bool"}}, noisy=True, max_trials=16)
    died = tmp_path / "died"

    def objective(trial):
        if trial.id == 12 and not died.exists():
            died.touch()
            os._exit(1)
        return {"value": random.random(), "process": os.getpid()}

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, local_directory=tmp_path, **settings) as dask:
        session.optimize(objective, executor=dask.get_executor(), trials=8)
        session.optimize(objective, executor=dask)
    rows = session.trials("complete")
    assert died.exists()
    assert len({row["value"] for row in rows}) == 16
    assert len({row["metrics"]["process"] for row in rows} - {os.getpid()}) >= 2
