"""Matches, Elo and ratings."""
