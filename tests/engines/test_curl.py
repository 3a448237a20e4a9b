import json
import re
from pathlib import Path

import pytest

from asktell import Client, Float
from testbed.programs import require
from tests.support.proxy import Proxy
from tests.support.restores import exported
from tests.support.sdk import finished

MANUAL = Path(__file__).parents[2] / "docs" / "engines.md"


@pytest.fixture
def loop(server):
    """The manual's script, as a command."""
    require("curl")
    require("jq")
    [script] = re.findall(r"```bash\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    yield [require("bash"), "-ec", script]
    server.call("DELETE", "/v1/sessions/boss-curl")


def test_the_manuals_curl_loop_tunes_through_lost_replies(loop, server, tmp_path):
    with Proxy(server.url) as proxy:
        proxy.lose_reply("/ask")
        proxy.lose_reply("/tell")
        done = finished(loop, tmp_path, ASKTELL_URL=proxy.url)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["damage"] == pytest.approx(30, abs=10)
    counts = server.ok("GET", "/v1/sessions/boss-curl")["counts"]
    assert counts == {"complete": 15, "pending": 0, "failed": 0, "expired": 0, "stopped": 0}


@pytest.mark.parametrize(
    ("change", "words"),
    [("restored", "before a restore"), ("same", "HTTP 409"), ("other", "space")],
)
def test_the_manuals_curl_loop_tells_nothing_to_a_replaced_session(
    loop, server, tmp_path, change, words
):
    client, space = Client(server.url), {"damage": Float(1, 100)}
    restore = exported(client, client.session("boss-curl", space, max_trials=3, seed=1).name)

    def replace():
        if change == "restored":
            restore()
        else:
            client.session("boss-curl").delete()
            new_space = space if change == "same" else {"damage": Float(1, 99)}
            client.session("boss-curl", new_space, max_trials=3, seed=1)
        rival = client.session("boss-curl")
        rival.add_trials([{"params": {"damage": 32}}])
        rival.tell(rival.ask(), 4)

    with Proxy(server.url) as proxy:
        proxy.hang_up("/tell", times=1, then=replace)
        done = finished(loop, tmp_path, ASKTELL_URL=proxy.url)

    assert words in done.stderr
    rows = client.session("boss-curl").trials()
    assert (done.returncode, len(rows)) == ((1, 1) if change == "other" else (0, 3))
    assert [row["value"] for row in rows] == pytest.approx(
        [(row["params"]["damage"] - 30) ** 2 for row in rows]
    )
