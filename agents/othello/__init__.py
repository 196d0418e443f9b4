"""Othello without a network: a heuristic, random playouts, minimax, and the hybrid tree search."""
