"""Othello: its rules, the bit tricks behind them, and its tools."""
