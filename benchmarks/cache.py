"""Self-play with the evaluation cache, beside the same without it, and beside pgx with mctx.

All three have the same trained network, and take turns on one device.
"""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import mctx
from baseline import Baseline, Paired, PgxGo
from jax import Array
from measuring import Figure, Program, Row, emit, take_turns
from self_play import KEY, SelfPlay

import gibbszero as gz
from agents.learning import generation
from agents.learning.network import Params
from envs import Env, Go, State
from gibbszero.assembly import build_learner
from gibbszero.runs.model_files import SHIPPED, read_model
from gibbszero.training import programs

_PEERS_MOVES = 4
"""Without a cache every move costs about the same, so a few give the rate."""


@dataclasses.dataclass(frozen=True)
class WithOurPlanes(Paired):
    """The first game's rules, shown as the second game shows them, which is what the network learnt from."""

    def observe(self, state: State) -> Array:
        return self.games[1].observe(state[1])

    def extra_planes(self, views: Array) -> Array | None:
        return self.games[1].extra_planes(views)


def peers_game(env: Env) -> Env:
    """pgx's Hex works only at 11x11, so there mctx gets ours."""
    return WithOurPlanes((PgxGo(size=env.size, komi=env.komi), env)) if isinstance(env, Go) else env


def ours(config: gz.Config, params: Params, under_way: bool) -> Program:
    """With `under_way`, each call goes on with the games of the last, as a run does."""
    learner = build_learner(config)
    experience = programs.initialise(learner, KEY, params).experience
    options = programs.compiler_options(jax.devices()[0].platform)
    kind = SelfPlay if under_way else Program
    return kind(generation.self_play, learner, params, experience, KEY, options=options)


def peer(config: gz.Config, params: Params) -> Program:
    search = config.search
    if search.kind == "puct":
        policy = functools.partial(
            mctx.muzero_policy, pb_c_init=search.c_puct, dirichlet_fraction=search.noise_weight
        )
    else:
        policy = functools.partial(
            mctx.gumbel_muzero_policy, max_num_considered_actions=search.considered_moves
        )
    env, games = peers_game(config.game), config.self_play.games
    recipe = Baseline(env, config.network, search.simulations, games, _PEERS_MOVES, devices=1, search=policy)
    return Program(jax.jit(recipe.self_play), params, KEY)


def compared(name: str, config: gz.Config, params: Params, under_way: bool, repeats: int) -> Iterator[Row]:
    games, moves = config.self_play.games, config.self_play.moves
    few = moves if under_way else _PEERS_MOVES
    cached = ours(config.replace({"self_play.cache": "on"}), params, under_way)
    plain = ours(config.replace({"self_play": {"cache": "off", "moves": few}}), params, under_way)
    if under_way:
        jax.block_until_ready((cached.run(), plain.run()))
    tally = cached.run()[1]
    share = float(tally.cache_hits.sum() / tally.evaluations.sum())
    on, off, theirs = take_turns([cached, plain, peer(config, params)], repeats)
    yield Row(name, "positions/s", on.rate(games * moves), "Without the cache", off.rate(games * few))
    library = "pgx with mctx" if isinstance(config.game, Go) else "mctx"
    yield Row(name, "positions/s", on.rate(games * moves), library, theirs.rate(games * _PEERS_MOVES))
    yield Row(f"{name}: `cache_hit_share`", "share", Figure([share]))


def deep(config: gz.Config, simulations: int, games: int, moves: int) -> gz.Config:
    """PUCT from the empty board, as studies of temperature play."""
    self_play = {"games": games, "moves": moves, "random_opening": 0, "resign": False}
    return config.replace({"search": {"kind": "puct", "simulations": simulations}, "self_play": self_play})


def rows() -> Iterator[Row]:
    (hex5, hex_params), go_params = read_model(SHIPPED / "hex5"), read_model(SHIPPED / "go7")[1]
    go7 = gz.preset("go7")
    yield from compared("The preset `go7`", go7, go_params, under_way=True, repeats=5)
    yield from compared("Go 7x7, PUCT 250, 128 games", deep(go7, 250, 128, 32), go_params, False, repeats=3)
    yield from compared(
        "Hex 5x5, PUCT 128, 256 games", deep(hex5, 128, 256, 16), hex_params, False, repeats=5
    )


if __name__ == "__main__":
    emit(rows)
