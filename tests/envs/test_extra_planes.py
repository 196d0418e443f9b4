"""The planes of `network.extra_planes`, against plain references."""

import heapq
import itertools

import jax
import numpy as np
import pytest

import envs
from agents.games import new_game
from agents.learning.network import NetworkSettings, ResNet, shown
from agents.settings import SettingError

RING = [(-1, 0), (-1, 1), (0, 1), (1, 0), (1, -1), (0, -1)]


def positions(env, fewest, most, count=24):
    """Random states, their canonical views, and those views' extra planes."""

    @jax.jit
    def made(keys):
        states = jax.vmap(lambda key: new_game(env, key, fewest, most).state)(keys)
        views = jax.vmap(lambda state: env.canonical(env.observe(state))[0])(states)
        return states, views, env.extra_planes(views)

    return jax.device_get(made(jax.random.split(jax.random.key(0), count)))


def stones_to_the_top(own, empty):
    """Dijkstra's search from a row of own stones above the board."""
    size = len(own)
    found, queue = {}, [(0, (-1, column)) for column in range(size)]

    def holds(cells, row, column):
        return 0 <= row < size and 0 <= column < size and cells[row, column]

    while queue:
        needed, (row, column) = heapq.heappop(queue)
        if found.setdefault((row, column), needed) < needed:
            continue
        near = [(row + r, column + c) for r, c in RING]
        bridged = [
            (a[0] + b[0] - row, a[1] + b[1] - column)
            for a, b in itertools.pairwise([*near, near[0]])
            if holds(empty, *a) and holds(empty, *b)
        ]
        for cell in near + bridged:
            if holds(own | empty, *cell) and cell not in found:
                heapq.heappush(queue, (needed + int(empty[cell]), cell))
    return np.array([[found.get((row, column), 100) for column in range(size)] for row in range(size)])


def test_hex_has_each_cells_distance_from_each_edge():
    _, views, planes = positions(envs.Hex(6), 0, 24)
    for view, needed in zip(views, np.rint(1 / planes - 1), strict=True):
        empty = ~view[..., :2].any(-1)
        for side, turn in enumerate((np.asarray, np.transpose)):
            own, free = turn(view[..., side]), turn(empty)
            first = turn(stones_to_the_top(own, free))
            second = turn(stones_to_the_top(own[::-1, ::-1], free[::-1, ::-1])[::-1, ::-1])
            both = first + second - empty
            expected = np.stack([first, second, both, both - both.min()], -1)
            np.testing.assert_array_equal(needed[..., 4 * side : 4 * side + 4], expected)


def test_a_line_of_bridges_needs_no_more_stones():
    env = envs.Hex(5)
    view = env.observe(env.setup(["c2", "b4"]))
    assert env.extra_planes(view[None])[0, :, :, 2].max() == 1
    cut = env.observe(env.setup(["c2", "b4"], ["b3"]))
    assert env.extra_planes(cut[None])[0, :, :, 2].max() == 1 / 2


def test_go_has_the_result_of_ending_the_game_now():
    env = envs.Go(5, komi=2)
    states, _, planes = positions(env, 0, 40, 64)
    side = 1 - 2 * states.player
    margins = jax.jit(jax.vmap(env.score))(states)[:, 0] * side
    owners = jax.jit(jax.vmap(env.ownership))(states) * side[:, None]
    np.testing.assert_array_equal(planes[..., 0].reshape(64, -1), owners)
    np.testing.assert_allclose(planes[:, 2, 3, 1], np.tanh(margins / 5), atol=1e-6)
    np.testing.assert_array_equal(planes[:, 0, 0, 2], np.sign(margins))
    assert set(planes[:, 0, 0, 2]) == {-1, 0, 1}


@pytest.mark.ci
def test_othello_has_the_replies_and_discs_that_never_turn():
    env = envs.Othello()
    states, views, planes = positions(env, 35, 56)
    assert planes[..., 1:3].sum() > 200
    for view, extra in zip(views[:6], planes, strict=False):
        replies = env.legal_action_mask(env.arranged(np.moveaxis(view[..., :2], -1, 0), 1))[:64]
        np.testing.assert_array_equal(extra[..., 0].ravel(), replies)
        np.testing.assert_allclose(10 * extra[0, 0, 3:5], [view[..., 2].sum(), replies.sum()], rtol=1e-6)
        assert extra[7, 0, 5] == view[4:, :4, 3].sum() % 2

    @jax.jit
    @jax.vmap
    def kept(state, key):
        """Each side's discs that it holds all through a random game from here, the mover's first."""

        def move(now, key):
            now = env.step(now, jax.random.categorical(key, 50.0 * env.legal_action_mask(now)))
            return now, env.stones(now)

        held = jax.lax.scan(move, state, jax.random.split(key, 50))[1].all(0) & env.stones(state)
        return jax.numpy.roll(held, state.player, 0)

    for seed in range(20):
        held = np.moveaxis(kept(states, jax.random.split(jax.random.key(seed), 24)), 1, -1)
        assert (planes[..., 1:3] <= held).all()


def test_a_game_without_extra_planes_refuses_them():
    env = envs.Renju(9)
    network = ResNet(env.num_actions, NetworkSettings(extra_planes=True))
    with pytest.raises(SettingError, match=r"network\.extra_planes needs"):
        shown(env, network, np.zeros((1, *env.observation_shape), bool))
