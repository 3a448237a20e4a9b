from tests.engines.test_clients import create, trials
from tests.support.proxy import Proxy
from tests.support.sdk import finished


def test_a_hopeless_trial_ends_early_and_needs_no_tell(probe, server, tmp_path):
    name = create(server, early_stopping="rounds", max_trials=8)
    done = finished([*probe, "race", name], tmp_path, ASKTELL_URL=server.url)
    assert done.returncode == 0, done.stderr
    found = [trial["status"] for trial in trials(server, name)]
    assert found == ["complete" if n == "20" else "stopped" for n in done.stdout.split()]
    assert found.count("stopped") > 2


def test_a_trial_runs_on_while_reports_do_not_get_through(probe, server, tmp_path):
    name = create(server, early_stopping="rounds", max_trials=1)
    with Proxy(server.url) as proxy:
        proxy.answer("/report", 503, {}, b"down")
        done = finished([*probe, "race", name], tmp_path, ASKTELL_URL=proxy.url)
    assert (done.returncode, done.stdout, len(proxy.seen("/report"))) == (0, "20\n", 1)
    assert trials(server, name)[0]["status"] == "complete"
