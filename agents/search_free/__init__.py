"""HexHex's way of learning: one rating for every move, and no search. Start at `learner.py`."""
