"""Which form of a computation a device runs, and the tricks for XLA's CPU backend."""
