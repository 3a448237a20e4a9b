"""Taking a session back to an earlier moment, in each way that an operator can."""

import io
import subprocess

from testbed.programs import require
from tests.support.sdk import ASKTELL, finished


def exported(client, name):
    """Copies the session now, and returns the function that puts the copy in its place."""
    client.session(name).export(copy := io.BytesIO())

    def restore():
        client.session(name).delete()
        client.import_session(io.BytesIO(copy.getvalue()))

    return restore


def backed_up(server, folder):
    copy = folder / "copy.db"
    done = finished([*ASKTELL, "backup", copy, "--database", server.database_url], folder)
    assert done.returncode == 0, done.stderr
    return lambda: _serve(server, f"sqlite:///{copy}")


def dumped(server, postgres):
    dump = subprocess.check_output([require("pg_dump"), "-Fc", server.database_url])

    def restore():
        url = postgres.new_database()
        subprocess.run([require("pg_restore"), "-d", url], input=dump, check=True)
        _serve(server, url)

    return restore


def shift_ids(session):
    """Gives the next id to a point of the user's, and so to other parameters than before."""
    session.add_trials([{"params": {"x": 4.5}}])


def mismatches(session):
    """The complete trials whose value is not their x, which is what the workers here tell."""
    return [row for row in session.trials("complete") if row["value"] != row["params"]["x"]]


def _serve(server, database_url):
    server.stop()
    server.env["ASKTELL_DATABASE"] = database_url
    server.start()
