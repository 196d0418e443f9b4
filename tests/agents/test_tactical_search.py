"""Forced root moves, the loss-adjusted target, extension and proofs."""

import dataclasses
import functools
import math

import jax
import numpy as np
import pytest
from playing import RandomGames
from searching import made_up_evaluator, run_search
from toys import RandomTree, Walk

import envs
import gibbszero as gz

HEX = envs.make("hex", size=3)
BUDGET, SPREAD = 24, 0.3


@functools.cache
def positions():
    games = RandomGames(HEX, 24)
    return games.state(np.arange(24), np.arange(24) % games.lengths)


@jax.jit
def look(state, action):
    state = jax.tree.map(lambda a, b: jax.numpy.where(action < 0, a, b), state, HEX.step(state, action))
    logits, values = made_up_evaluator(HEX, SPREAD)(np.zeros(1), jax.tree.map(lambda x: x[None], state))
    legal = HEX.legal_action_mask(state)
    return state, legal, jax.nn.softmax(logits[0], where=legal), values[0]


class Node:
    def __init__(self, state, action=-1):
        self.state, self.legal, self.prior, self.value = jax.device_get(look(state, action))
        self.children, self.visits, self.total = {}, np.zeros(9), np.zeros(9)

    def select(self, c):
        q = np.where(self.visits > 0, (self.total / np.maximum(self.visits, 1) + 1) / 2, 0)
        bonus = c * math.sqrt(1 + self.visits.sum()) * self.prior / (1 + self.visits)
        return int(np.where(self.legal, q + bonus, -9).argmax())


def plain_search(state, forcing, extensions):
    """The method as published, with a list for the stack. Gives each move's visits and losses."""
    root, stack, losses, c = Node(state), [], np.zeros(9), 0.8
    budget, winning, outpaced = BUDGET, None, False
    while root.visits.sum() < budget:
        node, path, forced = root, [], stack.pop() if stack else None
        action = next(a for a in (winning, forced, root.select(c)) if a is not None)
        while True:
            path.append((node, action))
            new = action not in node.children
            node = node.children.setdefault(action, Node(node.state, action) if new else None)
            if new or not node.legal.any():
                break
            action = node.select(c)
        over, line = not node.legal.any(), [action for _, action in path]
        for height, (above, action) in enumerate(path[::-1]):
            above.visits[action] += 1
            above.total[action] += (1 if over else -node.value) * (-1) ** height
        pushed = []
        if over and len(line) % 2 == 0:
            losses[line[0]] += 1
            outpaced |= len(line) == 2
            if forcing != "none" and len(line) <= 8:
                pushed = [*np.repeat(line[1:-1:2], 2).tolist(), *[line[-1]] * 3]
        elif over and forcing == "both":
            winning = line[0] if len(line) == 1 else winning
            pushed = [line[2]] * 3 if len(line) == 3 and not outpaced else []
        stack = [*stack, *pushed][-64:]
        top, (second, most) = root.visits.argmax(), np.sort(root.visits)[-2:]
        if root.visits.sum() == budget < BUDGET + extensions * BUDGET // 2 and (~root.legal).sum() >= 3:
            risky = losses[top] / most > 0.2
            budget += BUDGET // 2 * (risky or most - second <= 0.1 * BUDGET)
            c /= 3 if risky else 1
    return root.visits, losses


@pytest.mark.ci
@pytest.mark.parametrize(("forcing", "extensions"), [("defence", 0), ("both", 3)])
def test_the_three_additions_follow_a_plain_reference(forcing, extensions):
    settings = {
        "kind": "puct",
        "first_play": "loss",
        "simulations": BUDGET,
        "extension_stones": 3,
        "extension_lead": 0.1,
    }
    found = run_search(
        HEX,
        positions(),
        spread=SPREAD,
        forcing=forcing,
        loss_adjusted=True,
        extensions=extensions,
        **settings,
    ).analysis
    each = [jax.tree.map(lambda x, n=n: x[n], positions()) for n in range(24)]
    visits, losses = np.stack([plain_search(state, forcing, extensions) for state in each], 1)
    np.testing.assert_array_equal(found.visits, visits)
    left = np.where((visits > losses).any(-1, keepdims=True), visits - losses, visits)
    np.testing.assert_allclose(found.policy, left / left.sum(-1, keepdims=True), atol=1e-5)
    for state, tried, action in zip(each, visits, found.action, strict=True):
        fives = [a for a in np.flatnonzero(tried) if not Node(state, a).legal.any()]
        assert action in fives or not fives or forcing == "defence"
    assert losses.any() and (len(set(visits.sum(-1))) > 2) == bool(extensions)
    assert (visits != np.stack([plain_search(state, "none", extensions)[0] for state in each])).any()


def test_gumbels_loss_adjusted_target():
    plain, adjusted = (run_search(HEX, positions(), loss_adjusted=on) for on in (False, True))
    visits, losses = plain.analysis.visits, adjusted.tree.extra_data.losses
    left = plain.analysis.policy * (1 - losses / np.maximum(visits, 1))
    assert losses.any() and (losses <= visits).all() and (adjusted.analysis.visits == visits).all()
    np.testing.assert_allclose(adjusted.analysis.policy, left / left.sum(-1, keepdims=True), atol=1e-5)


@pytest.mark.ci
@pytest.mark.parametrize("kind", ["gumbel", "puct"])
def test_proofs_agree_with_the_solver(kind):
    found = run_search(
        HEX, positions(), kind=kind, proofs=True, simulations=200, random_moves=9, random_visits=0
    )
    tree = found.tree
    proven = np.asarray((tree.children_index != tree.UNVISITED) & (tree.children_discounts == 0))
    games, nodes = np.nonzero(proven.any(-1))
    truth = gz.solver_for(HEX).solve_batch(jax.tree.map(lambda x: x[games, nodes], tree.embeddings)).values
    assert np.array_equal(
        tree.children_rewards[games, nodes][proven[games, nodes]], truth[proven[games, nodes]]
    )
    legal = np.asarray(jax.vmap(jax.vmap(HEX.legal_action_mask))(tree.embeddings))
    assert legal[tree.children_index >= 0].all() and legal[np.arange(24), 0, found.analysis.action].all()

    exact = np.where(proven[:, 0], tree.children_rewards[:, 0], 0)
    won, chosen = (exact > 0).any(-1), exact[np.arange(24), found.analysis.action]
    assert (
        won.sum() >= 10 and (chosen[won] == 1).all() and not found.analysis.policy[won][exact[won] < 1].any()
    )
    ends = jax.vmap(jax.vmap(HEX.step, (None, 0)), (0, None))(positions(), np.arange(9)).winner
    at_once = legal[:, 0] & (ends == positions().player[:, None])
    assert at_once.any() and (at_once[np.arange(24), found.analysis.action] == at_once.any(-1)).all()
    hopeful = (legal[:, 0] & (exact >= 0)).any(-1)
    assert (chosen[hopeful] >= 0).all() and not found.analysis.policy[hopeful][exact[hopeful] < 0].any()
    assert not hopeful.all() and np.allclose(found.analysis.policy.sum(-1), 1)


def test_proofs_are_exact_when_a_player_may_move_twice_and_rewards_vary():
    env = RandomTree(seed=3)
    states = Walk(np.arange(13), np.full(13, -1))
    found = run_search(
        env, states, kind="puct", proofs=True, simulations=200, spread=0.0, c_puct=50.0
    ).analysis
    for node, values in enumerate(found.values):
        assert np.nanmax(values) == pytest.approx((-1) ** env.movers[node] * env.minimax(node))


@pytest.mark.slow
def test_a_forced_block_on_a_forbidden_point_is_passed_over():
    env = envs.make("renju", size=7)
    state = env.setup(["b4", "c4", "d2", "d3", "g7"], ["a1", "b2", "c3", "e5"])
    block = env.parse_move("d4")
    assert not env.legal_action_mask(state)[block]
    logits = 9.0 * (np.arange(49) == block)
    states = jax.tree.map(lambda x: x[None], state)
    found = run_search(env, states, logits=logits, spread=0.0, kind="puct", forcing="both", extensions=3)
    assert found.tree.extra_data.losses.any() and found.analysis.visits[0, block] == 0
    assert env.legal_action_mask(state)[found.analysis.action[0]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"forcing": "both"}, "forcing needs search.kind puct"),
        ({"extensions": 1}, "extensions needs search.kind puct"),
        ({"proofs": True, "backend": "mctx"}, "proofs needs the default search.backend"),
    ],
)
def test_what_cannot_be_combined_is_refused(changes, cause):
    config = gz.preset("hex5")
    with pytest.raises(gz.UsageError, match=cause):
        dataclasses.replace(config, search=dataclasses.replace(config.search, **changes)).checked()
