"""The asktell server. Everything in this package is private: use the HTTP API or the SDK."""
