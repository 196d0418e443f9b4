"""That the benchmarks judge rightly and that their baseline is sound. Nothing here is timed."""

import itertools
import json

import jax
import numpy as np
import pytest
from baseline import Baseline, PgxGo
from bench import cells
from measuring import Figure, Row
from playing import RandomGames
from race import Paired

import envs
from agents.games import replay_records
from agents.learning.network import NetworkSettings


def test_a_row_gives_medians_spread_and_a_verdict():
    row = Row(
        "Step", "steps/s", Figure([1, 4, 2], 1.0, 2**20).rate(12_000), "pgx", Figure([2000.0]), at_least=3
    )
    assert cells(Row.from_json(json.dumps(row)))[2:] == [
        "6,000 (3,000 to 12,000)",
        "pgx",
        "2,000",
        "3",
        "≥ 3: met",
        "1.0",
        "1",
    ]
    assert "missed" in cells(row._replace(at_least=3.01))[6]
    assert "missed" in cells(Row("Start", "s", Figure([1.1, float("inf"), 2]), at_most=1))[6]


@pytest.mark.slow
def test_the_baseline_labels_each_position_for_its_mover():
    """In Hex the last mover wins, and each game begins with the empty board."""
    recipe = Baseline(
        envs.Hex(3), NetworkSettings(blocks=1, channels=4), simulations=2, games=2, moves=20, devices=1
    )
    key = jax.random.key(0)
    samples = jax.tree.map(
        lambda x: x.reshape(20, 2, *x.shape[1:])[:, 0], recipe.self_play(recipe.fresh_params(key), key)
    )
    starts = np.flatnonzero(~samples.observation[..., :2].any((1, 2, 3)))
    assert len(starts) > 2 and samples.finished[: starts[-1]].all()
    for first, end in itertools.pairwise(starts):
        assert samples.value[first:end][::-1].tolist() == [(-1) ** back for back in range(end - first)]


@pytest.mark.slow
def test_pgxs_go_follows_ours_through_the_races_games():
    ours, theirs = envs.Go(7, 9.5), PgxGo()
    games = RandomGames(ours, 32)
    keys = jax.random.split(jax.random.key(0), 32)
    first, second = replay_records(Paired((ours, theirs)), keys, games.actions)[0].state
    np.testing.assert_array_equal(
        jax.vmap(ours.observe)(first)[..., :2], jax.vmap(theirs.observe)(second)[..., :2]
    )
    np.testing.assert_array_equal(jax.vmap(ours.rewards)(first), jax.vmap(theirs.rewards)(second))
