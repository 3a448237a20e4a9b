"""What every clustering operation needs."""

import importlib.util
from typing import TYPE_CHECKING, NamedTuple

from asktell_kernels.clustering import gpu_problem
from asktell_service.errors import CannotStart
from asktell_service.limits import Limits
from asktell_service.settings import Settings

if TYPE_CHECKING:  # a job that keeps nothing need not load SQLAlchemy
    from asktell_service.store.database import Database


class Service(NamedTuple):
    database: "Database"
    settings: Settings

    @property
    def limits(self) -> Limits:
        return self.settings.limits


def check_setup(settings: Settings) -> None:
    """Refuse to start with settings under which jobs could only fail."""
    if settings.device == "cuda" and (problem := gpu_problem()):
        raise CannotStart(f"the device is cuda, but {problem}")
    if settings.dask and importlib.util.find_spec("distributed") is None:
        raise CannotStart("Dask needs the extra: pip install '.[dask]'")
    if settings.data_folder and not settings.data_folder.is_dir():
        raise CannotStart(f"the data folder {settings.data_folder} does not exist")
