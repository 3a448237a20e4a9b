"""Several objectives: the hypervolume of our fronts beside those of Optuna and pymoo."""
