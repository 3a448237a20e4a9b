def test_the_page_may_run_only_its_own_scripts(server):
    policy = server.call("GET", "/").headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy


def test_a_file_is_compressed_and_sent_only_once(server):
    plain = server.call("GET", "/static/app.js")
    packed = server.call("GET", "/static/app.js", headers={"Accept-Encoding": "gzip"})
    again = server.call("GET", "/static/app.js", headers={"If-None-Match": plain.headers["ETag"]})
    assert plain.headers["Content-Type"].startswith("text/javascript")
    assert (packed.headers["Content-Encoding"], packed.body) == ("gzip", plain.body)
    assert (again.status, again.body) == (304, b"")


def test_nothing_outside_the_dashboard_is_served(server):
    assert server.call("GET", "/static/..%2Froutes.py").status == 404
