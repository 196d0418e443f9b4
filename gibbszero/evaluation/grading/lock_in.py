"""Lock-in: a policy whose top move throws the result away, generation after generation."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from agents.agent import Agent
from agents.games import pad_records, replay_records
from agents.learning import held_out
from agents.solvers import solver_for
from envs.limits import Rule, check_value
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.players.loading import generation_agent
from gibbszero.runs.run import Run, load_run

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 256
_Record = tuple[int, ...]


class _Suspect(NamedTuple):
    generation: int
    game: int
    record: _Record
    action: int | None = None


def lock_ins(
    run: Run | str | os.PathLike[str],
    prior: float = 0.0,
    generations: int = 10,
    node_limit: int | None = None,
) -> "pd.DataFrame":
    """A row for each locked position of each saved game: `generation`, `game`, its `moves`, and the `move`.

    A position from generation g's games is locked if the networks of g and of the next `generations` - 1 all
    have the same top move, which gets less than the position is worth. They must also give that move
    more than `prior`. Held-out positions do not count, since the run may not learn them. Raises Unsolved if
    a suspect is beyond the solver.
    """
    import pandas as pd

    generations = check_value("generations", generations, Rule(int, 1), UsageError)
    run = load_run(run)
    env, table = run.config.game, Examiner(run.config, run.path).held_out()
    solver, rows = solver_for(env, node_limit), []
    suspects: list[_Suspect] = []
    for generation in run.generations:
        for number, game in enumerate(run.games(generation)):
            actions = env.notation_at().parse_line(game["moves"])
            suspects += [
                _Suspect(generation, number, actions[:n]) for n in range(game["opening"], len(actions))
            ]
        agent = generation_agent(run, generation, simulations=0)
        priors = _priors(agent, table, list({suspect.record for suspect in suspects}))
        suspects = [
            s if s.action is not None else s._replace(action=int(priors[s.record].argmax())) for s in suspects
        ]
        suspects = [s for s in suspects if prior < priors[s.record][s.action] == priors[s.record].max()]
        for suspect in suspects:
            if suspect.generation == generation - generations + 1:
                values = solver.solve(env.play(suspect.record)).values
                if np.nanmax(values) > values[suspect.action]:
                    *moves, move = env.notation_at().format_line((*suspect.record, suspect.action or 0))
                    rows.append((suspect.generation, suspect.game, " ".join(moves), move))
        suspects = [s for s in suspects if s.generation > generation - generations + 1]
    return pd.DataFrame(rows, columns=["generation", "game", "moves", "move"])


def _priors(agent: Agent, table: np.ndarray | None, records: Sequence[_Record]) -> dict[_Record, np.ndarray]:
    found: dict[_Record, np.ndarray] = {}
    for start in range(0, len(records), _BATCH):
        batch = records[start : start + _BATCH]
        padded = pad_records(batch, (_BATCH, agent.env.max_steps))
        found |= zip(batch, np.asarray(_learnable_priors(agent, table, padded)), strict=False)
    return found


@jax.jit
def _learnable_priors(agent: Agent, table: jax.Array | None, records: jax.Array) -> jax.Array:
    env = agent.env
    states = replay_records(env, jax.random.split(jax.random.key(0), len(records)), records)[0].state
    return (
        agent.analyze(states).prior * ~held_out.contains(env, table, jax.vmap(env.observe)(states))[:, None]
    )
