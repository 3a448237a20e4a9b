"""Sessions: what defines one, the commands that change it, and the engine that applies them."""
