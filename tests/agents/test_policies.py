"""A user's search policy under our temperatures and tactics, and what a search carries between moves."""

import collections
import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from searching import made_up_evaluator, run_search, starts

import envs
from agents import SettingError, changed
from agents.search import Puct, SearchPolicy, SearchSettings, blank_memory, fold_in, mask, search_on
from envs.compiler import platforms

HEX, GAMES = envs.Hex(3), 6
QUIET = {"random_moves": 0, "noise_weight": 0.0}


class InTurn(SearchPolicy):
    """Tries the least visited move, and counts its game's searches."""

    step: int = 1

    def select_inside(self, node):
        return mask(-1.0 * node.children_visits[0], node.children_prior_logits[0] > -1e30).argmax()

    def blank_memory(self, states):
        return jnp.zeros_like(states.player)

    def remember(self, root, tree, action):
        return root.memory + self.step


class Same(Puct):
    pass


class Careless(SearchPolicy):
    def select_inside(self, node):
        return node.children_visits[0].argmin()

    def target(self, tree):
        return jnp.ones(tree.root_invalid_actions.shape) / tree.num_actions

    def choose(self, keys, tree, temperature):
        return jnp.zeros(len(keys), int)


def test_illegal_moves_are_kept_from_a_careless_policy():
    found = run_search(HEX, jax.tree.map(lambda x: x[None], HEX.play("a1 b1")), kind="policies:Careless")
    assert found.analysis.action == 2 and found.analysis.policy[0].tolist() == pytest.approx(
        [0, 0] + [1 / 7] * 7
    )
    assert not found.tree.children_visits[found.tree.children_prior_logits < -1e30].any()


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setitem(sys.modules, "policies", sys.modules[__name__])


@functools.partial(jax.jit, static_argnums=(1, 2))
def played(settings, moves, portable=None):
    """Each move's Decision and Memory."""
    keys, states = jax.random.split(jax.random.key(0), GAMES), starts(HEX, GAMES)
    states = jax.vmap(HEX.step)(states, np.arange(GAMES))

    def move(carry, number):
        states, memory = carry
        given = settings, fold_in(keys, number), states, jnp.full(GAMES, number), memory
        decision, memory = search_on(HEX, made_up_evaluator(HEX), *given)
        return (jax.vmap(HEX.step)(states, decision.analysis.action), memory), (decision, memory)

    return jax.lax.scan(move, (states, blank_memory(HEX, settings, states)), np.arange(moves))[1]


def test_a_policy_needs_only_a_selection_and_may_keep_its_own_state():
    decisions, memories = played(
        changed(SearchSettings(**QUIET), kind="policies:InTurn", step=3, simulations=16), 2
    )
    assert set(np.ravel(decisions.analysis.visits[0]).tolist()) == {0, 2}
    assert memories.own[:, 0].tolist() == [3, 6]


@pytest.mark.ci
def test_temperatures_blunders_and_tactics_wrap_a_users_policy():
    states = jax.tree.map(lambda x: np.stack([x] * 64), HEX.play("b1 a1 b2 a2"))
    wrapped = {"softmax_temp": 2.0, "target_temp": 0.5, "random_moves": 9, "blunder_threshold": 0.9}
    wrapped |= {"simulations": 20, "forcing": "defence", "loss_adjusted": True, "random_visits": 0}
    theirs, ours = (run_search(HEX, states, kind=kind, **wrapped) for kind in ("policies:Same", "puct"))
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-6), theirs, ours)
    assert theirs.blunder.any() and theirs.tree.extra_data.losses is not None


def lines(tree):
    """What one game's tree knows of each line of moves from its root."""
    found, waiting = {}, collections.deque([((), 0)])
    while waiting:
        line, node = waiting.popleft()
        arrays = tree.node_visits, tree.node_values, tree.children_visits, tree.children_values
        found[line] = [x[node].tolist() for x in (*arrays, tree.children_discounts, tree.embeddings.own)]
        for action in np.flatnonzero(tree.children_index[node] >= 0):
            child = tree.children_index[node, action]
            assert (tree.parents[child], tree.action_from_parent[child]) == (node, action)
            waiting.append(((*line, action), child))
    return found


REUSING = SearchSettings(kind="puct", simulations=20, reuse=True, reuse_visits=30, **QUIET)


def test_reuse_keeps_the_whole_subtree_and_searches_on_up_to_the_limit():
    decisions, memories = jax.device_get(played(REUSING, 3))
    for move, game in np.ndindex(3, GAMES):
        tree, kept = jax.tree.map(lambda x, at=(move, game): x[at], (decisions.tree, memories.subtree))
        action = decisions.analysis.action[move, game]
        assert lines(kept) == {
            line[1:]: facts for line, facts in lines(tree).items() if line[:1] == (action,)
        }
    inherited, visits = memories.subtree.children_visits[:-1, :, 0], decisions.analysis.visits
    np.testing.assert_array_equal(visits[1:].sum(-1), np.minimum(inherited.sum(-1) + 20, 30))
    assert (visits[1:] >= inherited).all() and (visits[0].sum(-1) == 20).all()
    assert (inherited.sum(-1) > 10).any() and (inherited.sum(-1) < 10).any()


def test_an_accelerator_reuses_as_a_cpu_does(monkeypatch):
    expected = played(REUSING, 3)
    monkeypatch.setattr(platforms, "PORTABLE", True)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), played(REUSING, 3, True), expected)


def test_a_subtree_of_another_position_is_not_used():
    memory, states = jax.tree.map(lambda x: x[0], played(REUSING, 3)[1]), starts(HEX, GAMES)
    keys, moves = jax.random.split(jax.random.key(0), GAMES), np.zeros(GAMES, int)
    searched = jax.jit(
        lambda memory: search_on(HEX, made_up_evaluator(HEX), REUSING, keys, states, moves, memory)
    )
    stale, fresh = (searched(one)[0].analysis for one in (memory, blank_memory(HEX, REUSING, states)))
    jax.tree.map(np.testing.assert_array_equal, stale, fresh)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"reuse": True}, "needs search.kind puct"),
        ({"kind": "puct", "reuse": True, "proofs": True}, "search.proofs"),
        ({"kind": "puct", "reuse": True, "reuse_visits": 8}, "at least search.simulations"),
        ({"kind": "ismcts", "reuse": True}, "ismcts"),
        ({"kind": "policies:Same", "backend": "mctx", "first_play": "loss"}, "mctx's own"),
        ({"kind": "policies:Same", "transpositions": "none"}, "ismcts"),
    ],
)
def test_what_a_policy_cannot_honour_is_refused(changes, cause):
    with pytest.raises(SettingError, match=cause):
        changed(SearchSettings(), **changes).check()
