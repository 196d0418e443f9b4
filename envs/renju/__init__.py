"""Renju and Gomoku: their rules, lines of stones, Black's forbidden points, and tools."""
