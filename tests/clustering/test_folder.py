"""Datasets that stay in the server's data folder."""

import os

import pytest

from asktell_service.clustering.datasets import uploads
from asktell_service.clustering.jobs.labels import Labels
from asktell_service.errors import Invalid
from tests.support.clustering import Workbench, groups
from tests.support.tables import npy, parquet

X, TRUTH = groups([300, 200, 100])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def bench(tmp_path, folder, monkeypatch):
    monkeypatch.setattr("asktell_service.clustering.datasets.sources._PIECE_CELLS", 512)
    with Workbench(f"sqlite:///{tmp_path / 'asktell.db'}", data_folder=folder) as running:
        yield running


def test_a_file_is_clustered_where_it_lies(bench, folder):
    (folder / "rows").write_bytes(parquet({"a": X[:, 0], "b": X[:, 1]}, row_group_size=250))
    uploads.register(bench.service, "rows", "rows", None)
    result = bench.cluster(dataset="rows", k=3)
    assert result["labels"] == TRUTH.tolist()
    members = Labels(bench.service, result["name"]).members(2, 0, 1000)
    assert [member["values"]["b"] for member in members] == X[TRUTH == 2, 1].tolist()


def test_a_file_that_changed_fails_its_job(bench, folder):
    (folder / "rows").write_bytes(npy(X))
    uploads.register(bench.service, "rows", "rows", None)
    (folder / "rows").write_bytes(npy(X[1:]))
    assert "has changed" in bench.run(dataset="rows", k=3)["error"]


def test_nothing_outside_the_folder_is_read(bench, folder, tmp_path):
    outside = tmp_path / "private.npy"
    outside.write_bytes(npy(X))
    os.symlink(outside, folder / "link.npy")
    for path in ("../private.npy", str(outside), "link.npy", "absent.npy", ".", "a\0b"):
        with pytest.raises(Invalid, match="data folder has no readable file"):
            uploads.register(bench.service, None, path, None)
