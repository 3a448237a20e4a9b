"""Leases, cancellation and clean-up, on both databases."""

import threading

import numpy as np
import pytest
from sqlalchemy import func, select, update

from asktell_service.clustering.datasets import catalog
from asktell_service.clustering.jobs import pipeline, queue
from asktell_service.clustering.runner import MOST_ATTEMPTS, Runner
from asktell_service.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable
from asktell_service.limits import Limits
from asktell_service.store.clustering import chunks, tables
from testbed.servers import eventually
from tests.support.clustering import Workbench, groups
from tests.support.tables import npy

ROWS = npy(groups([30, 20, 10])[0])


@pytest.fixture
def bench(database_url):
    with Workbench(database_url, limits=Limits(queued_jobs=4, dataset_bytes=5 * 10**6)) as running:
        yield running


class Died(BaseException):
    """Unwinds a runner without letting it record anything, as the death of its process would."""


def before_the_result(monkeypatch, action):
    """Call `action` once in the next job, after it has written its labels."""
    run_job = pipeline.run_job

    def interrupted(settings, request, dataset, source, progress, store_labels):
        monkeypatch.setattr(pipeline, "run_job", run_job)
        outcome = run_job(settings, request, dataset, source, progress, store_labels)
        action(progress)
        return outcome

    monkeypatch.setattr(pipeline, "run_job", interrupted)


def die(_):
    raise Died


def let_expire(bench, table):
    bench.database.write(lambda connection: connection.execute(update(table).values(expires_at=1)))


def owners_after_sweeping(bench):
    while chunks.sweep_some(bench.database):
        pass
    with bench.database.read() as connection:
        return connection.scalar(select(func.count(tables.chunks.c.owner.distinct())))


def test_a_job_that_keeps_killing_its_runner_fails_with_a_reason(bench, monkeypatch):
    name = bench.submit(ROWS, k=3)
    for _ in range(MOST_ATTEMPTS):
        before_the_result(monkeypatch, die)
        with pytest.raises(Died):
            bench.runner.run_next()
        assert bench.job(name)["status"] == "running"
        let_expire(bench, tables.clusterings)
    bench.runner.run_next()
    assert bench.job(name)["status"] == "failed"
    assert "died 3 times" in bench.job(name)["error"]


def test_a_runner_that_lost_its_lease_cannot_publish(bench, monkeypatch):
    name, other = bench.submit(ROWS, k=3), Runner(bench.service)
    seen = []

    def stall(_):
        def taken_over():
            let_expire(bench, tables.clusterings)
            return other.run_next()

        eventually(taken_over)  # the stalled runner's own renewals may get in between
        seen.append(bench.job(name))

    before_the_result(monkeypatch, stall)
    bench.runner.run_next()
    assert [bench.job(name)] == seen
    assert (seen[0]["status"], seen[0]["attempts"]) == ("succeeded", 2)
    assert owners_after_sweeping(bench) == 2  # the dataset, and one run's labels


def test_runners_side_by_side_run_each_job_once(bench):
    dataset = bench.upload(ROWS)
    names = [bench.submit(dataset=dataset, k=k) for k in (1, 2, 3, 4)]
    with pytest.raises(Unavailable, match="limit of 4"):
        bench.submit(dataset=dataset, k=5)
    threads = [threading.Thread(target=Runner(bench.service).run_next) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    eventually(lambda: not bench.runner.run_next())
    assert [(job["attempts"], job["result"]["k"]) for job in map(bench.job, names)] == [
        (1, k) for k in (1, 2, 3, 4)
    ]


def test_cancelling_reaches_a_running_job(bench, monkeypatch):
    name = bench.submit(dataset=bench.upload(ROWS, "busy"), k=3)

    def cancel(progress):
        eventually(lambda: bench.job(name)["progress"] > 0.9)
        with pytest.raises(Conflict, match="in use"):
            catalog.delete(bench.service, "busy")
        queue.cancel(bench.service, name, None)
        eventually(lambda: progress.stopped)

    before_the_result(monkeypatch, cancel)
    bench.runner.run_next()
    assert (bench.job(name)["status"], bench.job(name)["result"]) == ("cancelled", None)
    assert owners_after_sweeping(bench) == 1


def test_a_clean_stop_gives_the_job_back_at_no_cost(bench, monkeypatch):
    name = bench.submit(ROWS, k=3)
    before_the_result(monkeypatch, lambda _: bench.runner.stop())
    bench.runner.run_next()
    assert (bench.job(name)["status"], bench.job(name)["attempts"]) == ("queued", 0)
    Runner(bench.service).run_next()
    assert bench.job(name)["result"]["sizes"] == [30, 20, 10]


def test_a_refused_upload_leaves_nothing(bench):
    with pytest.raises(Invalid, match="line 5"):
        bench.upload(b"a\n1\n2\n3\noops\n", "half")
    with pytest.raises(TooLarge):
        bench.upload(npy(np.zeros((400_000, 4), np.float16)), "half")
    with pytest.raises(NotFound):
        catalog.show(bench.service, "half")
    assert owners_after_sweeping(bench) == 0


def test_chunks_of_a_dead_writer_are_swept_and_a_live_ones_are_not(bench):
    writer = chunks.Writer(bench.database, "upload")
    for row in range(9):
        writer.add(row, b"rows")
    assert owners_after_sweeping(bench) == 1
    let_expire(bench, tables.loose_chunks)
    assert owners_after_sweeping(bench) == 0
    with pytest.raises(Unavailable, match="discarded"):
        bench.database.write(writer.keep)


def test_deleting_frees_the_chunks(bench):
    result = bench.cluster(dataset=bench.upload(ROWS, "gone"), k=3)
    queue.delete(bench.service, result["name"])
    assert owners_after_sweeping(bench) == 1
    catalog.delete(bench.service, "gone")
    assert owners_after_sweeping(bench) == 0
