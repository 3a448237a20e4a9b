"""What may be done to a session, as data, and the code that does it: with no SQL and no clock."""
