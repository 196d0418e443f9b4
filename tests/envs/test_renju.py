import json

import jax
import numpy as np
import pyspiel
import pytest
from playing import RandomGames
from renju.check_forbid import get_foul_type

import envs
from envs.renju import bans as renju_bans
from envs.renju import lines as renju_lines

ENV, SMALL = envs.make("renju"), envs.make("renju", size=7)
BANS = {"33": "double three", "44": "double four", "overline": "overline"}


def test_published_positions(outside_data):
    rows = [
        json.loads(line) for line in (outside_data / "renju" / "forbidden.jsonl").read_text().splitlines()
    ]
    assert max(row["lookahead_needed"] for row in rows) >= 4
    for row in rows:
        state = ENV.setup(row["black"], row["white"])
        forbidden = {ENV.format_move(point) for point in np.flatnonzero(ENV.forbidden(state))}
        assert forbidden == set(row.get("forbidden_all", forbidden)), row["id"]
        assert {point: point in forbidden for point in row.get("verdicts", {})} == row.get("verdicts", {}), (
            row["id"]
        )
        for point in forbidden & set(row.get("kinds", {})):
            assert BANS[row["kinds"][point]] in ENV.why_illegal(state, ENV.parse_move(point)), row["id"]


def dense_boards(count):
    """0 is empty, 1 Black and 2 White. Black has most of the stones, which makes for many bans."""
    rng = np.random.default_rng(0)
    black, white = rng.uniform(0.15, 0.4, (count, 1, 1)), rng.uniform(0, 0.15, (count, 1, 1))
    draws = rng.random((count, 15, 15))
    return (draws < black) + 2 * (draws > 1 - white)


@pytest.mark.ci
@pytest.mark.parametrize(("count", "least"), [(24, 200), pytest.param(600, 5000, marks=pytest.mark.slow)])
def test_bans_equal_the_renju_packages_on_dense_boards(count, least):
    boards = dense_boards(count)
    states = [ENV.setup(*(np.flatnonzero(board == side) for side in (1, 2))) for board in boards]
    ours = np.stack([state.forbidden for state in states])
    theirs = np.zeros(boards.shape, bool)
    for game, row, column in np.argwhere(boards == 0).tolist():
        theirs[game, row, column] = get_foul_type(boards[game].tolist(), row, column) != 0
    assert np.array_equal(jax.vmap(renju_lines.unpack)(ours), theirs) and theirs.sum() >= least
    going = [
        (state, board == 0, bans)
        for state, board, bans in zip(states, boards, theirs, strict=True)
        if state.winner < 0
    ]
    for state, empty, bans in going:
        assert np.array_equal(ENV.legal_action_mask(state), (empty & ~bans).ravel())
        assert np.array_equal(ENV.observe(state)[..., 3], bans)

    black, white = (np.stack([getattr(state, side) for state in states]) for side in ("black", "white"))
    plain = jax.jit(jax.vmap(renju_bans.plain_bans))(black, renju_lines.full(15) & ~(black | white))
    assert going and (plain.maybe_two_threes & ~ours).any()  # Some threes were only apparent.
    nested = jax.jit(jax.vmap(jax.vmap(renju_bans.forbidden_points)))
    assert np.array_equal(nested(black.reshape(4, -1, 15), white.reshape(4, -1, 15)).reshape(-1, 15), ours)


def test_bans_hold_in_the_far_corner_of_the_largest_board():
    """To Black, White's stones are as good as an edge."""
    boards = dense_boards(4)
    large = np.pad(boards, [(0, 0), (5, 0), (5, 0)], constant_values=2)
    for board, padded in zip(boards, large, strict=True):
        bans = renju_bans.forbidden_points(*(renju_lines.pack(padded == side) for side in (1, 2)))
        empty = np.argwhere(board == 0).tolist()
        theirs = [point for point in empty if get_foul_type(board.tolist(), *point)]
        assert theirs and (np.argwhere(renju_lines.unpack(bans)) - 5).tolist() == theirs


@pytest.mark.slow
def test_an_accelerators_way_through_the_bans_gives_the_same(monkeypatch):
    black, white = (jax.vmap(renju_lines.pack)(dense_boards(8) == side) for side in (1, 2))
    in_turn = jax.vmap(renju_bans.forbidden_points)(black, white)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *arrays, cpu, default: default(*arrays))
    suspects = jax.vmap(renju_bans.plain_bans)(
        black, renju_lines.full(15) & ~(black | white)
    ).maybe_two_threes
    at_once = jax.jit(jax.vmap(renju_bans.real_double_threes))(black, white, suspects)
    assert at_once.any() and not (at_once & ~in_turn).any()
    plain = jax.vmap(renju_bans.plain_bans)(black, renju_lines.full(15) & ~(black | white))
    assert np.array_equal(at_once | plain.overline | plain.two_fours, in_turn)


def test_freestyle_agrees_with_open_spiel():
    games = RandomGames(envs.make("renju", size=7, rule="freestyle"), 200)
    peer = pyspiel.load_game("gomoku", {"size": 7})
    for game, length in enumerate(games.lengths):
        state = peer.new_initial_state()
        for move in range(length):
            assert state.legal_actions() == np.flatnonzero(games.legal[game, move]).tolist()
            state.apply_action(int(games.actions[game, move]))
        assert state.is_terminal() and state.returns() == games.rewards[game, -1].tolist()
    assert set(games.rewards[:, -1, 0]) == {-1, 0, 1}


@pytest.mark.parametrize(
    ("rule", "player", "status"),
    [
        ("freestyle", 0, "Black wins"),
        ("standard", 0, "White to play"),
        ("standard", 1, "Black to play"),
        ("Renju", 1, "White wins"),
    ],
)
def test_an_overline(rule, player, status):
    env, stones = envs.make("renju", size=7, rule=rule), [["a1", "b1", "c1", "e1", "f1"], []]
    assert env.status(env.play("d1", start=env.setup(*stones[:: 1 - 2 * player], to_play=player))) == status


def test_a_ban_is_drawn_and_named_and_a_five_overrides_it():
    state = SMALL.setup(["a1", "b1", "c1", "e1", "f1"])
    assert " 1 X X X # X X ." in SMALL.render(state)
    with pytest.raises(envs.GameError, match="d1, is illegal: Black may not make an overline"):
        SMALL.play("d1", start=state)
    both = SMALL.setup(["a1", "b1", "c1", "e1", "f1", "d2", "d3", "d4", "d5"])
    assert SMALL.status(SMALL.play("d1", start=both)) == "Black wins"


@pytest.mark.parametrize(
    ("top_row", "status"), [("XXX.XXO", "White wins"), ("OXX.XXO", "Black wins"), ("OXO.XXO", "Draw")]
)
def test_the_last_point(top_row, status):
    """Black loses if it is forbidden, and wins if it makes a five."""
    rows = [top_row, *["OOXXOOX", "XXOOXXO"] * 3]
    state = SMALL.setup(*([p for p, cell in enumerate("".join(rows)) if cell == side] for side in "XO"))
    assert SMALL.status(state if SMALL.is_terminal(state) else SMALL.play([3], start=state)) == status
