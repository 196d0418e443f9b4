"""Playouts, minimax, the exact solver and the hybrid search."""

import collections
import itertools
import json
import subprocess
import sys
import threading

import jax
import numpy as np
import pytest
from playing import RandomGames, same, stack
from reversi import ENV, margin, plain_heuristic, plain_minimax, positions, successors

import gibbszero as gz
from agents.othello import timing
from agents.othello import tree as trees
from agents.othello.hybrid import HybridSearch, Verdict
from agents.othello.playouts import final_margins, playouts
from agents.othello.settings import HybridSettings
from agents.solvers import Unsolved
from envs.othello import bits

pytestmark = pytest.mark.ci

SMALL = {"nodes": 2**17, "batch_size": 16}


def search(state, clock=lambda: 0.0, **settings):
    return HybridSearch(HybridSettings(**SMALL | settings), state, clock)


def run(searcher, iterations):
    collections.deque(searcher.rounds(iterations))
    return searcher.verdict()


def nodes_of(searcher):
    return jax.tree.map(lambda x: np.asarray(x)[: int(searcher.tree.size)], searcher.tree.nodes)


def test_nth_lists_a_sets_squares():
    for chosen in np.random.default_rng(0).random((8, 64)) < np.linspace(0, 1, 8)[:, None]:
        squares = bits.Squares(*np.packbits(chosen, bitorder="little").view("<u4"))
        expected = np.flatnonzero(chosen).tolist() + [64] * (65 - chosen.sum())
        assert bits.action_of(bits.nth(squares, np.arange(65))).tolist() == expected


def test_playouts_end_as_random_games_of_the_rules_do():
    def chances(state):
        if state.over:
            return {margin(state): 1.0}
        found, children = collections.Counter(), successors(state).values()
        for child in children:
            found.update({-end: chance / len(children) for end, chance in chances(child).items()})
        return found

    states = stack(positions(4, 8))
    for state, margins in zip(
        positions(4, 8), np.asarray(playouts(states.own, states.other, 1, 2048)), strict=True
    ):
        exact = chances(state)
        assert set(margins.tolist()) <= set(exact)
        assert all(abs((margins == end).mean() - chance) < 0.04 for end, chance in exact.items())

    starts = stack([ENV.play([])] * 8)
    ours, theirs = (
        np.asarray(playouts(starts.own, starts.other, 2, 2048)),
        RandomGames(ENV, 200).states.margin[:, -1],
    )
    assert abs(ours.mean() - theirs.mean()) < 4 and abs(ours.std() - theirs.std()) < 3
    assert len({row.tobytes() for row in ours}) == 8


def test_an_accelerators_playouts_of_fixed_length_end_as_a_cpus_do():
    starts = stack([ENV.play([])] * 500 + list(positions(4, 8)))
    given = starts.own, starts.other, np.arange(len(starts.over), dtype=np.uint32)
    fixed = jax.jit(lambda *given: final_margins(*given, fixed=True))
    np.testing.assert_array_equal(fixed(*given), jax.jit(final_margins)(*given))


@pytest.mark.parametrize("depth", [1, 3])
def test_minimax_agrees_with_a_plain_one(depth):
    states = [*positions(40, 1), *positions(12, 4), *positions(3, 12), *positions(2, 12)]
    found = jax.device_get(gz.load_agent(f"minimax:depth={depth}").analyze(stack(states)))
    for state, action, values in zip(states, found.action, found.values, strict=True):
        plain = {move: -plain_minimax(child, depth - 1) for move, child in successors(state).items()}
        assert values[list(plain)] == pytest.approx(np.clip(list(plain.values()), -1, 1), abs=1e-5)
        assert plain[action] == pytest.approx(max(plain.values()), abs=1e-5)
        assert np.isnan(values).sum() == 65 - len(plain)


def test_the_solver_gives_the_published_score_of_every_move(outside_data):
    rows = [json.loads(line) for line in (outside_data / "othello" / "ffo.jsonl").read_text().splitlines()]
    assert [row["id"] for row in rows] == list(range(1, 20))
    for row in rows:
        sides = ([p for p, disc in enumerate(row["board"]) if disc == side] for side in "XO")
        scores = gz.solver_for(ENV).solve(ENV.setup(*sides, to_play=int(row["to_move"] == "white"))).scores
        assert np.nanmax(scores) == row["best_score"]
        assert {move: scores[ENV.parse_move(move)] for move in row["move_scores"]} == row["move_scores"]


def test_the_solver_agrees_with_plain_minimax_and_knows_its_limit():
    for state in positions(4, 20):
        value = plain_minimax(state, 99)
        assert np.nanmax(gz.solver_for(ENV).solve(state).scores) == round(64 * (value - np.sign(value)))
    with pytest.raises(Unsolved, match="limit of 1,000 nodes"):
        gz.solver_for(ENV, 1000).solve(ENV.play([]))


@pytest.mark.parametrize("count", [8, pytest.param(200, marks=pytest.mark.slow)])
def test_the_tree_never_proves_a_wrong_margin_and_finishes_ten_empty_squares(count):
    searcher, endgames = search(ENV.play([]), nodes=2**17 if count < 10 else 2**21), positions(10, count)
    assert len(endgames) == count
    for state in [*endgames, *positions(14, count // 4)]:
        truth = gz.solver_for(ENV).solve(state).scores
        searcher.restart(state)
        for _ in searcher.rounds(200_000 if any(state is one for one in endgames) else 50 * count):
            verdict = searcher.verdict()
            assert (verdict.lower <= truth[verdict.actions]).all() and (
                truth[verdict.actions] <= verdict.upper
            ).all()
        if any(state is one for one in endgames):
            assert verdict.exact and verdict.lower.max() == truth[verdict.action] == np.nanmax(truth)


@pytest.mark.parametrize(("prior", "blend"), [(10.0, 1.0), (0.0, 1.0), (10.0, 0.0)])
def test_every_node_holds_the_published_formula(prior, blend):
    state = positions(40, 1)[0]
    searcher = search(state, prior_playouts=prior, minimax=blend)
    run(searcher, 200)
    nodes, work = nodes_of(searcher), searcher.work

    def check(index, state):
        """The subtree's (value, playouts, nodes)."""
        own, guess = nodes.trials[index] - prior, plain_heuristic(state)
        wins = nodes.total[index] - prior * guess
        assert abs(wins - round(wins)) < 1e-3 and abs(wins) <= own + 1e-3
        children = successors(state).values() if nodes.first[index] else ()
        below = np.array([check(nodes.first[index] + n, child) for n, child in enumerate(children)]).reshape(
            -1, 3
        )
        played, size, weights = (
            own + below[:, 1].sum(),
            1 + below[:, 2].sum(),
            below[:, 1] + prior * below[:, 2],
        )
        m = (
            0
            if not children
            else (-below[:, 0]).max()
            if blend
            else np.average(-below[:, 0], weights=weights)
        )
        value = (wins + prior * guess + (played - own + prior * (size - 1)) * m) / (played + prior * size)
        assert nodes.value[index] == pytest.approx(value, abs=1e-4)
        return value, played, size

    _, played, size = check(0, state)
    assert (played, size) == (work.host_playouts + work.batch_playouts, work.nodes + 1)
    assert work.batch_playouts == 4 * 8 * 16


def test_a_budget_of_iterations_is_reproducible():
    grown = [search(positions(40, 1)[0], seed=seed, in_flight=2) for seed in (1, 1, 2)]
    for searcher in grown:
        run(searcher, 300)
    assert same(nodes_of(grown[0]), nodes_of(grown[1])) and not same(nodes_of(grown[0]), nodes_of(grown[2]))
    assert (grown[0].work.iterations, grown[0].work.most_in_flight) == (300, 2)


def test_the_subtree_is_kept_and_survives_pruning():
    state = positions(40, 1)[0]
    searcher = search(state)
    verdict = run(searcher, 400)
    searcher.advance(after := ENV.play([verdict.action], start=state))
    kept = searcher.verdict()
    assert verdict.visits[verdict.best] > kept.visits.sum() > len(kept.actions) > 0

    twin, before = search(state), int(searcher.tree.size)
    run(twin, 400)
    twin.advance(after)
    searcher.tree = jax.jit(trees.prune)(searcher.tree)
    assert int(searcher.tree.size) < before / 2
    assert same(run(searcher, 200), run(twin, 200))

    forgetful = search(state, reuse=False)
    run(forgetful, 400)
    forgetful.advance(after)
    assert int(forgetful.tree.size) == 1


def test_a_full_tree_goes_on_learning():
    searcher = search(state := positions(40, 1)[0])
    searcher.tree = searcher.tree._replace(size=searcher.tree.size + SMALL["nodes"] - 100)
    early, late = run(searcher, 100), run(searcher, 100)
    assert int(searcher.tree.size) <= SMALL["nodes"] and late.visits.sum() > early.visits.sum() + 100
    searcher.advance(state := ENV.play([late.action], start=state))
    searcher.settings = HybridSettings(**SMALL, iterations=50)
    assert searcher.choose() in successors(state) and searcher.work.nodes > 50


def test_without_the_solver_nothing_is_proven():
    verdict = run(search(positions(4, 1)[0], solver=False), 300)
    assert (verdict.lower == -64).all() and (verdict.upper == 64).all()


def test_the_time_table_follows_from_its_weights():
    assert timing.shares_of(timing.WEIGHTS["importance"]) == pytest.approx(timing.PUBLISHED_SHARES)
    assert timing.shares_of(np.array([2.0, 1, 1])) == pytest.approx([0.5, 0.5])
    assert timing.allowance("importance", 30, 100.068, 0)[0] == pytest.approx(4.55)
    assert timing.allowance("even", 4, 0.05, 0.1) == (0, 0)


@pytest.mark.parametrize(("settled", "extensions", "times"), [(True, 10, 1), (False, 10, 2), (False, 0, 1)])
def test_an_unsettled_move_takes_up_to_twice_as_long(monkeypatch, settled, extensions, times):
    monkeypatch.setattr(Verdict, "settled", settled)
    ticks = itertools.count()
    searcher = search(positions(34, 1)[0], lambda: next(ticks) / 25, extensions=extensions, reserve=0.0)
    started = next(ticks)
    searcher.choose(100.068)
    assert (next(ticks) - started - 2) / 25 == pytest.approx(4.55 * times, abs=0.25)


def test_work_that_would_overrun_the_clock_is_not_begun():
    ticks = itertools.count()  # So a batch seems to take a second, and an iteration a sixteenth.
    searcher = search(positions(40, 1)[0], lambda: next(ticks))
    next(searcher.rounds(deadline=next(ticks) + 1.5))
    assert (searcher.work.iterations, searcher.work.most_in_flight) == (7, 0)
    assert searcher.choose(0) in successors(positions(40, 1)[0]) and searcher.work.iterations == 1


def test_a_player_starts_anywhere_repeats_its_games_and_survives_an_interrupt():
    player, state = gz.load_player("hybrid", iterations=100, **SMALL), positions(40, 1)[0]
    verdicts = []
    for _ in range(2):
        player.new_game(state)
        assert player.genmove() == player.verdict.action
        verdicts.append(player.verdict)
    assert same(*verdicts) and verdicts[0].actions.tolist() == list(successors(state))
    jax.tree.map(lambda x: x.delete(), player.search.tree)
    legal = successors(player.state)
    assert not len(player.search.verdict().actions) and player.genmove() in legal


def test_the_verdicts_choice():
    def verdict(values, visits, lower=(-64, -64), upper=(64, 64)):
        return Verdict(*map(np.array, ((0, 1), values, visits, lower, upper)))

    assert not verdict((0.1, 0.2), (9, 5)).settled and verdict((0.1, 0.2), (5, 9)).settled
    assert verdict((1, 1), (9, 5), lower=(2, 10)).action == 1
    assert verdict((-1, -1), (9, 5), lower=(-20, -4), upper=(-2, -4)).action == 1
    assert verdict((-1, -1), (9, 5), upper=(-2, 64)).action == 1
    assert verdict((0.5, 0), (9, 5), lower=(-64, 0)).action == 0


def test_a_forced_move_is_instant_and_a_search_can_be_stopped():
    forced = next(state for state in positions(2, 50) if len(successors(state)) == 1)
    searcher = search(forced)
    assert searcher.choose(1000) in successors(forced) and searcher.work.iterations == 0

    player = gz.load_player("hybrid", seconds=1e6, **SMALL)
    threading.Timer(0.3, player.stop).start()
    assert player.genmove() in successors(ENV.play([]))


ON_TWO_DEVICES = """
import collections, jax
jax.config.update("jax_num_cpu_devices", 2)
import gibbszero as gz
from agents.othello.hybrid import HybridSearch

used, launch = set(), HybridSearch._launch
HybridSearch._launch = lambda *given: (gains := launch(*given), used.update(gains.devices()))[0]
def visits(device, iterations):
    slow_batches = "hybrid:nodes=131072,batch_size=2048,batch_every=2,in_flight=3"
    search = gz.load_player(slow_batches, device=device).search
    collections.deque(zip(range(40), search.rounds(iterations)))
    assert search.tree.size.devices() == {jax.devices()[0]}
    return search.verdict().visits.tolist(), search.work

_, work = visits(None, None)
assert used == {jax.devices()[1]} and work.most_in_flight == 3 and work.iterations == 80, work
assert work.batch_playouts < 37 * 8 * 2048, "the host waited for every batch"
assert visits(jax.devices()[1], 20) == visits(jax.devices()[0], 20)
"""


@pytest.mark.slow
def test_batches_run_on_a_second_device_while_the_tree_grows():
    done = subprocess.run([sys.executable, "-c", ON_TWO_DEVICES], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
