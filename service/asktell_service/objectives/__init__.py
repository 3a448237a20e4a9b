"""What a session wants of its trials: how results are scored and ordered."""
