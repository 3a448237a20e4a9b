"""What tests and benchmarks share: real servers, simulated fleets and problems."""
