import io
import os
import pickle
import socket
import threading
import time
import traceback

import pytest

from asktell import ApiError, Array, AskTellError, Client, NetworkError
from tests.support.sdk import counts, new_session, refusing_url

TOKEN = "a-secret-that-must-not-show"


def test_an_ask_whose_reply_is_lost_hands_out_one_trial(proxy):
    session = new_session(Client(proxy.url))
    proxy.lose_reply("/ask", times=2)
    trial = session.ask()
    assert [row["id"] for row in session.trials()] == [trial.id]
    assert len(proxy.seen("/ask")) == 3


def test_a_tell_whose_reply_is_lost_counts_once_and_asks_once(proxy):
    session = new_session(Client(proxy.url))
    trial = session.ask()
    proxy.lose_reply("/tell")
    assert session.tell(trial, 1.0, ask=True).id == trial.id + 1
    assert counts(session) == {"complete": 1, "pending": 1}


def test_a_delete_whose_reply_is_lost_succeeds(proxy):
    session = new_session(Client(proxy.url))
    proxy.lose_reply(session.name)
    session.delete()
    with pytest.raises(ApiError) as refusal:
        session.delete()
    assert refusal.value.status == 404


def test_retry_after_is_honoured(proxy):
    session = new_session(Client(proxy.url))
    proxy.answer("/ask", 503, {"Retry-After": "1"})
    began = time.monotonic()
    assert session.ask() is not None
    assert time.monotonic() - began >= 1


def test_a_refusal_is_not_repeated_and_carries_the_reason(proxy):
    with pytest.raises(ApiError, match="max_trials") as refusal:
        new_session(Client(proxy.url), max_trails=3)
    assert pickle.loads(pickle.dumps(refusal.value)).status == 422
    assert len(proxy.requests) == 1


def test_no_answer_is_a_network_error_that_hides_the_token():
    with refusing_url() as url, pytest.raises(NetworkError, match=f"{url}: .*refused") as failure:
        Client(url, token=TOKEN, retry_seconds=0.1).sessions()
    assert TOKEN not in "".join(traceback.format_exception(failure.value))


def test_an_echoed_token_is_hidden(proxy):
    proxy.answer("/sessions", 401, body=b'{"detail": "bad header: Bearer %s"}' % TOKEN.encode())
    with pytest.raises(ApiError, match=r"Bearer \*\*\*"):
        Client(proxy.url, token=TOKEN + "\n").sessions()
    assert proxy.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


@pytest.mark.parametrize(
    "settings",
    [
        {"url": f"http://me:{TOKEN}@127.0.0.1"},
        {"url": f"http://127.0.0.1/?token={TOKEN}"},
        {"url": f"postgresql://me:{TOKEN}@127.0.0.1/db"},
        {"url": f"http://127.0.0.1:{TOKEN}"},
        {"token": f"{TOKEN}\nsecond line"},
    ],
)
def test_faulty_settings_are_refused_without_being_quoted(settings):
    with pytest.raises(AskTellError) as refusal:
        Client(**settings)
    assert TOKEN not in "".join(traceback.format_exception(refusal.value))


def test_a_redirect_is_reported_rather_than_followed(proxy):
    proxy.answer("/sessions", 307, {"Location": f"{proxy.url}/moved"})
    with pytest.raises(ApiError, match=r"redirects to .*/moved"):
        Client(proxy.url).sessions()
    assert len(proxy.requests) == 1


def test_another_kind_of_server_is_named_as_such(proxy):
    proxy.answer("/sessions", 200, {"Content-Type": "text/html"}, b"<html>")
    with pytest.raises(AskTellError, match="does not answer like asktell"):
        Client(proxy.url).sessions()


def test_a_name_stays_one_segment_under_the_urls_prefix(proxy):
    with pytest.raises(ApiError):
        Client(f"{proxy.url}/tuning/").session("a/best?x=1")
    assert proxy.requests[0].path == "/tuning/v1/sessions/a%2Fbest%3Fx%3D1"


def test_large_arrays_arrive_as_the_lists_that_json_would_give(client):
    session = new_session(client, {"a": Array([40, 30, 2]), "b": Array(3000), "c": Array(2)})
    trials = session.ask_batch(2)
    assert [trial.params for trial in trials] == [row["params"] for row in session.trials()]


def test_a_repeated_upload_sends_the_whole_pipe_again_and_counts_once(proxy):
    session = new_session(Client(proxy.url))
    reading, writing = os.pipe()
    os.write(writing, b"x,value\n1,2\n3,4\n")
    os.close(writing)
    proxy.lose_reply("/trials")
    with open(reading, "rb") as pipe:
        session.import_csv(pipe)
    assert [request.body for request in proxy.seen("/trials")] == [b"x,value\n1,2\n3,4\n"] * 2
    assert counts(session) == {"complete": 2}


def test_a_download_that_breaks_off_starts_again(proxy):
    session = new_session(Client(proxy.url))
    session.tell(session.ask(), 1.0)
    whole, repeated = io.BytesIO(), io.BytesIO()
    session.export_csv(whole)
    proxy.cut_reply("/trials")
    session.export_csv(repeated)
    assert len(proxy.seen("/trials")) == 3
    assert repeated.getvalue() == whole.getvalue()


def test_a_slow_upload_outlasts_both_timeouts(monkeypatch):
    monkeypatch.setattr("asktell._wire._CONNECT_SECONDS", 0.2)
    size = 24 * 2**20  # more than the sockets' buffers hold

    def read_slowly(listener):
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            for _ in range(6):
                time.sleep(0.5)
                stream.read(size // 6)
            while not stream.read1().endswith(b"}"):
                pass
            connection.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"ok"')

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        threading.Thread(target=read_slowly, args=(listener,), daemon=True).start()
        client = Client(f"127.0.0.1:{listener.getsockname()[1]}", timeout=2.2, retry_seconds=0)
        assert client._transport.call("POST", "/", {"gradient": "0" * size}) == "ok"


def test_a_failed_download_leaves_the_old_file(proxy, tmp_path):
    session = new_session(Client(proxy.url, retry_seconds=0))
    (tmp_path / "trials.csv").write_text("old")
    proxy.cut_reply("/trials")
    with pytest.raises(NetworkError):
        session.export_csv(tmp_path / "trials.csv")
    assert (tmp_path / "trials.csv").read_text() == "old"
