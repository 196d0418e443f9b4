"""Run folders: their checkpoints, and reading and writing the rest."""
