import gzip
import hashlib
import io
import tracemalloc
from dataclasses import fields

import pytest

from asktell_service.errors import TooLarge
from asktell_service.limits import MIB, Limits
from asktell_service.records import SessionRow, Trial
from asktell_service.transfer import export_records
from asktell_service.transfer.export_format import verify
from testbed.searches import box
from testbed.sessions import Remote, refused


def export_of(line, version):
    head = b'{"format":"asktell-session","version":%d}' % version
    checksum = b'{"sha256":"%s"}' % hashlib.sha256(line).hexdigest().encode()
    return gzip.compress(b"\n".join([head, line, checksum, b""]), 1)


def test_an_export_holds_every_stored_field():
    left_out = {field.name for field in fields(SessionRow)} - {*export_records.SESSION_FIELDS}
    assert left_out == {"id", "version", "reserved_until", "waiting"}  # of one deployment
    assert {field.name for field in fields(Trial)} == {*export_records.TRIAL_FIELDS, "vectors"}


@pytest.mark.parametrize(("version", "unit", "count"), [(2, b"a", 60 * MIB), (1, b"[],", 6 * MIB)])
def test_a_huge_line_is_refused_without_being_held(version, unit, count):
    file = io.BytesIO(export_of(unit * count, version))
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match="line 2 of the export"):
            verify(file, Limits())
        assert tracemalloc.get_traced_memory()[1] < 10 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("line", [b"aaaa", b"[" * 100_000, b"7", b"{}", b'{"session": 1}'])
def test_a_line_that_is_no_session_is_named(server, line):
    refused(server.call("POST", "/v1/imports", export_of(line, 1)), 422, "line 2")


def test_a_large_state_travels_in_short_lines_and_goes_on_alike(server):
    session = Remote(server, space=box(500), algorithm="cma", options={"covariance": "full"})
    export = session.get("/export")
    assert max(map(len, gzip.decompress(export).splitlines())) < 1.5 * MIB
    copy = server.ok("POST", f"/v1/imports?name={session.name}-copy", export)
    [theirs] = server.ok("POST", f"/v1/sessions/{copy['name']}/ask")["trials"]
    assert theirs["params"] == session.ask()[0]["params"]
