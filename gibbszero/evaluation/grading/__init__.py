"""Grading against perfect play."""
