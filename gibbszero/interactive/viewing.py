"""Positions and whole games, with what an agent thinks of them."""

from typing import Any

import jax
import numpy as np

from agents.agent import Agent
from agents.search import Analysis
from agents.solvers import solver_for
from envs import Env, State
from envs.base import PLAYERS
from envs.drawing.svg import Drawing
from gibbszero.errors import UsageError
from gibbszero.interactive.analysis import Named, agent_for, analysed
from gibbszero.interactive.live import live_game
from gibbszero.interactive.scales import CHANCE, Scale, scale_of
from gibbszero.interactive.slides import Row, Slider
from gibbszero.players.loading import game_of
from gibbszero.records.files import read_record
from gibbszero.records.game import GameRecord

VIEWS = ("prior", "policy", "visits", "values", "exact")


def show(agent: Agent, state: State, *views: str) -> Row:
    """A position, once for each of VIEWS that is named. By default the prior, visits and values."""
    views = views or ("prior", "visits", "values")
    found, scale = agent.analyze(state), scale_of(agent)
    return Row(
        [view.capitalize() for view in views], [_draw(agent.env, state, found, view, scale) for view in views]
    )


def view_game(record: Any, agent: Named | None = None, view: str = "policy") -> Slider:
    """A GameRecord or a file's first game, with a slider over its moves, and an agent's view of each."""
    if not isinstance(record, GameRecord):
        record = read_record(record, game_of(agent))
    env, states = record.env, record.states()
    judge = None if agent is None else agent_for(env, agent)
    found = None if judge is None else analysed(judge, env, states)
    captions, drawings = [], []
    for number, state in enumerate(states):
        last, before = (record.moves[number - 1], states[number - 1]) if number else (None, None)
        if last is None:
            captions.append(" against ".join(filter(None, (record.black, record.white))) or "The start")
        else:
            captions.append(
                f"{number}. {PLAYERS[int(env.current_player(before))]}: {env.describe_move(before, last)}"
            )
        if judge is None or env.is_terminal(state):
            drawings.append(env.render(state, last=last))
        else:
            here = jax.tree.map(lambda x, at=number: x[at], found)
            drawings.append(_draw(env, state, here, view, scale_of(judge), last))
    return Slider(captions, drawings)


def watch(black: Any, white: Any, env: Env | str | None = None, seed: int = 0) -> Slider:
    """One game between two agents, players or names, in the viewer."""
    with live_game(black, white, env, seed) as game:
        list(game.replies())
        return view_game(game.record())


def _draw(
    env: Env, state: State, found: Analysis, view: str, scale: Scale, last: int | None = None
) -> Drawing:
    if view not in VIEWS:
        raise UsageError(f"a view is {' or '.join(VIEWS)}, not {view!r}")
    numbers = solver_for(env).solve(state).scores if view == "exact" else np.asarray(getattr(found, view))
    # An agent's game may have or lack a swap, unlike the record's.
    numbers = np.append(numbers, np.nan if view == "values" else 0)[: env.num_actions]
    if view == "values" and scale == CHANCE:
        view, numbers = "chances", scale.of(numbers)
    overlay: dict[str, Any] = {"policy" if view == "prior" else view: numbers}
    return env.render(state, last=last, **overlay)
