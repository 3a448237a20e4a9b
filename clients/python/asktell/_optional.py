"""Packages that only some features need."""

import contextlib
from collections.abc import Iterator

from asktell._errors import AskTellError

_OPTIONAL = ("numpy", "gymnasium", "onnx")


@contextlib.contextmanager
def optional_imports() -> Iterator[None]:
    """Turns the absence of one into an error that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _OPTIONAL:
            raise
        raise AskTellError(f"this needs {error.name}: pip install {error.name}") from None
