"""Statistical models of results, which optimizers, objectives and advice share."""
