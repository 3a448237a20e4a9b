"""What the SDK raises. No message ever holds a token."""


class AskTellError(Exception):
    """The base of every error that this package raises on purpose."""


class NetworkError(AskTellError):
    """No answer came, retries included. The request may or may not have been applied."""


class ApiError(AskTellError):
    """The server turned the request down, and applied none of it."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})"


class Stopped(AskTellError):
    """From `Trial.report`: the trial is hopeless and has been stopped. It needs no tell."""


class ObjectiveError(AskTellError):
    """The objective cannot be run, or fails whatever the parameters."""
