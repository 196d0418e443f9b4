"""An accelerator's simulation has no walks and its floods a fixed length. It must play as a CPU's does."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from scipy import ndimage
from searching import made_up_evaluator, seams_of, starts
from self_playing import SEARCHES, loops_and_branches, on_accelerators_path, play, play_and_inspect

import envs
from agents.search import backups, grow, losses
from agents.search.extras import Extras
from agents.search.loop import mask
from agents.search.walks import back_up_mean
from envs.compiler import platforms

pytestmark = pytest.mark.ci

QUICK = [("hex:size=4", "gumbel"), ("go:size=3,komi=0", "puct"), ("hex:size=4", "puct with tactics")]
GAMES = ["hex:size=5,swap=true", "go:size=4,komi=0", "othello", "renju:size=7", "cards", "pgx:connect_four"]


def assert_same_play(ours, theirs):
    (decisions, _), _ = ours, theirs
    assert decisions.analysis.visits.sum() > 500

    def alike(one, other):
        np.testing.assert_allclose(one, other, rtol=1e-4 if one.dtype.kind == "f" else 0, atol=2e-4)

    jax.tree.map(alike, ours, theirs)


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    return on_accelerators_path(tmp_path_factory.mktemp("paths"), play_and_inspect, QUICK)


@pytest.mark.parametrize("case", QUICK, ids=" ".join)
def test_both_paths_give_the_same_games_trees_and_targets(portable, case):
    assert_same_play(portable[case][0], play(*case))


def test_the_accelerators_search_never_waits_for_the_host(portable):
    """Extensions ask once a round whether any game wants more."""
    assert [portable[case][1] for case in QUICK] == [[], [], ["while"]]
    assert platforms.PORTABLE or {"while", "cond"} <= set(loops_and_branches(*QUICK[0]))


def test_those_games_reach_proofs_forced_moves_and_extensions(portable):
    tree = portable[QUICK[2]][0][0].tree
    proven = (tree.children_index > 0) & (tree.children_discounts == 0)
    inner = np.take_along_axis(tree.node_visits[..., None], tree.children_index.clip(0), 2) > 1
    assert (proven & inner).sum() > 20 and (tree.extra_data.forced >= 0).any()
    assert (tree.extra_data.exploration < 1).any() and tree.extra_data.losses.any()


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_every_game_and_search_plays_alike_on_both_paths(game, tmp_path):
    cases = [(game, searching) for searching in SEARCHES]
    for case, (played, _) in on_accelerators_path(tmp_path, play_and_inspect, cases).items():
        assert_same_play(played, play(*case))


HEX = envs.Hex(3)


def visits_with(seams, monkeypatch, portable, extras=None):
    monkeypatch.setattr(platforms, "PORTABLE", portable)
    states, keys = starts(HEX, 2), jax.random.split(jax.random.key(0), 2)
    logits, values = seams.evaluate(keys, states)
    root = mctx.RootFnOutput(prior_logits=mask(logits, True), value=values, embedding=states)
    return jax.jit(lambda: grow(HEX, seams, keys, root, 60, extras).children_visits)()


def test_a_users_backup_may_change_nodes_off_the_path(monkeypatch):
    def forgetting(tree, leaf, active):
        return back_up_mean(tree.replace(children_values=0.8 * tree.children_values), leaf, active)

    plain = seams_of(HEX, made_up_evaluator(HEX))
    own = plain._replace(back_up=forgetting)
    walked = visits_with(own, monkeypatch, False)
    np.testing.assert_array_equal(visits_with(own, monkeypatch, True), walked)
    wrongly_declared = plain._replace(
        back_up=backups.Local(forgetting, lambda tree, path: forgetting(tree, path.leaf, path.active))
    )
    assert not np.array_equal(visits_with(wrongly_declared, monkeypatch, True), walked)


def test_a_users_selection_may_read_what_a_backup_counts(monkeypatch):
    plain = seams_of(HEX, made_up_evaluator(HEX))

    def select(node):
        legal = node.children_prior_logits[0] > -1e30
        return jnp.argmax(legal & (jnp.cumsum(legal) > node.extra_data.losses.sum() % legal.sum().clip(1)))

    seams = losses.counting(HEX, plain._replace(select_inside=select))
    extras = losses.start(Extras(), np.ones((2, 9)))
    np.testing.assert_array_equal(*(visits_with(seams, monkeypatch, on, extras) for on in (True, False)))


@pytest.mark.parametrize("env", [envs.Go(2), envs.Go(7), envs.Hex(5), envs.Hex(13)], ids=envs.spec_of)
def test_a_flood_of_fixed_length_reaches_the_end_of_a_maze(env):
    grid, rng = env.grid, np.random.default_rng(0)
    rows, columns = np.indices((env.size, env.size))
    snake = (rows % 2 == 0) | (columns == np.where(rows % 4 == 1, env.size - 1, 0))
    boards = np.stack([snake, snake.T, *(rng.random((60, env.size, env.size)) < 0.65)])
    boards[:, 0, 0] = True
    near = np.zeros((3, 3), bool)
    near[tuple(np.array([(0, 0), *grid.directions]).T + 1)] = True
    expected = [grid.constant(np.flatnonzero(ndimage.label(board, near)[0] == 1)) for board in boards]
    within = np.stack([grid.constant(np.flatnonzero(board)) for board in boards])
    flood = jax.jit(jax.vmap(grid._fixed_flood, (None, 0)))
    np.testing.assert_array_equal(flood(grid.constant(np.array([0])), within), expected)
