"""Every preset compiled for an H100, beside stock mctx with pgx's game, as one table. Nothing is run.

The studies' full-size configs follow, each arm at the last point of its grid, which is the largest.
It needs JAX's CUDA build and pgx, but no card.
"""

import sys
from pathlib import Path

import jax
import mctx
from baseline import Baseline, PgxGo
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import envs
import gibbszero as gz
from agents.search.loop import SCOPE
from envs.pgx_games import Pgx
from gibbszero.config.files import preset_names
from gibbszero.hardware.memory import readable
from gibbszero.training.compiled.costs import compile_for
from gibbszero.training.compiled.gpus import GPUS, OPTIONS, absent_devices
from gibbszero.training.compiled.hlo import Counts, Module

CARDS = {"go9": 8}
_COLUMNS = (
    "Preset",
    "Launches a simulation",
    "Waits in it",
    "Cache",
    "mctx with pgx: launches",
    "Its waits",
    "Memory on a card",
    "Estimate / memory",
    "Collectives an update",
    "MFLOPs a position",
)
PEERS = {
    "hex5": lambda: envs.Hex(5),  # pgx's Hex works only at 11x11.
    "go7-sai": PgxGo,
    "go9": lambda: PgxGo(size=9, max_steps=162),
    "othello": lambda: Pgx("othello"),
}


def stock(name: str) -> Counts | None:
    """A simulation with the preset's network, batch and kind of search."""
    config = gz.preset(name, {"network.extra_planes": False})  # pgx's games have none.
    search = mctx.muzero_policy if config.search.kind == "puct" else mctx.gumbel_muzero_policy
    games, simulations = config.self_play.games // CARDS.get(name, 1), config.search.simulations
    recipe = Baseline(
        PEERS[name](), config.network, simulations, games, 2, search=jax.named_scope(SCOPE)(search)
    )
    card = NamedSharding(Mesh(absent_devices(GPUS["h100"], 1), ("card",)), PartitionSpec())
    key = jax.random.key(0)
    given = jax.eval_shape(lambda: (recipe.fresh_params(key), jax.random.split(key, games)))
    given = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=card), given)
    return Module(jax.jit(recipe.play).lower(*given).compile(OPTIONS).as_text()).one_turn(SCOPE)


def configs() -> dict[str, gz.Config]:
    found = {name: gz.preset(name) for name in preset_names()}
    for path in sorted(Path(__file__).parents[1].glob("experiments/*/full-size.toml")):
        for arm, cell in gz.load_study(path).arms.items():
            found[f"{path.parent.name}/{arm.partition(',')[0]}"] = cell.config
    return found


def row(name: str, config: gz.Config) -> list[object]:
    costs, peer = compile_for(config, devices=CARDS.get(name, 1)), name in PEERS and stock(name)
    ours = costs.simulation or costs.move
    return [
        f"`{name}`"
        + (f", {costs.devices} cards" if name in CARDS else "")
        + ("" if costs.simulation else ", a move"),
        ours.launches,
        ours.waits,
        "on" if costs.cache else "off",
        *((peer.launches, peer.waits) if peer else ("", "")),
        readable(costs.memory),
        f"{costs.estimate / costs.memory:.2f}",
        costs.update.collectives,
        f"{float(f'{costs.network_flops / 1e6:.2g}'):,g}",
    ]


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    print(f"JAX {jax.__version__}\n\n| {' | '.join(_COLUMNS)} |\n{'| --- ' * len(_COLUMNS)}|")
    known = configs()
    for name in sys.argv[1:] or known:
        print(f"| {' | '.join(map(str, row(name, known[name])))} |", flush=True)
