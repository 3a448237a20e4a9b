"""What `asktell.optuna.Sampler` is made of."""
