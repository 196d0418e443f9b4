"""A CPU walks one game at a time in a kernel, and an accelerator the whole batch. Both must agree."""

import functools

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from playing import RandomGames
from searching import made_up_evaluator, run_search, seams_of

import envs
from agents.search import Gumbel, Puct, grow, rows
from agents.search.extras import Extras
from agents.search.loop import mask

pytestmark = pytest.mark.ci

HEX, GAMES = envs.make("hex", size=3), 12
EVALUATE, TWO = made_up_evaluator(HEX), jnp.float32(2)


@pytest.fixture(scope="module")
def root():
    games = RandomGames(HEX, GAMES)
    states = games.state(np.arange(GAMES), np.arange(GAMES) % games.lengths)
    logits, values = EVALUATE(np.zeros(GAMES), states)
    logits = mask(logits, jax.vmap(HEX.legal_action_mask)(states))
    return mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)


def grown(seams, root):
    keys, extras = jax.random.split(jax.random.key(0), GAMES), Extras(jnp.zeros_like(root.prior_logits))
    return grow(HEX, seams, keys, root, 32, extras)


@pytest.mark.parametrize("kind", [Gumbel, Puct], ids=["gumbel", "puct"])
def test_both_ways_of_walking_grow_the_same_tree(kind, root):
    seams = seams_of(HEX, EVALUATE, kind)._replace(budget=lambda _, done: done < 3 * jnp.arange(GAMES))
    alone = jax.jit(functools.partial(grown, seams)).lower(root)
    twice = jax.tree.map(lambda x: np.stack([x, x]), root)
    stacked = jax.jit(jax.vmap(functools.partial(grown, seams))).lower(twice)
    kernels = [program.as_text().count("xla_cpu_small_call") for program in (alone, stacked)]
    if jax.default_backend() == "cpu" and jax.device_count() == 1:
        assert kernels[0] == kernels[1] + 2  # One for each walk.
    tree, trees = alone.compile()(root), stacked.compile()(twice)
    assert tree.node_visits[:, 1:].max() > 3
    jax.tree.map(lambda one, both: np.testing.assert_allclose(one, both[1], atol=1e-5), tree, trees)


def logits_of(node):
    return node.children_prior_logits[0]


def with_callback(node):
    return jax.pure_callback(np.array, logits_of(node), logits_of(node), vmap_method="sequential").argmax()


HIGHEST_LOGIT = {
    "plain": lambda node: logits_of(node).argmax(),
    "a read that XLA drops": lambda node: logits_of(node).argmax() + 0 * node.parents[0],
    "a constant": lambda node: (TWO * logits_of(node).clip(-99) + np.zeros(9)).argmax(),
    "a sort": lambda node: jnp.argsort(logits_of(node))[-1],
    "top_k": lambda node: jax.lax.top_k(logits_of(node), 1)[1][0],
    "a scatter": lambda node: jnp.zeros(9).at[jnp.arange(9)].add(logits_of(node)).argmax(),
    "a Fourier transform": lambda node: (
        logits_of(node) + 1e-9 * jnp.fft.fft(node.children_values[0]).real
    ).argmax(),
    "a long sum": lambda node: (
        logits_of(node) + jnp.exp(node.node_values[0] - jnp.arange(5000)).sum()
    ).argmax(),
    "a callback": with_callback,
}


@pytest.mark.parametrize("how", HIGHEST_LOGIT)
def test_a_users_selection_may_do_what_no_kernel_can(how, root):
    seams = seams_of(HEX, EVALUATE)._replace(select_inside=HIGHEST_LOGIT[how])
    tree = jax.device_get(jax.jit(functools.partial(grown, seams))(root))
    visits, logits = tree.children_visits[:, 1:], tree.children_prior_logits[:, 1:]
    assert visits.sum() > 10 * GAMES
    np.testing.assert_array_equal(
        visits.sum(-1), np.take_along_axis(visits, logits.argmax(-1)[..., None], -1)[..., 0]
    )


def test_extra_data_may_hold_keys(root):
    keys, seams = jax.random.split(jax.random.key(0), GAMES), seams_of(HEX, EVALUATE)
    with_keys, without = (
        jax.jit(lambda extra: grow(HEX, seams, keys, root, 8, extra))(x) for x in (keys, None)
    )
    np.testing.assert_array_equal(with_keys.children_visits, without.children_visits)


def test_a_search_can_be_differentiated(root):
    """The root's own value is one of the 33 in its mean."""
    seams = seams_of(HEX, EVALUATE, first_play="loss")

    def mean(value):
        return grown(seams, root.replace(value=value)).node_values[:, 0]

    _, slope = jax.jit(lambda: jax.jvp(mean, (root.value,), (jnp.ones(GAMES),)))()
    np.testing.assert_allclose(slope, 1 / 33, rtol=1e-4)
    as_target = jax.jit(jax.grad(lambda value: value @ jax.lax.stop_gradient(mean(value))))(root.value)
    np.testing.assert_allclose(as_target, jax.jit(mean)(root.value), atol=1e-5)


def test_a_search_runs_in_64_bit_mode(root):
    states = jax.device_get(root.embedding)
    with jax.enable_x64():
        wide = run_search(HEX, states, spread=np.float32(1), logits=np.float32(0)).analysis
    assert (wide.visits.sum(-1) == 32).all()


def test_row_reductions_are_numpys_ties_and_infinities_included():
    table = np.random.default_rng(0).choice(
        [-np.inf, -3, -1, 0, 2.5], (200, 50), p=[0.7, 0.2, 0.06, 0.02, 0.02]
    )
    for ours, theirs in ((rows.largest, np.max), (rows.smallest, np.min), (rows.first_best, np.argmax)):
        np.testing.assert_array_equal(jax.vmap(ours)(table), theirs(table, 1))
    np.testing.assert_allclose(jax.vmap(rows.softmax)(table), jax.nn.softmax(table), rtol=1e-5)
