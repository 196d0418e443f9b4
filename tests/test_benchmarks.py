"""That the benchmarks judge rightly and that their baseline is sound. Nothing here is timed."""

import itertools
import json
import os
import subprocess
import sys

import bench
import jax
import numpy as np
import pytest
import race
from baseline import Baseline, PgxGo
from bench import cells
from measuring import Figure, Row
from playing import RandomGames

import envs
import gibbszero as gz
from agents.games import replay_records
from agents.learning.network import NetworkSettings


def test_a_row_gives_medians_spread_and_a_ratio():
    row = Row("Step", "steps/s", Figure([1, 4, 2], 1.0, 2**20).rate(12_000), "pgx", Figure([2000.0]))
    assert cells(Row.from_json(json.dumps(row)))[2:] == [
        "6,000 (3,000 to 12,000)",
        "pgx",
        "2,000",
        "3",
        "1.0",
        "1",
    ]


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
    first, second = replay_records(race.Paired((ours, theirs)), keys, games.actions)[0].state
    np.testing.assert_array_equal(
        jax.vmap(ours.observe)(first)[..., :2], jax.vmap(theirs.observe)(second)[..., :2]
    )
    np.testing.assert_array_equal(jax.vmap(ours.rewards)(first), jax.vmap(theirs.rewards)(second))


def test_a_race_charges_only_us_for_starting_and_rounds_against_us():
    saved_at = [45, 52, 59, 80]
    assert race.generations_in_time("ours", saved_at) == 51  # Saved at 395 s.
    assert race.generations_in_time("baseline", saved_at) == 172  # 1,204 s of work.


@pytest.mark.parametrize("name", race.RACES)
def test_both_sides_of_a_race_had_as_many_tries_and_share_a_tower_and_openings(name):
    sweeps = [f"{name}-{side}" for side in race.SECONDS]
    assert [len(gz.load_study(race.SWEEPS / f"{sweep}.toml").cells) for sweep in sweeps] == [8, 8]
    ours, theirs = (race.stretched(race.best_arm(sweep), 80).flat() for sweep in sweeps)
    for setting in "network.blocks", "network.channels", "self_play.random_opening", "training.window":
        assert ours[setting] == theirs[setting]
    assert (theirs["search.backend"], theirs["training.symmetries"]) == ("mctx", True)
    for side in ours, theirs:
        assert (
            side["training.warmup_updates"] + side["training.decay_updates"] == 80 * side["training.updates"]
        )


@pytest.mark.slow
def test_a_races_match_gives_each_side_its_own_network(tmp_path):
    """A trained network beats a fresh one of another shape, in either order."""
    gz.export("hex5", tmp_path / "trained")
    fresh = gz.preset("hex5", {"generations": 0, "network.channels": 4, "network.extra_planes": True})
    gz.train(fresh, tmp_path / "fresh")
    runs = [tmp_path / "trained", tmp_path / "fresh"]
    assert race.result(runs)["wins"] > 60 > 40 > race.result(runs[::-1])["wins"]


@pytest.mark.slow
def test_the_race_finds_the_baselines_game_as_a_script_does():
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    code = "import race; print(type(race.best_arm('go7-baseline').game).__name__)"
    folder = race.SWEEPS.parent
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=variables).split() == [
        b"PgxGo"
    ]


def test_another_commit_does_not_resume_the_runs_of_a_race(tmp_path, monkeypatch):
    (tmp_path / "race").mkdir()
    for commit, kept in ("first", True), ("first", True), ("second", False):
        monkeypatch.setattr(bench, "machine", commit.title)
        bench.claim(tmp_path, resume=False)
        assert (tmp_path / "race").exists() == kept
