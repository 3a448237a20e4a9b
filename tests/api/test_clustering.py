import numpy as np
import pytest
import urllib3

from testbed.servers import Server, eventually, unique
from tests.support.clustering import MEASUREMENTS, PENGUINS
from tests.support.tables import npy

TABLE = b"id,x\na,1\nb,2\nc,30\n"
RAW = {"Content-Type": "application/octet-stream"}


def upload(server, content=TABLE):
    return server.ok("POST", "/v1/datasets", content, RAW)["name"]


def submit(server, dataset, **fields):
    reply = server.call("POST", "/v1/clusterings", {"dataset": dataset, **fields})
    assert reply.status == 202, reply.body
    return f"/v1/clusterings/{reply.body['name']}"


def outcome(server, job):
    eventually(lambda: server.ok("GET", job)["finished_at"], 400)
    return server.ok("GET", job)


def test_a_file_becomes_clusters_labels_and_predictions(each_server):
    server, name = each_server, unique()
    made = server.call("POST", f"/v1/datasets?name={name}", PENGUINS.read_bytes(), RAW)
    assert (made.status, made.body["name"], made.body["rows"]) == (201, name, 344)
    mass = made.body["columns"][5]
    assert (mass["name"], mass["kind"], mass["missing"]) == ("body_mass_g", "number", 2)
    assert server.ok("GET", f"/v1/datasets/{name}") == made.body
    assert made.body in server.ok("GET", "/v1/datasets?limit=1000")["items"]

    job = submit(server, name, k=3.0, columns=MEASUREMENTS)
    done = outcome(server, job)
    assert (done["status"], done["progress"], done["standardize"]) == ("succeeded", 1, True)
    result = done["result"]
    assert (result["sizes"], result["device"]) == ([132, 123, 87], "cpu")
    assert done | {"result": None} in server.ok("GET", "/v1/clusterings?limit=1000")["items"]

    labels = server.ok("GET", f"{job}/labels")["labels"]
    lines = server.ok("GET", f"{job}/labels?format=csv").decode().splitlines()
    assert lines == ["row,cluster", *(f"{row},{label}" for row, label in enumerate(labels))]
    first = server.ok("GET", f"{job}/clusters/2/rows?limit=50")
    rest = server.ok("GET", f"{job}/clusters/2/rows?cursor={first['next']}")
    members = first["items"] + rest["items"]
    assert [member["row"] for member in members] == [i for i, c in enumerate(labels) if c == 2]
    assert rest["next"] is None
    assert server.call("GET", f"{job}/clusters/3/rows").status == 404
    assert len(server.ok("GET", f"{job}/map")["x"]) == 342

    placed = server.ok("POST", f"{job}/predict", {"rows": [m["values"] for m in members]})
    assert placed["labels"] == [2] * 87 == np.argmax(placed["memberships"], axis=1).tolist()
    assert placed["distances"] == pytest.approx([member["distance"] for member in members])

    assert server.call("POST", f"{job}/cancel").status == 409
    for path in (job, f"/v1/datasets/{name}"):
        assert (server.call("DELETE", path).status, server.call("GET", path).status) == (204, 404)


def test_a_form_carries_the_file_and_its_options(server):
    name = unique()
    fields = {"file": ("a.csv", b"x;y\n1.234;DNF\n2;3\n"), "name": name, "decimal": "comma"}
    body, kind = urllib3.encode_multipart_formdata(fields)
    made = server.ok("POST", "/v1/datasets?na=DNF&na=DNS", body, {"Content-Type": kind})
    assert (made["name"], made["columns"][0]["high"], made["columns"][1]["missing"]) == (
        name,
        1234,
        1,
    )


def test_repeats_write_once(each_server):
    def post(path, body, key=None):
        return each_server.call("POST", path, body, {"Idempotency-Key": key} if key else {})

    key, named = unique(), f"/v1/datasets?name={unique()}"
    first, again = post("/v1/datasets", TABLE, key), post("/v1/datasets", TABLE, key)
    assert (again.status, again.body) == (201, first.body)
    assert post("/v1/datasets", TABLE + b"d,4\n", key).status == 422
    assert [post(named, body).status for body in (TABLE, TABLE, TABLE + b"d,4\n")] == [
        201,
        200,
        409,
    ]

    request = {"dataset": first.body["name"], "k": 2}
    assert post("/v1/clusterings", request, key).body == post("/v1/clusterings", request, key).body
    request["name"] = unique()
    assert [post("/v1/clusterings", request | {"k": k}).status for k in (2, 2, 1)] == [
        202,
        202,
        409,
    ]


@pytest.mark.parametrize(
    ("query", "content", "kind", "words"),
    [
        ("", b"", "text/csv", "no rows"),
        ("", b"a,b\n1,2\n3,x\n5,6\n", "text/csv", "line 3, column 'b'"),
        ("", TABLE.replace(b"\n", b""), "application/x-www-form-urlencoded", "--data-binary"),
        ("", b"not a form", "multipart/form-data; boundary=b", "the form"),
        ("?name=a/b", TABLE, "text/csv", "name is not a valid name"),
        ("?encoding=hex", TABLE, "text/csv", "not a known text encoding"),
        ("?decimel=comma", TABLE, "text/csv", "'decimal'"),
        ("?path=a.npy", b"", "text/csv", "no data folder"),
    ],
)
def test_a_bad_upload_is_refused_with_its_cause(server, query, content, kind, words):
    reply = server.call("POST", f"/v1/datasets{query}", content, {"Content-Type": kind})
    assert reply.status == 422
    assert words in reply.body["detail"]


def test_the_size_limit_refuses_before_the_body_arrives(server):
    headers = {"Content-Length": str(2**40), "Connection": "close"}
    assert server.call("POST", "/v1/datasets", b"", headers).status == 413


def test_asks_and_tells_go_on_beside_a_job_until_it_is_cancelled(server):
    rows = npy(np.random.default_rng(0).random((100_000, 8)))
    job = submit(server, upload(server, rows), k=200, restarts=1000, tolerance=0)
    eventually(lambda: server.ok("GET", job)["stage"] == "clustering", 400)
    space = {"x": {"type": "float", "low": 0, "high": 1}}
    session = server.ok("POST", "/v1/sessions", {"space": space, "algorithm": "random"})["name"]
    for _ in range(5):
        trial = server.ok("POST", f"/v1/sessions/{session}/ask")["trials"][0]
        server.ok(
            "POST",
            f"/v1/sessions/{session}/tell",
            {"results": [{"trial": trial["id"], "value": 1}]},
        )
    assert server.ok("GET", job)["status"] == "running"
    assert server.call("GET", f"{job}/labels").status == 409
    assert server.ok("POST", f"{job}/cancel")["status"] == "cancelled"
    assert outcome(server, submit(server, upload(server), k=2))["status"] == "succeeded"


@pytest.mark.slow
def test_a_killed_servers_job_finishes_on_another_with_the_same_result(database_url):
    rows = npy(np.random.default_rng(0).random((30_000, 8)))
    request = {"k": 40, "restarts": 20}
    with Server(database_url) as first:
        dataset = upload(first, rows)
        job = submit(first, dataset, **request)
        eventually(lambda: first.ok("GET", job)["stage"] == "clustering", 400)
        first.kill()
    with Server(database_url) as second:
        undisturbed = submit(second, dataset, **request)
        resumed = outcome(second, job)
        assert (resumed["status"], resumed["attempts"]) == ("succeeded", 2)
        assert resumed["result"] == outcome(second, undisturbed)["result"]
        assert second.ok("GET", f"{job}/labels") == second.ok("GET", f"{undisturbed}/labels")
