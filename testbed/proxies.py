"""Real proxies on loopback, each with the least configuration that makes it forward."""

import contextlib
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from sqlalchemy import make_url

from testbed.programs import require
from testbed.servers import eventually, free_port

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port};
        location {prefix}/ {{ proxy_pass {upstream}{slash}; }}
    }}
}}
"""
_HAPROXY = """
listen asktell
    mode http
    bind 127.0.0.1:{port}
    server only {upstream}
"""
# Two backends, taken in turn, so that a client's transactions really do move between them.
_PGBOUNCER = """
[databases]
* = host={upstream.host} port={upstream.port} user={upstream.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""


@contextlib.contextmanager
def nginx(url, prefix=""):
    """A bare `proxy_pass` to the server at `url`. Gives the URL that leads there."""
    fields = {"upstream": url, "prefix": prefix, "slash": "/" if prefix else ""}
    with _running([require("nginx"), "-e", "stderr", "-p", ".", "-c"], _NGINX, **fields) as port:
        yield f"http://127.0.0.1:{port}{prefix}"


@contextlib.contextmanager
def haproxy(url):
    upstream = url.removeprefix("http://")
    with _running([require("haproxy"), "-f"], _HAPROXY, upstream=upstream) as port:
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def pgbouncer(url):
    upstream = make_url(url)
    with _running([require("pgbouncer")], _PGBOUNCER, upstream=upstream) as port:
        yield upstream.set(port=port).render_as_string()


@contextlib.contextmanager
def _running(command, template, **fields):
    port = free_port()
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # PgBouncer's demand
    with tempfile.TemporaryDirectory(prefix="asktell-proxy-") as folder:
        os.chmod(folder, 0o777)
        config = Path(folder, "proxy.conf")
        config.write_text(template.format(port=port, **fields))
        config.chmod(0o644)
        with subprocess.Popen([*command, config], cwd=folder, user=user) as process:

            def listens():
                assert process.poll() is None, f"{command[0]} exited"
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            try:
                eventually(listens)
                yield port
            finally:
                process.kill()
