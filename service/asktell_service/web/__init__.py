"""The dashboard: the files under static/, and the routes that serve them."""

from asktell_service.web.routes import router

__all__ = ["router"]
