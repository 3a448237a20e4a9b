from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.history import History
from asktell_service.optimizers.state import State, part


@part("test.rows")
class Rows(NamedTuple):
    numbers: np.ndarray
    table: np.ndarray


def rows(first, end, width=1):
    return Rows(np.arange(first, end), np.ones((end - first, width)))


def test_the_latest_rows_are_kept_in_order_and_a_small_append_writes_one_block():
    history, stored, end = History("test", Rows, 100), {}, 0
    for count in [1, 0, 15, 1, 40, 3, 300, 1, 7, 16, 1]:
        state = State(stored)
        history.append(state, rows(end, end + count))
        changes, end = state.changes(), end + count
        assert count != 1 or sum(data is not None for data in changes.values()) == 2
        stored = {key: data for key, data in (stored | changes).items() if data is not None}
        kept = history.read(State(stored)).numbers
        assert kept[-100:].tolist() == list(range(end))[-100:]
        assert len(kept) == history.length(state) < 116
    history.clear(state)
    assert history.read(state) is None
    assert state.changes().items() >= dict.fromkeys(stored).items()


def test_narrow_rows_are_padded():
    history, state = History("test", Rows, 100), State()
    for width in (0, 2, 1):
        history.append(state, rows(0, 10, width))
    assert (
        np.isnan(history.read(state).table).sum(axis=1).tolist() == [2] * 10 + [0] * 10 + [1] * 10
    )
