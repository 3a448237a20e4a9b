import pytest

from tests.support.clustering import Workbench


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with Workbench(f"sqlite:///{tmp_path_factory.mktemp('bench') / 'asktell.db'}") as running:
        yield running
