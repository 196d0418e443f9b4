"""What a game refuses."""


class GameError(ValueError):
    """A game, option, move or position that does not exist."""
