import pytest
from pydantic import ValidationError

from asktell_service.schema import Model
from testbed.sessions import PLANE, UNIT, Remote, refused


def result(**fields):
    return {"results": [{"trial": 1, **fields}]}


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("/ask", {"cuont": 2}, ["cuont", "'count'"]),
        ("/tell", {"results": [{"id": 1}]}, ["'id'", "known names are 'trial', 'ticket'"]),
        ("/ask", {"count": 0}, ["count", "1"]),
        ("/ask", {"count": "all"}, ["count", "generation"]),
        ("/ask", {"count": True}, ["count"]),
        ("/ask", {"count": 10_001}, ["count", "ASKTELL_MAX_COUNT"]),
        ("/ask", {"worker": "w" * 201}, ["worker", "200"]),
        ("/ask", b'{"count": NaN}', ["count"]),
        ("/ask", b'{"count": 1, "count": 2}', ["count", "twice"]),
        ("/ask", b'{"count": 1,}', ["line 1, column"]),
        ("/ask", b'{"worker": "\xff"}', ["UTF-8"]),
        ("/ask", b'{"count": %s}' % (b"9" * 5000), ["digits"]),
        ("/ask", b'{"a": %s}' % (b"[" * 20 + b"]" * 20), ["nests"]),
        ("/ask", b"[" * 100_000, ["nests"]),
        ("/ask", [], ["object"]),
        ("/tell", {}, ["results", "required"]),
        ("/tell", result(), ["trial 1", "value"]),
        ("/tell", result(value="0.5"), ["results[0].value", "number"]),
        ("/tell", result(value=True), ["results[0].value"]),
        ("/tell", result(value=10**400), ["results[0].value"]),
        ("/tell", result(value=1, skip=True), ["trial 1", "skip"]),
        ("/tell", result(metrics={"a": 1}), ["trial 1", "value"]),
        ("/tell", result(value=1, metrics={"a b": 1}), ["a b", "name"]),
        ("/tell", result(value=1, metrics={"a": float("inf")}), ["metrics.a", "finite"]),
        ("/tell", result(value=1, metrics={"a": 1, "A": 2}), ["metrics.A", "case"]),
        ("/tell", result(value=1, constraints=[float("nan")]), ["constraints[0]", "finite"]),
        ("/tell", result(value=1, gradient={"x": 1}), ["trial 1", "adam"]),
        ("/trials", {"trials": [{"params": {"x": 2, "y": 0}}]}, ["trials[0]", "params.x"]),
        ("/fork", {"options": {"momentum": 0.5}}, ["options", "momentum"]),
        ("/fork", {"direction": "maximize", "goals": {"a": {"low": 0}}}, ["direction"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_body_is_refused_by_name_and_changes_nothing(server, route, body, words):
    session = Remote(server)
    session.ask()
    before = session.get()
    refused(session.call("POST", route, body), 422, *words)
    assert session.get() == before


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "../up"}, ["name"]),
        ({"name": "line\n"}, ["name"]),
        ({"space": {}}, ["space"]),
        ({"space": {"x": {"low": 0}}}, ["space.x.type"]),
        ({"space": {"x": UNIT | {"low": 2}}}, ["space.x", "low"]),
        ({"space": {"x": UNIT | {"hihg": 2}}}, ["space.x", "'high'"]),
        ({"space": {"w": {"type": "array", "shape": [10**6, 10**6]}}}, ["space.w"]),
        ({"algorithm": "tpe"}, ["algorithm", "cma"]),
        ({"options": {"population": 10**6}}, ["options.population"]),
        ({"target": float("inf")}, ["target", "finite"]),
        ({"goals": {"win": {}}}, ["goals.win", "low"]),
        (
            {
                "space": {"w": {"type": "array", "shape": [10**5]}},
                "options": {"covariance": "full"},
            },
            ["MiB"],
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_definition_is_refused_by_name(server, fields, words):
    refused(server.call("POST", "/v1/sessions", {"space": PLANE} | fields), 422, *words)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_body_is_read_in_any_of_jsons_encodings_and_a_cut_emoji_is_mended(server, encoding):
    session = Remote(server)
    session.post("/ask", r'{"worker": "é\ud83d\ude00 \\ud83d \ud83d"}'.encode(encoding))
    assert session.trials()[0]["worker"] == "é😀 \\ud83d \ufffd"


@pytest.mark.parametrize(
    ("route", "start", "item", "count", "words"),
    [
        ("/tell", b'{"results": [', b"{}", 5_000_000, ["objects and lists"]),
        ("/fork", b'{"space": [', b"[]", 5_000_000, ["objects and lists"]),
        ("/tell", b'{"results": [', b"{}", 10_001, ["results", "ASKTELL_MAX_COUNT"]),
        ("/heartbeat", b'{"trials": [', b'""', 10_001, ["trials", "ASKTELL_MAX_COUNT"]),
        ("/trials", b'{"trials": [', b"{}", 100_001, ["ASKTELL_MAX_IMPORTED_TRIALS"]),
    ],
)
def test_items_are_counted_before_they_are_validated(server, route, start, item, count, words):
    body = start + (item + b",") * (count - 1) + item + b"]}"
    refused(Remote(server).call("POST", route, body), 422, *words)


def test_fields_are_counted_before_they_are_validated(server):
    body = {"space": {f"x{i}": {} for i in range(10_001)}}
    refused(server.call("POST", "/v1/sessions", body), 422, "10,000 fields")


def test_brackets_in_text_are_not_counted(server):
    session = Remote(server)
    assert session.tell(session.ask()[0], error='"{[\\' * 600_000)["accepted"] == 1


def test_validation_stops_at_the_first_bad_item():
    class Body(Model):
        rows: list[dict[str, float] | None]

    with pytest.raises(ValidationError) as caught:
        Body.model_validate({"rows": [{"a": "", "b": ""}] * 100})
    assert caught.value.error_count() == 1


def test_a_form_content_type_gets_the_missing_header_named(server):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = Remote(server).call("POST", "/ask", b'{"count": 2}', headers)
    refused(reply, 415, "Content-Type: application/json")


def test_a_large_body_is_refused(server):
    refused(server.call("POST", "/v1/sessions", b" " * (17 * 2**20)), 413, "MAX_BODY_BYTES")


@pytest.mark.parametrize(
    ("path", "status", "word"),
    [
        ("/v1/sessions/a%00b", 404, "name"),
        ("/v1/nowhere", 404, "nowhere"),
        ("/v1/sessions/a/ask", 405, "GET"),
        ("/v1/sessions?limit=1001", 422, "limit"),
        ("/v1/sessions?cursor=x", 422, "cursor"),
        ("/v1/sessions?limti=5", 422, "'limit'"),
    ],
)
def test_a_bad_address_gets_a_problem_document(each_server, path, status, word):
    refused(each_server.call("GET", path), status, word)
