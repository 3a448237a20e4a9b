"""Sessions as files: exports of a whole session, and sheets of its trials."""
