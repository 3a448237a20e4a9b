import json
import re
from pathlib import Path

import pytest

from testbed.programs import require
from tests.support.proxy import Proxy
from tests.support.sdk import finished

MANUAL = Path(__file__).parents[2] / "docs" / "engines.md"


def test_the_manuals_curl_loop_tunes_through_lost_replies(server, tmp_path):
    require("curl")
    require("jq")
    [script] = re.findall(r"```bash\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    with Proxy(server.url) as proxy:
        proxy.lose_reply("/ask")
        proxy.lose_reply("/tell")
        done = finished([require("bash"), "-ec", script], tmp_path, ASKTELL_URL=proxy.url)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["damage"] == pytest.approx(30, abs=10)
    counts = server.ok("GET", "/v1/sessions/boss-curl")["counts"]
    assert counts == {"complete": 15, "pending": 0, "failed": 0, "expired": 0}
