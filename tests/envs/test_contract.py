"""What every game must do."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
import toys

import envs
from envs.options import LIMITS, PGX_GAMES
from envs.registry import GAMES

SPECS = [
    "hex:size=3",
    "hex:size=6,swap=true",
    "go:size=2,komi=0",
    "go:size=6,komi=4",
    "othello",
    "renju:size=7",
    "connect4",
    "cards:max_steps=100",
    "pgx:connect_four",
    "toys:RandomTree",
]


def test_every_registered_game_is_covered():
    assert set(GAMES) <= {spec.partition(":")[0] for spec in SPECS}


@pytest.mark.parametrize("spec", SPECS)
def test_a_game_keeps_the_contract(spec):
    env = envs.from_spec(spec)
    assert len(envs.check_contract(env)) == 6
    assert {env, envs.from_spec(envs.spec_of(env))} == {env}
    assert env.perfect_information != env.has_chance == spec.startswith("cards")
    for text in ("", "z99", "a0", "-1"):
        with pytest.raises(envs.GameError, match="not a move"):
            env.parse_move(text)
    with pytest.raises(envs.GameError, match="not an action"):
        env.format_move(env.num_actions)


@pytest.mark.slow
@pytest.mark.parametrize("game", PGX_GAMES)
def test_every_pgx_game_keeps_it(game):
    env = envs.make(f"pgx:{game}", max_steps=min(PGX_GAMES[game], 130))
    assert envs.check_contract(env, games=4) and "<svg" in env.render(env.play([])).svg


def test_play_stops_at_the_end():
    env = envs.Hex(3)
    assert "Black wins" in env.render(env.play("a1 b1 a2 b2 a3"))
    with pytest.raises(envs.GameError, match="move 6, c3, is illegal: the game is over"):
        env.play("a1 b1 a2 b2 a3 c3")


TREE = toys.RandomTree


@pytest.mark.parametrize(
    ("base", "flaw", "rule"),
    [
        (TREE, {"max_steps": 2}, "end within max_steps"),
        (
            TREE,
            {"step": lambda env, s, a: TREE.step(env, s, a)._replace(node=jnp.int8(0))},
            "shapes and types",
        ),
        (TREE, {"step": lambda env, s, a: TREE.step(env, s, a % 3)}, "an illegal action must end"),
        (TREE, {"step": lambda env, s, a: TREE.step(env, s, abs(a))}, "action -1 must end"),
        (TREE, {"rewards": lambda env, s: abs(TREE.rewards(env, s))}, "sum to zero"),
        (TREE, {"rewards": lambda env, s: jnp.array([0.5, -0.5])}, "zero until the end"),
        (TREE, {"current_player": lambda env, s: jnp.int32(1)}, "player 0 must move first"),
        (TREE, {"legal_action_mask": lambda env, s: jnp.ones(3)}, "must be bool"),
        (TREE, {"perfect_information": False}, "must redraw"),
        (TREE, {"format_move": lambda env, a: "go"}, "must parse as action 0"),
        (TREE, {"symmetries": [envs.Symmetry(np.roll(range(3), n), np.copy) for n in (0, 1)]}, "symmetry 1"),
        (toys.Bandit, {"step": lambda env, s, a: jnp.int32(abs(a) % 4)}, "finished state"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_check_names_the_broken_rule(base, flaw, rule):
    with pytest.raises(envs.ContractError, match=rule):
        envs.check_contract(dataclasses.dataclass(frozen=True)(type("Broken", (base,), flaw))(), games=6)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("chess", "unknown game"),
        ("hex:size=2", "from 3 to 19"),
        ("go:size=20", "from 2 to 19"),
        ("go:size=5.5", "whole number"),
        ("othello:size=6", "must be 8"),
        ("renju:rule=caro", "renju or standard or freestyle"),
        ("go:komi=nan", "komi"),
        ("hex:komi=3", "no option 'komi'"),
        ("hex:swap=maybe", "true or false"),
        ("hex:size=5,size=6", "each option once"),
        ("pgx:kuhn_poker", "two-player game of perfect information .*chess"),
        ("cards:health=0", "from 1 to 99"),
        ("toys:Missing", "no class Missing"),
        ("toys:Counting", "not a subclass"),
    ],
)
def test_a_bad_game_is_refused(spec, cause):
    with pytest.raises(envs.GameError, match=cause):
        envs.from_spec(spec)


def test_every_option_of_our_games_has_its_limit():
    options = {name: [field.name for field in dataclasses.fields(game)] for name, game in GAMES.items()}
    assert options == {name: list(limits) for name, limits in LIMITS.items()}


def test_a_subclass_has_its_own_sizes():
    class Small(envs.Hex):
        sizes = range(2, 5)

    assert Small(2).num_actions == 4
    with pytest.raises(envs.GameError, match="Small size must be a whole number from 2 to 4"):
        Small(5)
