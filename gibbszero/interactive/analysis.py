"""What an agent makes of a recorded game."""

import contextlib
import os
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from agents.agent import Agent
from agents.solvers import Solver, Unsolved, solver_for
from agents.solvers.general import GeneralSolver
from agents.solvers.positions import Positions, after, describe, position_bytes
from envs import BoardEnv, Env, State, spec_of, tools_of
from envs.base import PLAYERS
from gibbszero.errors import UsageError, as_usage_error
from gibbszero.hardware.memory import check_agent_fits
from gibbszero.interactive.scales import CHANCE, VALUE, Scale, scale_of
from gibbszero.players.asking import analyse
from gibbszero.players.loading import game_of, load_agent
from gibbszero.records.files import read_record
from gibbszero.records.game import GameRecord

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Named = Agent | str | os.PathLike[str]
_SHARE_OF_LIMIT = 10  # A solver gives up on a position after a tenth of its usual nodes.
_LISTED_BYTES = 2**26


def analyze(record: GameRecord | str | os.PathLike[str], agent: Named, seed: int = 0) -> "pd.DataFrame":
    """A row for each move of a record, or of a file's first.

    `before` and `after` are Black's chance to win, with a draw as a half, if `scale` is `chance`. If it is
    `value`, they are Black's value, from -1 to 1. `best` is the agent's own move.
    `loss` is how far the mover fell on that scale, and 0 if it rose or the move was `best`.
    Where a solver can tell, a move is `solved`: its `loss` is the fall in the result under perfect play,
    and after a mistake `best` is a move that keeps that result.
    """
    import pandas as pd

    with as_usage_error():
        record = record if isinstance(record, GameRecord) else read_record(record, game_of(agent))
        env, states = record.env, record.states()
        agent = agent_for(env, agent)
        found = analysed(agent, env, states, seed)
    players = np.array([int(env.current_player(state)) for state in states])
    scale = scale_of(agent)
    black = scale.of(found.value * (1 - 2 * players))
    if env.is_terminal(states[-1]):
        black[-1] = scale.of(env.rewards(states[-1])[0])
    best = [agent.env.notation_at(state).format(int(found.action[n])) for n, state in enumerate(states[:-1])]
    if agent.env.has_swap != env.has_swap:  # Its view of the first two moves is of another game.
        black[:2], best[:2] = black[:3][-1], record.move_names()[:2]
    fell = np.maximum(-np.diff(black) * (1 - 2 * players[:-1]), 0)
    loss = np.where(found.action[:-1] == record.moves, 0, fell)
    solved = np.zeros(len(loss), bool)
    for number, (lost, better) in _verdicts(env, states, best).items():
        solved[number], best[number] = True, better
        loss[number] = scale.of(lost) - scale.of(0)
    return pd.DataFrame(
        {
            "number": range(1, len(states)),
            "player": [PLAYERS[player] for player in players[:-1]],
            "move": record.move_names(),
            "best": best,
            "before": black[:-1],
            "after": black[1:],
            "loss": loss,
            "solved": solved,
            "scale": scale.name,
        }
    )


def _verdicts(env: Env, states: list[State], liked: list[str]) -> dict[int, tuple[float, str]]:
    """By a move's index, the reward that it lost and the best move. It works backwards while it can."""
    if not (solver := _quick_solver(env)):
        return {}
    positions, verdicts = describe(env, jax.tree.map(lambda *leaves: jnp.stack(leaves), *states)), {}
    later = _outcome(solver, positions, len(states) - 1)
    for number in reversed(range(len(liked))):
        if np.isnan(later):
            break
        side = 1 - 2 * int(positions.player[number])
        now = _outcome(solver, positions, number)
        if side * later == 1 or now == later:  # Nothing is better than a win, so that needs no more proof.
            verdicts[number] = 0.0, liked[number]
        elif not np.isnan(now):
            actions = np.flatnonzero(positions.legal[number]).tolist()
            notation = env.notation_at(states[number])
            actions.sort(key=lambda action: notation.format(action) != liked[number])
            replies = after(env, positions, np.full(len(actions), number), np.array(actions))
            keeping = (action for row, action in enumerate(actions) if _outcome(solver, replies, row) == now)
            better = next(map(notation.format, keeping), liked[number])
            verdicts[number] = side * (now - later), better
        later = now
    return verdicts


def _quick_solver(env: Env) -> Solver | None:
    """The general one is no use on a board that is too large for the game's own, or that has only tactics."""
    with contextlib.suppress(Unsolved):
        if not isinstance(solver := solver_for(env), GeneralSolver):
            return solver_for(env, solver.node_limit // _SHARE_OF_LIMIT)
        if not (tools_of(env).solver or tools_of(env).tactics):
            return solver_for(env, _LISTED_BYTES // position_bytes(env))
    return None


def _outcome(solver: Solver, positions: Positions, row: int) -> float:
    """Black's reward under perfect play, or NaN."""
    try:
        return float(solver.outcomes(positions.take(np.array([row])))[0])
    except Unsolved:
        return np.nan


def agent_for(env: Env, agent: Named) -> Agent:
    """The agent, playing by a record's rules if it can. Hex with and without the swap serve each other."""
    own = game_of(agent) or env
    if type(own) is type(env) and isinstance(env, BoardEnv) and isinstance(own, BoardEnv):
        if own.size != env.size:
            raise UsageError(
                f"the record's board is {env.size}x{env.size}, and the agent plays only {own.size}x{own.size}"
            )
        env = env if own.num_actions == env.num_actions else own
    elif (type(own), own.num_actions) != (type(env), env.num_actions):
        raise UsageError(f"the record is of {spec_of(env)}, and the agent plays {spec_of(own)}")
    if not isinstance(agent, Agent):
        return load_agent(agent, env)
    return agent.replace(env=env).marked(agent.expects_rewards) if hasattr(agent, "network") else agent


def analysed(agent: Agent, env: Env, states: list[State], seed: int = 0) -> Any:
    """The agent's Analysis of these positions of `env`, as NumPy arrays."""
    if agent.env != env and isinstance(agent.env, BoardEnv) and isinstance(env, BoardEnv):
        states = [agent.env.arranged(env.stones(state), int(env.current_player(state))) for state in states]
    check_agent_fits(agent, len(states))
    return analyse(agent, jax.tree.map(lambda *leaves: jnp.stack(leaves), *states), seed)


def scale_in(table: "pd.DataFrame") -> Scale:
    """That of an analysis."""
    return VALUE if VALUE.name in set(table.get("scale", ())) else CHANCE


def worst_moves(table: "pd.DataFrame", count: int) -> "pd.DataFrame":
    return table[table.loss >= 0.005].nlargest(count, "loss")


def draw_win_rate(table: "pd.DataFrame", worst: int = 5) -> "Figure":
    """The curve of an analysis, with its worst moves marked."""
    from gibbszero.interactive.notebook_figure import NotebookFigure

    figure = NotebookFigure(figsize=(8, 3.2), layout="constrained")
    scale = scale_in(table)
    axis = figure.add_subplot(xlabel="Moves played", ylabel=f"Black's {scale.title}")
    axis.set_ylim(scale.of(-1.2), scale.of(1.2))
    axis.axhline(scale.of(0), color="0.8")
    axis.plot([*table.before[:1], *table.after])
    for row in worst_moves(table, worst).to_dict("records"):
        axis.plot(row["number"], row["after"], "o", color="firebrick")
        axis.annotate(
            row["move"], (row["number"], row["after"]), (5, 3), textcoords="offset points", parse_math=False
        )
    axis.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return figure
