"""`python -m asktell_service` serves with the settings in the ASKTELL_* variables."""

import sys

from asktell_service.errors import CannotStart
from asktell_service.serve import serve
from asktell_service.settings import Settings

if __name__ == "__main__":
    try:
        serve(Settings())
    except CannotStart as error:
        sys.exit(f"asktell: {error}")
