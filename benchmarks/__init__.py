"""Times each feature beside its peer, in the same run and with the same threads. See `python -m benchmarks --help`."""
