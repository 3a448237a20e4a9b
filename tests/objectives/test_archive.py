import numpy as np
import pytest

from asktell_service.objectives import archive
from asktell_service.optimizers.state import State


def unbeaten(losses):
    beaten = [((losses <= own).all(1) & (losses < own).any(1)).any() for own in losses]
    return np.flatnonzero(np.logical_not(beaten)).tolist()


def on_a_plane(rng, count, objectives):
    return rng.dirichlet(np.ones(objectives), count)


@pytest.mark.parametrize("objectives", [1, 2, 3, 8])
@pytest.mark.parametrize("units", [1.0, 1e308, 1e-300])
def test_it_holds_exactly_the_unbeaten_results(objectives, units):
    """A front fills several leaves, is swept away, and fills them again, with many ties."""
    rng, state = np.random.default_rng(objectives), State()
    planes = [on_a_plane(rng, 300, objectives) - drop for drop in (0, 0.05, 1.5)]
    losses = np.vstack(planes).round(3) * units
    for trial, row in enumerate(losses):
        archive.add(state, trial, row)
        if trial % 300 in (0, 40, 299):
            assert sorted(archive.members(state).trials) == unbeaten(losses[: trial + 1])


def test_a_result_rewrites_little_of_a_large_front():
    state, written = State(), []
    for trial, row in enumerate(on_a_plane(np.random.default_rng(0), 3000, 3)):
        state = state.saved()
        archive.add(state, trial, row)
        written.append(sum(map(len, state.changes().values())) if trial > 2800 else 0)
    assert len(archive.members(state).trials) == 3000
    assert max(written) < 8_000  # of 96,000 bytes
