"""Finding the programs that some tests need."""

import glob
import os
import shutil

import pytest

# Debian keeps servers and games off the PATH.
_ELSEWHERE = [
    *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True),
    "/usr/sbin",
    "/usr/games",
]


def find(*names):
    path = os.pathsep.join([*_ELSEWHERE, os.environ.get("PATH", "")])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def require(*names):
    """The path of the first of these programs that is installed; otherwise the test is skipped."""
    return find(*names) or pytest.skip(f"needs the program {names[0]}")
