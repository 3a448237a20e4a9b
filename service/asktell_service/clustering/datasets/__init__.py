"""Tables as the server keeps them: making, describing and reading datasets."""
