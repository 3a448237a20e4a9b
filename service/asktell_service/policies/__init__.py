"""Running policies, and the statistics that standardize what they observe."""
