"""The drop-ins against mctx itself, on seeded random models with rewards, discounts and chance."""

import functools
import inspect

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

import agents.search
from envs.compiler import platforms

GAMES, ACTIONS, WIDTH = 12, 5, 6
RNG = np.random.default_rng(0)
PARAMS = {
    name: RNG.normal(size=shape) for name, shape in {"a": (ACTIONS, WIDTH), "w": (WIDTH, ACTIONS + 3)}.items()
}
POLICIES = ("gumbel_muzero_policy", "muzero_policy")


def model(params, key, action, embedding):
    hidden = jnp.sin(embedding["hidden"] + params["a"][action] + 0.3 * jax.random.normal(key, (GAMES, WIDTH)))
    out = hidden @ params["w"]
    discount = jnp.where(abs(out[:, 2]) < 0.3, 0, jnp.tanh(2 * out[:, 2]))
    step = mctx.RecurrentFnOutput(
        reward=0.3 * out[:, 0], discount=discount, prior_logits=out[:, 3:], value=jnp.tanh(out[:, 1])
    )
    return step, embedding | {"hidden": hidden, "depth": embedding["depth"] + 1}


def by_the_whole_tree(tree, node):
    """MuZero's own normalisation, which reads every node."""
    seen = tree.node_visits > 0
    low, high = tree.node_values.min(where=seen, initial=9), tree.node_values.max(where=seen, initial=-9)
    return jnp.where(tree.children_visits[node] > 0, (tree.qvalues(node) - low) / (high - low + 0.1), 0)


def by_every_entry(tree, node):
    """It reads the unused nodes too, and the edges' indices."""
    spread = tree.node_values.std() + abs(tree.raw_values).mean() + abs(tree.embeddings["hidden"]).mean()
    return (tree.qvalues(node) - tree.node_values.mean()) / spread + 0.2 * (tree.children_index[node] > 0)


def python_loop(first, last, body, carry):
    return jax.lax.scan(lambda carry, number: (body(number, carry), None), carry, jnp.arange(first, last))[0]


INVALID = np.arange(ACTIONS) > np.arange(GAMES)[:, None] % (ACTIONS + 1) - 1  # From all of them to none.
CASES = {
    "plain": {},
    "shallow": {
        "max_depth": 2,
        "invalid_actions": INVALID,
        "loop_fn": python_loop,
        "qtransform": functools.partial(mctx.qtransform_by_min_max, min_value=-2, max_value=2),
    },
    "own qtransform": {"qtransform": by_the_whole_tree, "invalid_actions": INVALID.astype(np.float32)},
    "depth 1": {"max_depth": 1},
    "every entry": {"qtransform": by_every_entry, "max_depth": 2},
    "traced depth": {"max_depth": np.array(3)},
}
MARKS = {"shallow": [], "every entry": pytest.mark.ci, "traced depth": pytest.mark.ci}


def run(library, policy, case, simulations=40):
    def searched(params, traced):
        keys = jax.random.split(jax.random.key(1), 4)
        root = mctx.RootFnOutput(
            prior_logits=jax.random.normal(keys[0], (GAMES, ACTIONS)),
            value=jax.random.normal(keys[1], (GAMES,)),
            embedding={
                "hidden": jax.random.normal(keys[2], (GAMES, WIDTH)),
                "depth": jnp.zeros(GAMES, int),
                "empty": jnp.zeros((GAMES, 0)),
            },
        )
        return getattr(library, policy)(params, keys[3], root, model, simulations, **CASES[case] | traced)

    traced = CASES[case] if case == "traced depth" else {}
    return jax.device_get(jax.jit(searched)(PARAMS, traced))


stock = functools.cache(functools.partial(run, mctx))


def assert_alike(ours, theirs):
    assert (theirs.search_tree.node_visits > 0).sum() > 2 * GAMES
    jax.tree.map(
        lambda one, other: np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-4, strict=True),
        ours,
        theirs,
    )


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("portable", [None, True], ids=["walking", "along paths"])
@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=MARKS.get(case, pytest.mark.slow)) for case in CASES]
)
def test_it_gives_mctxs_tree_targets_and_actions(policy, case, portable, monkeypatch):
    expected = stock(policy, case)
    monkeypatch.setattr(platforms, "PORTABLE", portable)
    assert_alike(run(agents.search, policy, case), expected)


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
def test_it_does_so_in_a_long_search(policy):
    assert_alike(run(agents.search, policy, "plain", 300), stock(policy, "plain", 300))


@pytest.mark.parametrize("policy", POLICIES)
def test_it_takes_mctxs_arguments(policy):
    ours, theirs = (inspect.signature(getattr(library, policy)) for library in (agents.search, mctx))
    described = [[(p.name, p.kind, p.default) for p in one.parameters.values()] for one in (ours, theirs)]
    assert described[0] == described[1]


def test_ties_are_broken_at_random():
    flat = mctx.RecurrentFnOutput(
        reward=jnp.zeros(400), discount=jnp.ones(400), prior_logits=jnp.zeros((400, 4)), value=jnp.zeros(400)
    )
    root = mctx.RootFnOutput(prior_logits=flat.prior_logits, value=flat.value, embedding=flat.value)
    found = jax.jit(
        lambda key: agents.search.muzero_policy(
            None, key, root, lambda *x: (flat, x[3]), 1, dirichlet_fraction=0.0
        )
    )(jax.random.key(0))
    assert np.bincount(found.action, minlength=4).min() > 40
