"""The generation loop, for a run and for a population."""
