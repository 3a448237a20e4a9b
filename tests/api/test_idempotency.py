from concurrent.futures import ThreadPoolExecutor

from testbed.servers import unique
from testbed.sessions import PLANE, Remote, refused


def key():
    return {"Idempotency-Key": unique()}


def test_simultaneous_repeats_of_an_ask_all_get_the_first_reply(each_server):
    session, headers = Remote(each_server), key()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: session.post("/ask", {"count": 3}, headers), range(8)))
    assert all(reply == replies[0] for reply in replies)
    assert session.counts() == {"pending": 3}


def test_a_repeated_tell_gets_the_first_reply_after_the_session_has_moved_on(each_server):
    session, headers = Remote(each_server), key()
    body = {"results": [{"trial": session.ask()[0]["id"], "value": 1}], "ask": 1}
    first = session.post("/tell", body, headers)
    session.tell(first["trials"][0], value=2)
    assert session.post("/tell", body, headers) == first


def test_a_repeated_create_with_no_name_makes_one_session(each_server):
    headers = key()

    def create(_):
        return each_server.call("POST", "/v1/sessions", {"space": PLANE}, headers)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(create, range(4)))
    assert len({(reply.status, reply.body["name"]) for reply in replies}) == 1


def test_a_repeated_import_is_learned_once(each_server):
    session, headers = Remote(each_server), key()
    body = {"trials": [{"params": {"x": 0, "y": 0}, "value": 1}]}
    assert session.post("/trials", body, headers) == session.post("/trials", body, headers)
    assert session.counts() == {"complete": 1}


def test_a_key_belongs_to_one_body_and_one_path(each_server):
    session, other, headers = Remote(each_server), Remote(each_server), key()
    session.post("/ask", {"count": 1}, headers)
    refused(session.call("POST", "/ask", {"count": 2}, headers), 422, "Idempotency-Key")
    assert len(other.post("/ask", {"count": 2}, headers)["trials"]) == 2


def test_a_refusal_is_not_recorded(each_server):
    session, headers = Remote(each_server), key()
    body = {"results": [{"trial": 1, "value": 1}]}
    assert session.call("POST", "/tell", body, headers).status == 404
    session.ask()
    assert session.post("/tell", body, headers)["accepted"] == 1
