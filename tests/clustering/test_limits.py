"""What a small request may cost."""

import gzip
import shutil

import numpy as np
import pytest

from asktell_service.clustering.jobs import pipeline, queue
from asktell_service.errors import TooLarge
from asktell_service.limits import Limits
from asktell_service.store.clustering import chunks
from testbed.servers import eventually
from tests.support.clustering import Workbench, groups
from tests.support.tables import npy, parquet

LIMIT = 12 * 10**6
WIDE_ROW = ",".join(f'"k{i}":1' for i in range(300))
TOO_LARGE = {
    "parquet of numbers": lambda: parquet({"a": np.zeros(2 * 10**6)}),
    "parquet of text": lambda: parquet({"a": ["x" * 60] * 300_000}),
    "gzip of blank cells": lambda: gzip.compress((b"0.1" + b"," * 40 + b"\n") * 100_000),
    "gzip of an array": lambda: gzip.compress(npy(np.zeros(4 * 10**6, np.float16))),
    "sparse JSON": lambda: (f"{{{WIDE_ROW}}}\n" + '{"k0":1}\n' * 6000).encode(),
}


@pytest.fixture
def bench(tmp_path):
    with Workbench(f"sqlite:///{tmp_path}/a.db", limits=Limits(dataset_bytes=LIMIT)) as running:
        yield running


@pytest.mark.parametrize("form", TOO_LARGE)
def test_a_small_file_that_unpacks_past_the_limit_takes_little_room(bench, monkeypatch, form):
    stored = []
    monkeypatch.setattr(chunks.Writer, "add", lambda _, row, content: stored.append(len(content)))
    with pytest.raises(TooLarge):
        bench.upload(TOO_LARGE[form]())
    assert sum(stored) < LIMIT / 4


def test_an_archive_past_the_limit_is_never_written_out(bench, monkeypatch):
    monkeypatch.setattr(shutil, "copyfileobj", None)
    with pytest.raises(TooLarge):
        bench.upload(gzip.compress(bytes(LIMIT + 1)))


def test_a_file_that_unpacks_to_much_but_fits_is_stored_whole(bench):
    values = np.repeat([0.0, 1.0, 5.0], 300_000)
    assert (
        bench.cluster(parquet({"a": values}), k=3)["labels"]
        == np.repeat(range(3), 300_000).tolist()
    )


def test_a_small_job_passes_a_huge_one_and_a_second_huge_one_waits(bench, monkeypatch):
    run_job = pipeline.run_job

    def endless(settings, request, dataset, source, progress, store_labels):
        if request.restarts:
            eventually(lambda: progress.stopped)
        return run_job(settings, request, dataset, source, progress, store_labels)

    monkeypatch.setattr(pipeline, "run_job", endless)
    dataset = bench.upload(npy(groups([2500, 2500])[0]))
    first, second = (bench.submit(dataset=dataset, k=4096, restarts=1000) for _ in range(2))
    small = bench.submit(dataset=dataset, k=2)
    bench.runner.wake()
    eventually(lambda: bench.job(small)["status"] == "succeeded")
    assert [bench.job(name)["status"] for name in (first, second)] == ["running", "queued"]
    queue.cancel(bench.service, first, None)
    eventually(lambda: bench.job(second)["status"] == "running")
