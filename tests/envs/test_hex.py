import numpy as np
import pyspiel
import pytest
from playing import RandomGames, same

import envs

SLOW = [(size, swap) for size in (3, 5, 8, 11, 19) for swap in (False, True)]


@pytest.mark.parametrize(
    ("size", "swap", "count"),
    [(3, True, 200), (7, False, 40), *(pytest.param(*case, 1000, marks=pytest.mark.slow) for case in SLOW)],
)
def test_agrees_with_openspiel(size, swap, count):
    env, peer = (
        envs.make("hex", size=size, swap=swap),
        pyspiel.load_game("hex", {"board_size": size, "swap": swap}),
    )
    for seed in range(0, count, 200):
        games = RandomGames(env, min(count, 200), seed)
        for game, length in enumerate(games.lengths):
            state = peer.new_initial_state()
            for move in range(length):
                assert np.flatnonzero(games.legal[game, move]).tolist() == state.legal_actions()
                assert games.player[game, move] == state.current_player()
                state.apply_action(int(games.actions[game, move]))
            assert state.is_terminal() and games.rewards[game, -1].tolist() == state.returns()


def test_black_joins_top_and_bottom():
    env = envs.make("hex", size=3)
    assert env.rewards(env.play("c1 a1 b2 b1 a3")).tolist() == [1, -1]
    assert not env.is_terminal(env.play("a1 c1 b2 b1 c3"))
    assert not env.is_terminal(env.setup(black=["a2", "b2", "c2"]))
    assert env.rewards(env.setup(white=["a2", "b2", "c2"])).tolist() == [-1, 1]


def test_swap_mirrors_the_stone_and_shows_in_the_observation():
    env = envs.make("hex", size=3, swap=True)
    assert same(env.play("b1 swap"), env.setup(white=["a2"]))
    assert env.observe(env.play("b1"))[..., 3].all() and not env.observe(env.play("b1 swap a1"))[..., 3].any()
    with pytest.raises(envs.GameError, match="only White's first move"):
        env.play("b1 swap a1 swap")


def test_the_canonical_view_is_the_same_for_either_colour():
    env = envs.make("hex", size=3)
    black_view, black_actions = env.canonical(env.observe(env.setup(["b1"], ["c2"], 0)))
    white_view, white_actions = env.canonical(env.observe(env.setup(["b3"], ["a2"], 1)))
    assert same(black_view, white_view)
    assert black_actions[env.parse_move("c1")] == white_actions[env.parse_move("a3")]


def test_drawing():
    env = envs.make("hex", size=3)
    assert env.render(env.play("b1 a3")) == "   a b c\n 1 . X .\n  2 . . .\n   3 O . .\nBlack to play"
