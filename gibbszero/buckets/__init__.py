"""Runs and sweeps in a bucket. Everything works on a local copy, which is kept in step with it."""
