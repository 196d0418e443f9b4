"""HexHex's way of learning: one rating for every move, and no search. Start at `learner.py`."""

from agents.learning.search_free.agent import RatingAgent
from agents.learning.search_free.learner import SearchFree
from agents.learning.search_free.network import RatingNet
