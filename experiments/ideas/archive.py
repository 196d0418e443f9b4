"""Where games start: from positions that self-play has been through, as in Go-Exploit."""

import jax
from jax import Array

from agents import AlphaZero, Experience, Game
from agents.search import fold_in
from envs import choose


class Archive(AlphaZero):
    """This share of the games starts from a position in the lane's replay."""

    share: float = 0.5
    keeps_states = True

    def start_games(self, experience: Experience, keys: Array) -> Game:
        archived = jax.vmap(jax.random.uniform)(fold_in(keys, 1)) < self.share
        drawn = self.archived_games(experience, fold_in(keys, 2))
        return jax.vmap(choose)(archived, drawn, super().start_games(experience, keys))
