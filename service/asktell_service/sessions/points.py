from asktell_service.sessions.commands.points import Point

__all__ = ["Point"]
