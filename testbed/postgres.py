"""A throwaway PostgreSQL server, from the machine's own binaries."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from testbed.programs import require
from testbed.servers import free_port


class Postgres:
    def __init__(self):
        self._bin = Path(require("initdb")).resolve().parent
        self._folder = tempfile.mkdtemp(prefix="asktell-postgres-")
        self._port = free_port()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "-U", "asktell", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -c unix_socket_directories="
        self._run("pg_ctl", "-w", "-t", "120", "-l", "server.log", "-o", options, "start")
        return self

    def stop(self):
        """As a crash would: the next start has to recover."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if Path(self._folder, "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def _url(self, name):
        return f"postgresql://asktell@127.0.0.1:{self._port}/{name}"

    def _run(self, program, *arguments):
        command = [self._bin / program, "-D", self._folder, *arguments]
        subprocess.run(command, check=True, capture_output=True, cwd=self._folder, user=self._user)
