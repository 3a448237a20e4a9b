"""Resampling: `api` checks the arguments, `forward` and `backward` hold the loops."""
