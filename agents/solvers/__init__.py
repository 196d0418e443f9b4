"""Exact solvers. They run on the host, and never guess."""

from agents.solvers.base import Solution, Solver, Unsolved, solver_for

__all__ = ["Solution", "Solver", "Unsolved", "solver_for"]
