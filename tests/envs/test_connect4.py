import itertools
from xml.etree import ElementTree

import jax
import numpy as np
import pyspiel
import pytest
from playing import RandomGames

import envs
import gibbszero as gz

ENV = envs.make("connect4")


@pytest.fixture(scope="module")
def games():
    return RandomGames(ENV, 1500)


def test_random_games_agree_with_open_spiel(games):
    peer = pyspiel.load_game("connect_four")
    for game, length in enumerate(games.lengths):
        state = peer.new_initial_state()
        for move in range(length):
            assert state.legal_actions() == np.flatnonzero(games.legal[game, move]).tolist()
            assert state.current_player() == games.player[game, move]
            state.apply_action(int(games.actions[game, move]))
        assert state.is_terminal() and state.returns() == games.rewards[game, -1].tolist()
        if game < 20:
            board = ENV.draw_text(games.state(game, length), {}).partition("\n")[2]
            assert board.replace(" ", "").lower() == str(state).strip()
    assert set(games.rewards[:, -1, 0]) == {-1, 0, 1}


def test_a_network_sees_what_it_would_in_pgx(games):
    peer = envs.make("pgx:connect_four")

    def move(state, action):
        return peer.step(state, action), peer.observe(state)

    seen = jax.vmap(lambda actions: jax.lax.scan(move, peer.play([]), actions)[1])(games.actions[:50])
    playing = ~games.over[:50]
    assert np.array_equal(seen[playing], games.observations[:50][playing])


def test_the_extra_planes_are_what_trying_each_cell_finds(games):
    def lines(board, row, column, side, discs):
        count = 0
        for (down, right), back in itertools.product([(0, 1), (1, 0), (1, 1), (1, -1)], range(4)):
            cells = [(row + (n - back) * down, column + (n - back) * right) for n in range(4)]
            if all(0 <= r < 6 and 0 <= c < 7 for r, c in cells):
                held = sum(board[cell].astype(int) for cell in cells)
                count += held[side] == discs and not held[1 - side]
        return count

    moves = games.lengths[:12] - np.arange(12) % 2 - 1
    boards = games.observations[np.arange(12), moves]
    for board, planes, move in zip(boards, np.asarray(ENV.extra_planes(boards)), moves, strict=True):
        for row, column in np.ndindex(6, 7):
            empty = not board[row, column].any()
            expected = [empty and (row == 5 or board[row + 1, column].any()), move % 2 == 0]
            for side in 0, 1:
                fours, threes = (empty * lines(board, row, column, side, discs) for discs in (3, 2))
                expected += [fours > 0, threes / 2]
            assert planes[row, column].tolist() == expected


def test_columns_may_be_run_together():
    assert (
        ENV.render(ENV.play("4453")) == ENV.render(ENV.play("4 4 5 3")) == ENV.render(ENV.play([3, 3, 4, 2]))
    )
    assert (
        gz.parse_record("44 53\n", ENV).moves
        == gz.parse_record("# game: connect4\n4453").moves
        == (3, 3, 4, 2)
    )
    with pytest.raises(envs.GameError, match="move 7, 1, is illegal: the column is full"):
        ENV.play("1111111")
    with pytest.raises(gz.UsageError, match="a move or an action"):
        gz.parse_record('{"moves": [4, 4]}', ENV)
    with pytest.raises(envs.GameError, match="'8' is not a move"):
        ENV.play("48")


def test_a_note_stands_where_the_disc_would_land():
    drawing = ENV.render(ENV.play("44"), {3: "<", 0: "!"}, last=3)
    rows = [line.split() for line in drawing.split("\n")[1:7]]
    assert [row[3] for row in rows] == list("...<OX") and rows[5][0] == "!"
    assert "<" in [text.text for text in ElementTree.fromstring(drawing.svg)]
