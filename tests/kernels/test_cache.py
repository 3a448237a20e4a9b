"""Each call of `kernel` stands for a new process: it starts with nothing compiled."""

import errno
import os

import numpy as np
import pytest

from asktell_kernels._compile import kernel

SINGLE, DOUBLE = np.float32([1.5]), np.float64([2.5])


def first(values):
    return values[0]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Those of a cache that holds the single-precision version."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert kernel(first)(SINGLE) == 1.5
    return [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_kernel_is_compiled_once(files):
    again = kernel(first)
    assert again(SINGLE) == 1.5
    assert (len(again.stats.cache_hits), len(again.stats.cache_misses)) == (1, 0)


def test_damage_and_then_a_failed_write_cost_only_a_compilation(files, monkeypatch):
    replace = os.replace

    def refuse_code(source, target):
        if os.path.getsize(source) > 2000:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    min(files, key=os.path.getsize).write_bytes(b"\x80")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "replace", refuse_code)
        assert kernel(first)(DOUBLE) == 2.5
    later = kernel(first)
    assert (later(DOUBLE), later(SINGLE)) == (2.5, 1.5)


def test_code_with_one_wrong_bit_is_not_run(files):
    code = max(files, key=os.path.getsize)
    content = bytearray(code.read_bytes())
    content[content.index(b"missing Environment")] ^= 1
    code.write_bytes(content)
    again = kernel(first)
    assert again(SINGLE) == 1.5
    assert not again.stats.cache_hits
