"""Whether a run keeps what it has learnt."""
