"""The Python client of asktell, a black-box optimization and clustering service."""

from asktell._agents import load_policy, play
from asktell._client import Client, local
from asktell._clustering import Clustering
from asktell._errors import ApiError, AskTellError, NetworkError, ObjectiveError, Stopped
from asktell._parameters import Array, Bool, Choice, Curve, Float, Int, Policy
from asktell._result import Result
from asktell._session import Session
from asktell._trial import Best, Trial

__all__ = [
    "ApiError",
    "Array",
    "AskTellError",
    "Best",
    "Bool",
    "Choice",
    "Client",
    "Clustering",
    "Curve",
    "Float",
    "Int",
    "NetworkError",
    "ObjectiveError",
    "Policy",
    "Result",
    "Session",
    "Stopped",
    "Trial",
    "load_policy",
    "local",
    "play",
]
