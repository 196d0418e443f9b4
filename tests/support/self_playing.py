"""Short games of self-play with every search, in this process or in one that takes the accelerator's path."""

import pickle
import sys

import jax
import jax.extend.core
import numpy as np
import tiny
from searching import made_up_evaluator

import envs
from agents.games import advance, new_game
from agents.search import SearchSettings, search
from agents.search.loop import fold_in

GAMES, MOVES = 16, 6
TACTICS = {"forcing": "both", "loss_adjusted": True, "extensions": 2, "extension_stones": 2, "proofs": True}
SEARCHES = {
    "gumbel": {"simulations": 24, "considered_moves": 4},
    "puct": {"kind": "puct", "simulations": 40},
    "gumbel with proofs": {"simulations": 40, "considered_moves": 4, "proofs": True, "loss_adjusted": True},
    "puct with tactics": {"kind": "puct", "simulations": 30, "extension_lead": 0.3, **TACTICS},
    "odd extensions": {"kind": "puct", "simulations": 15, "extension_lead": 0.3, **TACTICS},
    "ismcts": {"kind": "ismcts", "simulations": 16},
}


def play(game, searching):
    """Every move's Decision, [MOVES, GAMES, ...], and the games at the end. They begin at all stages."""
    env, settings = envs.from_spec(game), SearchSettings(**SEARCHES[searching])
    evaluate, keys = made_up_evaluator(env), jax.random.split(jax.random.key(0), GAMES)

    def move(games, number):
        decision = search(env, evaluate, settings, fold_in(keys, number), games.state, games.moves)
        return jax.vmap(lambda *one: advance(env, *one))(games, decision.analysis.action), decision

    def whole():
        games = jax.vmap(lambda key: new_game(env, key, most=min(env.max_steps, 64)))(keys)
        return jax.lax.scan(move, games, np.arange(MOVES))[::-1]

    return jax.device_get(jax.jit(whole)())


def on_accelerators_path(folder, function, *arguments):
    """The result of a module's function in a process that has the switch on."""
    (file := folder / "call.pickle").write_bytes(pickle.dumps((function, arguments)))
    process = tiny.launch([sys.executable, __file__, file], tiny.environment() | {"GIBBSZERO_PORTABLE": "1"})
    status, _, errors = tiny.finish(process)
    assert status == 0, errors
    return pickle.loads(file.read_bytes())


def loops_and_branches(game, searching):
    """Those of a search whose length is unknown. The draw of its noise, which comes before, is left out."""
    env, settings = envs.from_spec(game), SearchSettings(**SEARCHES[searching])
    keys = jax.random.split(jax.random.key(0), GAMES)

    def searched():
        return search(env, made_up_evaluator(env), settings, keys, jax.vmap(env.init)(keys), np.zeros(GAMES))

    def found(program):
        for equation in program.eqns:
            if equation.primitive.name in ("while", "cond") and not equation.params.get("branches_platforms"):
                yield equation.primitive.name
            for inner in jax.extend.core.jaxprs_in_params(equation.params):
                yield from found(inner)

    return list(found(jax.make_jaxpr(searched)().jaxpr))


def play_and_inspect(cases):
    return {case: (play(*case), loops_and_branches(*case)) for case in cases}


if __name__ == "__main__":
    with open(sys.argv[1], "rb+") as file:
        function, arguments = pickle.load(file)
        file.seek(0)
        pickle.dump(function(*arguments), file)
