"""Hex: its rules, and its tools."""
