"""Positions as text and SVG, with numbers laid over them."""
