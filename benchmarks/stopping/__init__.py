"""Early stopping: half the work with it, against the whole without it and Optuna's pruners."""
