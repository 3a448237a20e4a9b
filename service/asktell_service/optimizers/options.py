"""What several algorithms' options share."""

import math
from typing import Annotated

from pydantic import Field

from asktell_service.schema import WHOLE

Population = Annotated[int, Field(ge=2, le=1_000_000), WHOLE]


def default_population(size: int) -> int:
    """That of CMA-ES (arXiv 1604.00772, eq. 48), and at least 6."""
    return max(6, 4 + int(3 * math.log(max(size, 1))))
