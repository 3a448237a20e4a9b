"""Sessions of 25 to 100 trials, beside Optuna's GPSampler."""
