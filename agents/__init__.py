"""Networks, search, self-play and learning, as pure functions."""
