"""The card game's steps at batch 1,024, and iterations of its information-set search.

No other library has this game, so the peers are our own: Othello, and `rollout`, which searches one deal.
"""

from collections.abc import Iterator

import jax
from games import BATCH, our_replay
from measuring import Program, Row, emit, take_turns

import envs
import gibbszero as gz
from agents.agent import Agent
from agents.games import new_game

STEPS, GAMES, ITERATIONS = 50, 64, 256


def rows() -> Iterator[Row]:
    env, key = envs.Cards(), jax.random.key(0)
    figures = take_turns([our_replay(env, STEPS), our_replay(envs.Othello(), STEPS)])
    ours, theirs = (figure.rate(BATCH * STEPS) for figure in figures)
    yield Row("Step, cards", "steps/s", ours, "Othello", theirs)

    states = jax.jit(jax.vmap(lambda key: new_game(env, key, 20, 20).state))(jax.random.split(key, GAMES))
    agents = [gz.load_agent(name, env, simulations=ITERATIONS) for name in ("ismcts", "rollout")]
    figures = take_turns([Program(Agent.act, agent, key, states) for agent in agents], repeats=3)
    ours, theirs = (figure.rate(GAMES * ITERATIONS) for figure in figures)
    yield Row(f"`ismcts` with playouts, batch {GAMES}", "iterations/s", ours, "`rollout`", theirs)


if __name__ == "__main__":
    emit(rows)
