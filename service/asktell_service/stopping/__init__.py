"""Early stopping: what trials report on the way, and which of them are hopeless."""
