"""What an agent refuses."""


class SettingError(ValueError):
    """A setting that does not exist, or a value that it cannot take."""


class Unsolved(ValueError):
    """A game or position that is beyond a solver."""
