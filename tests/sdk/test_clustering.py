import io
import json
import re
import sqlite3
import subprocess

import numpy as np
import pandas as pd
import pytest

from asktell import AskTellError, Client, local
from asktell._cli.cluster import _report
from asktell_kernels._device import gpu_problem
from testbed.servers import unique
from tests.support.clustering import MEASUREMENTS, PENGUINS
from tests.support.sdk import ASKTELL, finished
from tests.support.tables import workbook

ROWS = [[0, 1.5], [1, 2.5], [0, 2], [90, 70], [None, 3]]
FRAME = pd.DataFrame(ROWS, columns=["a", "b"])


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        np.array(ROWS, np.float32),
        FRAME,
        pd.DataFrame(ROWS),
        FRAME.assign(mixed=["x", 1, "y", "z", "w"]),
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
        FRAME.to_csv().encode(),
        io.StringIO(FRAME.to_csv(index=False)),
    ],
    ids=lambda data: type(data).__name__,
)
def test_any_kind_of_table_is_clustered(client, data):
    found = client.cluster(data, k=2)
    assert (found.labels, found.centers[1]) == ([0, 0, 0, 1, -1], [90, 70])


def test_a_result_predicts_lists_and_saves(client, tmp_path):
    dataset, frame = unique(), FRAME.set_axis(pd.Index(list("vwxyz"), name="who"))
    found = client.clustering(client.cluster(frame, 2, dataset=dataset).name)
    assert (
        found.predict(frame)["labels"] == found.predict(frame.to_numpy())["labels"] == found.labels
    )
    assert [row["id"] for row in found.rows(0)] == ["v", "w", "x"]
    found.save_labels(tmp_path / "labels.csv")
    assert pd.read_csv(tmp_path / "labels.csv").set_index("who")["cluster"]["y"] == 1
    assert client.cluster(dataset=dataset, k=1, columns="b").sizes == [5]
    found.delete()
    with pytest.raises(AskTellError, match="no clustering"):
        client.clustering(found.name)


def test_a_failed_job_raises_its_reason_and_takes_its_upload_away(tmp_path):
    with local(tmp_path / "runs.db") as client:
        with pytest.raises(AskTellError, match="rows without missing values"):
            client.cluster(b"a\n1.5\nDNF\nDNS\n2\n", k=3, na=["DNF", "DNS"])
        assert client._transport.call("GET", "/v1/datasets")["items"] == []


def test_cuda_is_refused_at_the_start_unless_there_is_a_gpu(tmp_path):
    if gpu_problem():
        with pytest.raises(AskTellError, match="the device is cuda, but"):
            local(tmp_path / "runs.db", device="cuda")
    else:
        with local(tmp_path / "runs.db", device="cuda") as client:
            assert client.cluster(ROWS, k=2).result["device"] == "cuda"


def test_the_command_needs_no_server_and_leaves_only_the_labels(tmp_path):
    command = ["cluster", str(PENGUINS), "-k", "3", "--columns", ",".join(MEASUREMENTS)]
    run = finished([*ASKTELL, *command, "--labels", "out.csv"], tmp_path)
    assert run.returncode == 0, run.stderr
    assert "342 rows in 3 clusters (inertia 379.39" in run.stdout
    assert "high flipper_length_mm" in run.stdout
    assert re.search(r"\nbill_depth_mm( +1[4-9]\.[0-9]{2}){3} +17\.15", run.stdout)
    assert "Dropped 2" in run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


@pytest.mark.slow
def test_the_labels_never_replace_a_database(tmp_path):
    sqlite3.connect(tmp_path / "some.db").executescript("create table kept (x)").connection.close()
    before = (tmp_path / "some.db").read_bytes()
    run = finished([*ASKTELL, "cluster", str(PENGUINS), "--labels", "some.db"], tmp_path)
    assert (run.returncode, (tmp_path / "some.db").read_bytes()) == (1, before)
    assert "is a database" in run.stderr


@pytest.mark.slow
def test_the_command_gives_a_piped_workbook_the_result_that_a_server_gives(client):
    rows = [["who", "spend"], *([f"p{i}", 1.2**i] for i in range(60))]
    book = workbook(notes=[["version", 2]], players=rows)
    command = [*ASKTELL, "cluster", "-", "--json"]
    refused = subprocess.run(command, input=book, capture_output=True)
    assert b"set --sheet to one" in refused.stderr
    run = subprocess.run([*command, "--sheet", "players"], input=book, capture_output=True)
    served = client.cluster(book, sheet="players")
    assert json.loads(run.stdout) == served.result | {"labels": served.labels}


def test_the_report_keeps_the_files_units_and_places_each_phase(client, capsys):
    rows = [f"7,{i},2007,52.1%,$3.50,1:02:03\n" for i in range(3)] + ["7,3,2009,10%,$1,0:30\n"]
    table = "match,frame,year,rate,spend,played\n" + "".join(rows)
    _report(
        client.cluster(table.encode(), 2, order_by="frame", series_by="match").result,
        "frame",
        "match",
    )
    shown = " ".join(capsys.readouterr().out.split())
    for row in ("year 2007.000 ", "rate 52.1% 10.0%", "spend $3.50 $1.00", "1:02:03 0:00:30"):
        assert row in shown
    assert "phase match frame cluster rows 1 7 0 to 2 0 3 2 7 3 to 3 1 1" in shown


def test_the_command_prints_json_or_one_line_of_error(server, tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1.000;1\n1.001;1\n5;1\n")
    command = [*ASKTELL, "cluster", "a.csv", "-k", "2", "--json", "--url", server.url]
    refused = finished(command, tmp_path)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "line 2, column 'x'" in refused.stderr
    assert refused.stderr.endswith("set --decimal to point or comma\n")
    result = json.loads(finished([*command, "--decimal", "comma"], tmp_path).stdout)
    assert (result["labels"], result["centers"]) == ([0, 0, 1], [[1000.5], [5]])
