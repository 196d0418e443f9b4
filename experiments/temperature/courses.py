"""A run as a stream of generations, either as it trains or from its folder."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

import agents
import gibbszero as gz
from agents.games import pad_records
from gibbszero.players.loading import generation_agent
from gibbszero.training.metrics import network_alone


class Generation(NamedTuple):
    """The network alone after a generation's updates, and games that ended in its self-play.

    Attributes:
      records: int[games, max_steps], padded with -1.
      black_wins: the share of all the generation's games, or NaN if none ended.
    """

    number: int
    agent: agents.Agent
    records: np.ndarray
    black_wins: float


def trained(config: gz.Config) -> Iterator[Generation]:
    """The run that `gz.train` makes, unsaved: a checkpoint takes longer than a small generation."""
    learner, key = gz.make_learner(config), jax.random.key(config.seed)
    state = agents.start_run(learner, key)
    for number in range(1, (config.generations or 0) + 1):
        state, tally, _ = agents.step_run(learner, state, key, number)
        tally = jax.device_get(tally)
        records = np.asarray(tally.record)[tally.record[:, 0] >= 0][: config.self_play.saved_games]
        black_wins = tally.black_wins.sum() / tally.games.sum() if tally.games.any() else np.nan
        yield Generation(number, network_alone(learner, state.params), records, float(black_wins))


def saved(run: gz.Run) -> Iterator[Generation]:
    env, black_wins = run.config.game, run.metrics.set_index("generation").black_win_rate
    for number in run.generations[1:]:
        games = [[env.parse_move(move) for move in game["moves"]] for game in run.games(number)]
        records = pad_records(games, (len(games), env.max_steps))
        yield Generation(number, generation_agent(run, number, simulations=0), records, black_wins[number])
