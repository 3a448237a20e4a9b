"""Takes jobs from the database under a lease and runs them off the request path.

A runner that dies stops renewing its lease, and any server's runner then starts the job again.
"""

import contextlib
import functools
import logging
import threading
import time
import uuid
from typing import Any, NamedTuple

from sqlalchemy import Connection

from asktell_service.clustering.jobs.turns import Load, estimate, may_start
from asktell_service.clustering.progress import Progress, Stopped
from asktell_service.clustering.service import Service
from asktell_service.clustering.shapes import ClusteringRequest, Description
from asktell_service.errors import Refusal, Unavailable
from asktell_service.store.clustering import chunks, datasets, jobs
from asktell_service.store.clustering.jobs import JobRow

LEASE_SECONDS = 15
MOST_ATTEMPTS = 3
_RENEW_SECONDS = 0.3
_POLL_SECONDS = 2  # for jobs that reach other servers; this one's own wake it
_STOP_SECONDS = 3

log = logging.getLogger("asktell.clustering")


class _Run(NamedTuple):
    job: JobRow
    load: Load
    progress: Progress
    ended: threading.Event


class Runner:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._woken = threading.Event()
        self._stopping = self._swept = False
        self._running: dict[str | None, _Run] = {}  # by the run's uid
        self._loads: dict[str, Load] = {}  # of the waiting jobs, by uid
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
        deadline, running = time.monotonic() + _STOP_SECONDS, list(self._running.values())
        for run in running:
            self._give_back(run.job, run.progress)
        for run in running:
            run.ended.wait(max(0, deadline - time.monotonic()))
        if self._thread:
            self._thread.join(max(0, deadline - time.monotonic()))

    def _serve(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                busy = self._start_next() or self._sweep()
            except Unavailable:
                busy = False
            except Exception:
                log.exception("The clustering runner failed, and will try again")
                busy = False
            if not busy and not self._stopping:
                self._woken.wait(_POLL_SECONDS)

    def _start_next(self) -> bool:
        def finish(run: _Run) -> None:
            try:
                self._finish(run)
            except Unavailable:
                pass  # its lease runs out
            except Exception:
                log.exception("The clustering runner failed, and will try again")
            self._woken.set()

        if run := self._take():
            threading.Thread(target=finish, args=(run,), name="asktell-job", daemon=True).start()
        return run is not None

    def _sweep(self) -> bool:
        database = self.service.database
        swept, self._swept = self._swept, chunks.sweep_some(database)
        if swept and not self._swept:
            database.shrink()
        return self._swept

    def run_next(self) -> bool:
        """Run the next job to its end, on this thread; False if none may start."""
        if run := self._take():
            self._finish(run)
        return run is not None

    def _take(self) -> _Run | None:
        """Claim the oldest free job that may start beside this runner's others."""
        database, running = (
            self.service.database,
            [run.load for run in self._running.copy().values()],
        )
        with database.read() as connection:
            waiting = jobs.free(connection, database.now())
            loads = {
                job.uid: self._loads.get(job.uid) or self._load(connection, job) for job in waiting
            }
        self._loads = loads
        for seen in waiting:
            if may_start(loads[seen.uid], running, self.service.limits) and (
                job := database.write(functools.partial(self._claim, seen))
            ):
                run = _Run(job, loads[job.uid], Progress(), threading.Event())
                self._running[job.run] = run
                return run
        return None

    def _load(self, connection: Connection, job: JobRow) -> Load:
        request = ClusteringRequest.stored(job.request)
        row = datasets.find(connection, request.dataset)
        if row is None:  # the job has ended since it was listed
            return Load(0, 0)
        dataset = Description.model_validate_json(row.description)
        return estimate(request, dataset, self.service.limits)

    def _finish(self, run: _Run) -> None:
        try:
            self._keep_lease(run)
            if self._stopping:  # since the claim
                self._give_back(run.job, run.progress)
            self._attempt(run.job, run.progress)
        finally:
            del self._running[run.job.run]
            run.ended.set()

    def _claim(self, seen: JobRow, connection: Connection) -> JobRow | None:
        """None if the job is no longer as it was `seen`."""
        now, job = self.service.database.now(), jobs.find(connection, seen.name, lock=True)
        if job != seen or job is None or self._stopping:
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

    def _keep_lease(self, run: _Run) -> None:
        (job, _, progress, done), database = run, self.service.database

        def renew(connection: Connection) -> bool:
            (stage, fraction), expires_at = (
                progress.latest,
                database.now() + LEASE_SECONDS,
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
        # PyArrow is slow to load.
        from asktell_service.clustering.datasets.sources import open_source
        from asktell_service.clustering.jobs.pipeline import run_job
        from asktell_service.readers.batches import encode

        database, request = self.service.database, ClusteringRequest.stored(job.request)
        with database.read() as connection:
            row = datasets.get(connection, request.dataset)
        dataset = Description.model_validate_json(row.description)
        source, labelled = open_source(self.service, row.uid, dataset), 0

        def store(chunk: Any) -> None:
            nonlocal labelled
            labels.add(labelled, encode(chunk))
            labelled += len(chunk)

        def publish(connection: Connection) -> None:
            if not self._end(connection, job, status="succeeded", progress=1.0, **documents):
                raise Stopped
            labels.keep(connection)

        assert job.run
        with chunks.Writer(database, job.run) as labels:
            outcome = run_job(self.service.settings, request, dataset, source, progress, store)
            documents = {name: part.model_dump_json() for name, part in outcome._asdict().items()}
            database.write(publish)

    def _end(self, connection: Connection, job: JobRow, **fields: Any) -> bool:
        now = self.service.database.now()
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
