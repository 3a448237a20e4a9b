"""A real server process that starts in a fraction of the usual time, to be killed often."""

import multiprocessing
import os

from testbed.servers import Server


class ForkedServer(Server):
    """Forked from a process that has the code and the kernels loaded, and has seen no database."""

    def start(self, wait="/healthz"):
        forks = multiprocessing.get_context("forkserver")
        forks.set_forkserver_preload(["pytest", __name__, "tests.support.preloaded"])
        self.process = _AsPopen(forks.Process(target=_serve, args=(self.env, self._log)))
        if wait:
            self.wait_for(wait)
        return self


class _AsPopen:
    def __init__(self, process):
        process.start()
        self._process, self.pid, self.terminate = process, process.pid, process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.poll()


def _serve(env, log):
    from asktell_service.serve import serve
    from asktell_service.settings import Settings

    os.setpgid(0, 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.environ.clear()
    os.environ.update(env)
    serve(Settings())
