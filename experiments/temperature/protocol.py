"""The parts of the study of unlearning, and what is measured of their runs.

Pilots chose the settings and the thresholds, on seeds from 1000 on. In five pilots of the control on Hex,
the standard deviation was 0.35 of the mean for `lost`, and 0.6 of it for `premature` and `mistakes`. If it
shrinks with the mean, 15 seeds have an 80% chance to catch a halving of any of them, and 6 one of `lost`.

The remedy was chosen on Hex alone, from the factors and a pilot of three mixtures of them. It wins if it
loses less strength than `t1` and `sai` on fresh seeds and on Go, and neither colour is weaker.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

import gibbszero as gz
from agents import arena
from gibbszero.players.loading import generation_agent


class Part(NamedTuple):
    """Attributes:
    study: the TOML file that has its arms.
    solved: whether a solver judges the policies, and the relapses in self-play are traced to their causes.
    replayed: whether self-play is played again as the control plays it, from the empty board.
    """

    study: str
    arms: tuple[str, ...]
    seeds: Sequence[int]
    solved: bool = False
    replayed: bool = False


CLAIMS = ("t1", "t1.25", "sai")
FACTORS = ("t1.5", "random_temp", "blunders", "sampled", "window", "openings")
RECIPES = ("lc0", "katago", "cap", "averaging", "gumbel")
PARTS = {
    "claims": Part("unlearning-hex", CLAIMS, range(201, 217), solved=True),
    "factors": Part("unlearning-hex", FACTORS + RECIPES, range(201, 207)),
    "remedy": Part("unlearning-hex", ("t1", "sai", "remedy"), range(301, 307), replayed=True),
    "go": Part("unlearning-go", (*CLAIMS, "remedy"), range(201, 211), replayed=True),
    "go7": Part("go7", (*CLAIMS, "remedy"), range(201, 209)),
}

PANEL_ARMS, PANEL_SEED = (*CLAIMS, "sampled"), 200
PANEL_STAGES = (0.4, 0.6, 0.8, 1.0)
"""The panel has each of its runs at these shares of its length."""
STRENGTH_EVERY, REPLAYED_GAMES = 2, 48
EARLY, LATE = range(5, 61, 5), range(60, 151, 30)
"""The generations in which the solver judges claim 3, and claim 5."""
CONCENTRATED, VALUE_RIGHT = 0.25, 0.9
"""The shares of self-play's positions from which a policy counts as concentrated, and a value as right."""
SETTLED = 30
"""Before this generation, White's share of self-play says nothing about its skill."""


def sight(run: gz.Run, generation: int) -> dict[str, float] | None:
    return gz.concentration(run, generation) if generation in (*EARLY, *LATE) else None


def replay(run: gz.Run, generation: int, control: gz.Config) -> dict[str, float]:
    """Random openings and sampled moves keep White's own share of self-play too low to fall."""
    agent = generation_agent(run, generation).replace(search=control.search)
    starts = arena.random_openings(agent.env, jax.random.key(0), REPLAYED_GAMES, 0)
    rewards = arena.black_rewards(agent, agent, starts, jax.random.key(generation))
    return {"replayed_win_rate": float(np.mean(rewards < 0))}


def self_play_relapses(curves: pd.DataFrame) -> pd.DataFrame:
    measure = "replayed_win_rate" if "replayed_win_rate" in curves else "white_win_rate"
    return gz.relapses(curves[curves.generation >= SETTLED], measure, learnt=0.9, fall=0.4)


def summary(curve: pd.DataFrame) -> dict[str, float]:
    """One run's measures. Its strengths are means over its second half."""
    falls, late = gz.relapses(curve), curve[curve.generation > curve.generation.max() / 2]
    found = {
        "relapses": len(falls),
        "lost": falls.depth.sum(),
        "self_play_relapses": len(self_play_relapses(curve)),
        "white_strength": late.white_strength.mean(),
        "black_strength": late.black_strength.mean(),
    }
    if "premature_share" not in curve:
        return found
    early = curve[curve.generation.isin(EARLY)]

    def first(reached: pd.Series) -> float:
        return np.min([*early.generation[reached], EARLY[-1]])

    return found | {
        "concentrated_at": first(early.concentrated_share >= CONCENTRATED),
        "value_right_at": first(early.value_right_share >= VALUE_RIGHT),
        "premature": early.premature_share.mean(),
        "mistakes": early.confident_mistake_share.mean(),
        "unevenness": 1 - curve[curve.generation.isin(LATE)].own_evenness.mean(),
    }


def runs(curves: pd.DataFrame) -> pd.DataFrame:
    """A row for each arm and seed."""
    each = curves.groupby(["arm", "seed"], sort=False)
    return pd.DataFrame({"arm": arm, "seed": seed, **summary(curve)} for (arm, seed), curve in each)
