"""Field types that several algorithms' options share."""

from typing import Annotated

from pydantic import Field

from asktell_service.schema import WHOLE

Population = Annotated[int, Field(ge=2, le=1_000_000), WHOLE]
