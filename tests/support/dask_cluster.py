"""A real Dask scheduler and workers, each a process of its own on 127.0.0.1."""

import contextlib
import os
import subprocess
import sys
import tempfile

from distributed import Client

from testbed.servers import eventually, free_port


class DaskCluster:
    """`with DaskCluster() as cluster`. No nanny restarts a worker that a test has killed."""

    def __init__(self, workers=2, env=None):
        self.address = f"tcp://127.0.0.1:{free_port()}"
        self.workers = []
        # A nanny would set this. Without it, freed memory counts against a worker's limit.
        trimming = {"MALLOC_TRIM_THRESHOLD_": "65536"}
        self._count, self._env = workers, {**os.environ, **trimming, **(env or {})}
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._stack = stack
            self._folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="asktell-dask-"))
            self.scheduler = self._start("scheduler", "--host", self.address)
            for _ in range(self._count):
                self.add_worker()
            self.client = Client(self.address, timeout=120, set_as_default=False)
            stack.callback(self.client.close)
            self.wait_for_workers()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def add_worker(self, *options):
        fixed = ["--host", "127.0.0.1", "--no-nanny", "--nthreads", "1"]
        self.workers.append(self._start("worker", self.address, *fixed, *options))

    def wait_for_workers(self):
        eventually(lambda: len(self.client.nthreads()) == len(self.workers))

    def kill_busiest_worker(self):
        """kill -9 the worker that holds the most results, and return how many it held."""
        held, pids = self.client.has_what(), self.client.run(os.getpid)
        address = max(held, key=lambda address: len(held[address]))
        [worker] = [worker for worker in self.workers if worker.pid == pids[address]]
        self.workers.remove(worker)
        worker.kill()
        return len(held[address])

    def _start(self, program, *args):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *args]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = {**self._env, "DASK_TEMPORARY_DIRECTORY": self._folder}
        process = subprocess.Popen(command, env=env, cwd=self._folder, stderr=subprocess.DEVNULL)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process
