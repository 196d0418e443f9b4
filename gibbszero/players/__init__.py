"""Players: each lives on the host and follows one game."""
