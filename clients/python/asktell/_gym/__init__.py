"""Gymnasium environments as objectives. Imported late, since Gymnasium is optional."""
