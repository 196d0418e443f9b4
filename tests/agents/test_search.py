import math

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from playing import RandomGames, stack
from searching import made_up_evaluator, run_search, seams_of, starts
from toys import Bandit, RandomTree, Walk

import envs
from agents.search import SearchSettings, grow, puct, stock
from agents.search.loop import ILLEGAL, mask
from agents.settings import SettingError

HEX, GO = envs.make("hex", size=3), envs.make("go", size=3, komi=0.5)
KINDS = pytest.mark.parametrize("kind", ["gumbel", "puct"])


def positions(env):
    games = RandomGames(env, 24)
    return games.state(np.arange(24), np.arange(24) % games.lengths)


@KINDS
def test_both_backends_give_the_same_visits_and_targets(kind):
    settings = {"kind": kind, "first_play": "loss", "softmax_temp": 1.25, "target_temp": 0.9}
    ours, theirs = (
        run_search(GO, positions(GO), backend=name, **settings).analysis for name in ("gibbszero", "mctx")
    )
    assert len(np.unique(ours.visits, axis=0)) > 15
    np.testing.assert_array_equal(ours.visits, theirs.visits)
    np.testing.assert_array_equal(ours.action, theirs.action)
    np.testing.assert_allclose(ours.policy, theirs.policy, atol=1e-4)
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-5)


def test_gumbels_move_and_target_are_those_that_mctx_returns():
    states, evaluate, keys = positions(HEX), made_up_evaluator(HEX), jax.random.split(jax.random.key(0), 24)
    logits, values = evaluate(keys, states)
    logits = mask(logits, jax.vmap(HEX.legal_action_mask)(states))
    root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
    theirs = jax.jit(lambda: stock.run(HEX, evaluate, SearchSettings(), keys[0], root, jnp.zeros(24)))()
    ours = run_search(HEX, states).analysis
    np.testing.assert_array_equal(ours.action, theirs.action)
    np.testing.assert_allclose(ours.policy, theirs.action_weights, atol=1e-4)


def test_the_stock_backend_refuses_sais_first_play():
    with pytest.raises(SettingError, match="cannot honour"):
        run_search(HEX, positions(HEX), kind="puct", backend="mctx")


@KINDS
def test_every_expanded_edge_is_legal_and_above_the_end(kind):
    tree = run_search(HEX, positions(HEX), kind=kind, noise_weight=0.25, random_moves=9).tree
    legal, over = (
        np.asarray(jax.vmap(jax.vmap(f))(tree.embeddings)) for f in (HEX.legal_action_mask, HEX.is_terminal)
    )
    expanded = tree.children_index >= 0
    assert (over & (tree.node_visits > 0)).any()
    assert legal[expanded].all() and not expanded[over].any()
    assert (tree.children_visits[:, 0].sum(-1) == 32).all()


@KINDS
def test_a_win_in_one_a_single_move_and_a_finished_game(kind):
    win = HEX.play("b1 a1 b2 a2")
    single = HEX.setup(["a1", "b1", "b3", "c3"], ["a2", "a3", "c1", "c2"])
    found = run_search(HEX, stack([win, single, HEX.step(win, 7)] * 8), kind=kind, spread=0.1).analysis
    assert HEX.format_move(found.action[0]) in ("a3", "b3") and found.values[0, found.action[0]] == 1
    assert found.action[1] == 4 and found.policy[1, 4] == 1
    assert not found.visits[2].any()
    assert np.isfinite(found.policy).all() and np.isfinite(found.value).all()


@pytest.mark.ci
@KINDS
def test_values_approach_minimax_when_a_player_may_move_twice(kind):
    env = RandomTree(seed=3)
    assert 0 < sum(env.movers[(node - 1) // 3] == env.movers[node] for node in range(1, 13)) < 12
    states = Walk(np.arange(13), np.full(13, -1))
    found = run_search(
        env,
        states,
        kind=kind,
        simulations=6000,
        spread=0.0,
        c_puct=0.3,
        value_scale=0.02,
        rescale_values=False,
    ).analysis
    for node, action in enumerate(found.action):
        assert env.minimax(3 * node + 1 + action) == env.minimax(node)
        assert found.values[node, action] == pytest.approx(
            (-1) ** env.movers[node] * env.minimax(node), abs=0.06
        )


@pytest.mark.parametrize(("c", "reduction"), [(0.8, 0.25), (2.0, 0.25), (0.8, 0.0), (0.3, 0.6)])
def test_puct_follows_sais_formula(c, reduction):
    env, prior = Bandit(), np.array([0.1, 0.5, 0.15, 0.25])
    visits, total, q = np.zeros(4), 0.0, (np.array(env.payoffs) + 1) / 2
    for done in range(32):
        unvisited = (total / (done + 1) + 1) / 2 - reduction * math.sqrt(prior[visits > 0].sum())
        best = np.argmax(np.where(visits > 0, q, unvisited) + c * prior * math.sqrt(done + 1) / (1 + visits))
        visits[best] += 1
        total += env.payoffs[best]
    settings = {"kind": "puct", "c_puct": c, "first_play_reduction": reduction}
    found = run_search(env, starts(env, 1), spread=0.0, logits=np.log(prior), **settings).analysis
    np.testing.assert_array_equal(found.visits[0], visits)


def test_a_noisy_root_has_no_first_play_reduction():
    env = Bandit()
    settings = {"kind": "puct", "spread": 0.0, "logits": np.zeros(4), "first_play_reduction": 9.0}
    assert (run_search(env, starts(env, 1), **settings).analysis.visits > 0).sum() == 1
    assert (run_search(env, starts(env, 1), noise_weight=1e-6, **settings).analysis.visits > 0).sum() == 4


@pytest.mark.parametrize(("alpha", "meant"), [(0.0, 0.03 * 361 / 25), (0.001, 0.001), (5.0, 5.0)])
def test_noise_covers_legal_moves_only(alpha, meant):
    logits = np.full((4000, 25), ILLEGAL, np.float32)
    logits[:, [3, 7]] = np.log([0.9, 0.1])
    keys = jax.random.split(jax.random.key(0), 4000)
    prior = np.exp(puct.add_noise(SearchSettings(noise_alpha=alpha), keys, logits, envs.Hex(5)))
    noise = (prior[:, [3, 7]] - 0.75 * np.array([0.9, 0.1])) / 0.25
    np.testing.assert_allclose(noise.sum(-1), 1, atol=1e-4)
    assert noise[:, 0].var() == pytest.approx(1 / (8 * meant + 4), rel=0.1)  # That of Beta(a, a).


@pytest.mark.ci
@pytest.mark.parametrize(("by", "top_share"), [("legal", 0.31), ("all", 0.97)])
def test_noise_is_spread_in_a_game_with_few_of_its_actions_legal(by, top_share):
    env, keys = Bandit((0.0,) * 4672), jax.random.split(jax.random.key(0), 100)
    logits = mask(jnp.zeros((100, 4672)), np.arange(4672) < 20)
    noise = np.exp(puct.add_noise(SearchSettings(noise_weight=1, noise_alpha_by=by), keys, logits, env))
    assert noise.max(-1).mean() == pytest.approx(top_share, abs=0.04)


@pytest.mark.ci
@pytest.mark.parametrize(
    ("spec", "alpha"),
    [("go:size=7", 0.03 * 361 / 49), ("pgx:go_9x9", 0.03 * 361 / 82), ("toys:Nim", 0.03 * 361 / 2)],
)
def test_boards_and_games_of_few_actions_keep_sais_alpha(spec, alpha):
    env = envs.from_spec(spec)
    assert puct.usual_alpha(SearchSettings(), env, np.arange(env.num_actions)[None] < 2) == alpha


def test_rescaling_turns_a_tiny_gap_into_a_sharp_target():
    env = Bandit((0.0001, 0.0))
    sharp, soft = (
        run_search(env, starts(env, 1), spread=0.0, rescale_values=on).analysis for on in (True, False)
    )
    assert sharp.policy[0, 0] > 0.99 and soft.policy[0, 0] == pytest.approx(0.5, abs=0.001)


def test_each_game_may_have_its_own_budget():
    evaluate, keys, states = made_up_evaluator(HEX), jax.random.split(jax.random.key(0), 3), starts(HEX, 3)
    seams = seams_of(HEX, evaluate)._replace(budget=lambda tree, done: done < jnp.array([0, 5, 12]))
    logits, values = evaluate(keys, states)
    tree = grow(HEX, seams, keys, mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states), 12)
    assert tree.children_visits[:, 0].sum(-1).tolist() == [0, 5, 12]


@pytest.mark.ci
@pytest.mark.parametrize(("considered", "simulations"), [(1, 5), (3, 7), (5, 50)])
def test_any_halving_spends_its_budget_as_mctx_does(considered, simulations):
    env = Bandit((0.3, -0.2, 0.1, 0.5, -0.6, 0.0, 0.2))
    settings = {"considered_moves": considered, "simulations": simulations}
    ours, theirs = (
        run_search(env, starts(env, 1), backend=b, **settings).analysis for b in ("gibbszero", "mctx")
    )
    np.testing.assert_array_equal(ours.visits, theirs.visits)
