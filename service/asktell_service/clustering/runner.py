"""Takes jobs from the database under a lease and runs them, one at a time, off the request path.

A runner that dies stops renewing its lease, and any server's runner then starts the job again.
"""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection

from asktell_service.clustering.progress import Progress, Stopped
from asktell_service.clustering.service import Service
from asktell_service.clustering.shapes import ClusteringRequest
from asktell_service.errors import Refusal, Unavailable
from asktell_service.store.clustering import chunks, datasets, jobs
from asktell_service.store.clustering.jobs import JobRow

LEASE_SECONDS = 15
MOST_ATTEMPTS = 3
_RENEW_SECONDS = 0.3
_POLL_SECONDS = 2  # for jobs that reach other servers; this one's own wake it
_STOP_SECONDS = 3

log = logging.getLogger("asktell.clustering")


class Runner:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._woken = threading.Event()
        self._stopping = False
        self._current: tuple[JobRow, Progress] | None = None
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()

    def wake(self) -> None:
        """Look for work now, and from now on."""
        with self._starting:
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._serve, name="asktell-jobs", daemon=True
                )
                self._thread.start()
        self._woken.set()

    def stop(self) -> None:
        """A job in progress goes back to the queue, and the attempt is not held against it."""
        self._stopping = True
        self._woken.set()
        if current := self._current:
            self._give_back(*current)
        if self._thread:
            self._thread.join(_STOP_SECONDS)

    def _serve(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                busy = self.run_next() or chunks.sweep_some(self.service.database)
            except Unavailable:
                busy = False
            except Exception:
                log.exception("The clustering runner failed, and will try again")
                busy = False
            if not busy and not self._stopping:
                self._woken.wait(_POLL_SECONDS)

    def run_next(self) -> bool:
        """Run the oldest free job to its end; False if there is none."""
        database = self.service.database
        with database.read() as connection:
            if jobs.next_free(connection, database.now(connection)) is None:
                return False
        if job := database.write(self._claim):
            with self._leased(job) as progress:
                self._attempt(job, progress)
        return True

    def _claim(self, connection: Connection) -> JobRow | None:
        now = self.service.database.now(connection)
        job = jobs.next_free(connection, now, lock=True)
        if job is None or self._stopping:
            return None
        if job.attempts >= MOST_ATTEMPTS:
            error = (
                f"the server died {job.attempts} times while running this job, perhaps for want of "
                "memory; try fewer rows or columns"
            )
            self._end(connection, job, status="failed", error=error)
            return None
        claim: dict[str, Any] = {
            "status": "running",
            "run": str(uuid.uuid4()),
            "attempts": job.attempts + 1,
            "expires_at": now + LEASE_SECONDS,
            "started_at": job.started_at or now,
        }
        jobs.change(connection, job, **claim)
        return job._replace(**claim)

    @contextlib.contextmanager
    def _leased(self, job: JobRow) -> Iterator[Progress]:
        progress, done, database = Progress(), threading.Event(), self.service.database

        def renew(connection: Connection) -> bool:
            (stage, fraction), expires_at = (
                progress.latest,
                database.now(connection) + LEASE_SECONDS,
            )
            return jobs.change(
                connection, job, stage=stage, progress=fraction, expires_at=expires_at
            )

        def keep_renewing() -> None:
            while not done.wait(_RENEW_SECONDS) and not progress.stopped:
                with contextlib.suppress(Unavailable):
                    if not database.write(renew):
                        progress.stopped = True

        threading.Thread(target=keep_renewing, name="asktell-lease", daemon=True).start()
        self._current = (job, progress)
        if self._stopping:  # since the claim
            self._give_back(job, progress)
        try:
            yield progress
        finally:
            self._current = None
            done.set()

    def _attempt(self, job: JobRow, progress: Progress) -> None:
        started = time.monotonic()
        try:
            self._run(job, progress)
        except Stopped:
            log.info("Clustering %s was stopped", job.name)
        except Exception as error:
            if isinstance(error, Unavailable) and job.attempts < MOST_ATTEMPTS:
                self._requeue(job)
                return
            if not isinstance(error, Refusal):
                log.exception("Clustering %s failed", job.name)
            failure = {"status": "failed", "error": _explain(error)}
            self.service.database.write(lambda connection: self._end(connection, job, **failure))
        else:
            log.info("Clustering %s took %.1f s", job.name, time.monotonic() - started)

    def _run(self, job: JobRow, progress: Progress) -> None:
        from asktell_service.clustering.jobs.pipeline import run_job  # PyArrow is slow to load

        database, request = (
            self.service.database,
            ClusteringRequest.model_validate_json(job.request),
        )
        with database.read() as connection:
            dataset = datasets.get(connection, request.dataset)

        def publish(connection: Connection) -> None:
            if not self._end(connection, job, status="succeeded", progress=1.0, **documents):
                raise Stopped
            labels.keep(connection)

        assert job.run
        with chunks.Writer(database, job.run) as labels:
            outcome = run_job(self.service, request, dataset, progress, labels.add)
            documents = {name: part.model_dump_json() for name, part in outcome._asdict().items()}
            database.write(publish)

    def _end(self, connection: Connection, job: JobRow, **fields: Any) -> bool:
        now = self.service.database.now(connection)
        return jobs.change(connection, job, stage="finished", finished_at=now, **fields)

    def _give_back(self, job: JobRow, progress: Progress) -> None:
        progress.stopped = True
        with contextlib.suppress(Unavailable):  # then its lease runs out
            self._requeue(job, attempts=job.attempts - 1)

    def _requeue(self, job: JobRow, **fields: Any) -> None:
        fields |= {"status": "queued", "stage": "waiting", "progress": 0.0}
        self.service.database.write(
            lambda connection: jobs.change(connection, job, run=None, expires_at=None, **fields)
        )


def _explain(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, MemoryError):
        return "the server ran out of memory; try fewer rows or columns"
    return f"the job failed with a {type(error).__name__}, which the server's log describes"
