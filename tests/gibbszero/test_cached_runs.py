"""Runs and matches with the evaluation cache, against the same without it."""

import sys

import jax
import numpy as np
import pytest
import tiny
from playing import same
from watching import saving, wait_for

import agents
import envs
import gibbszero as gz
from agents.cache import matches
from agents.learning import generation
from gibbszero.assembly import build_learner, state_shapes
from gibbszero.config.files import to_toml
from gibbszero.evaluation.arena.match import cache_for_series
from gibbszero.evaluation.inert import inert_notes
from gibbszero.hardware import memory
from gibbszero.sweeps import folder
from gibbszero.sweeps.renaming import in_earlier_folders

pytestmark = pytest.mark.ci

ON = tiny.CONFIG.replace({"self_play.cache": "on"})
KEY = jax.random.key(0)


class Taught(agents.AlphaZero):
    """Searches with other weights first, whose answers must not be taken for its own."""

    def move(self, params, games, keys):
        super().move(jax.tree.map(lambda x: -x, params), games, keys)
        return super().move(params, games, keys)


class Sharp(agents.NetworkAgent):
    def evaluate(self, keys, states):
        logits, values = super().evaluate(keys, states)
        return -50 * logits, values


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    return gz.train(ON, tmp_path_factory.mktemp("cached") / "run")


def assert_close(ours, theirs):
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(np.float32(a), np.float32(b), atol=1e-3), ours, theirs
    )


def test_a_run_plays_and_learns_as_without_it_and_saves_no_more(cached, trained):
    """Later generations would differ if a cache outlived its weights."""
    assert all(cached.games(number) == trained.games(number) != [] for number in range(1, 5))
    assert_close(cached.saved_states.load(4), trained.saved_states.load(4))
    assert cached.metrics.evaluations.tolist() == trained.metrics.evaluations.tolist()
    assert cached.metrics.flops.tolist() == trained.metrics.flops.tolist()
    hits = (cached.metrics.cache_hit_share * cached.metrics.evaluations.diff()).sum()
    agent = gz.load_agent(cached.path)
    each = 2 * agents.multiply_adds(agent.env, agent.network, agent.params)
    assert cached.metrics.flops_saved[4] == pytest.approx(hits * each) and hits > 0
    assert cached.metrics.cache_hit_share[1:].between(0.1, 0.9).all()
    assert (trained.metrics.cache_hit_share[1:] == 0).all()


def test_a_stopped_run_resumes_bit_for_bit(cached, tmp_path):
    gz.train(ON.replace({"generations": 2}), tmp_path)
    resumed = gz.train(ON, tmp_path)
    assert same(resumed.saved_states.load(4), cached.saved_states.load(4))
    assert tiny.untimed(resumed) == tiny.untimed(cached)


@pytest.mark.slow
def test_a_killed_run_resumes_bit_for_bit(tmp_path):
    config = ON.replace({"generations": 12})
    (file := tmp_path / "config.toml").write_text(to_toml(config))
    process = tiny.start(file, tmp_path / "killed")
    wait_for(process, saving(tmp_path / "killed", "params", 2))
    process.kill()
    assert tiny.finish(process)[0] and gz.load_run(tmp_path / "killed").generations[-1] < 12
    killed, alone = (gz.train(config, tmp_path / name) for name in ("killed", "alone"))
    assert same(killed.saved_states.load(12), alone.saved_states.load(12))
    assert tiny.untimed(killed) == tiny.untimed(alone)


def test_the_setting_may_change_when_a_run_resumes(cached, copy):
    resumed = gz.train(ON.replace({"generations": 5}), copy.path)
    assert (resumed.metrics.cache_hit_share[1:] > 0).tolist() == [False] * 4 + [True]
    assert resumed.config.self_play.cache == "on"


def played(config, function=generation.self_play):
    learner = build_learner(config)
    params, _, experience = generation.initialise(learner, KEY)
    return function(learner, params, experience, KEY)


def population(learner, params, experience, key):
    """Two members with other weights, whose searches end at other times."""
    weights = jax.tree.map(lambda x: np.stack([x, -3 * x]), params)
    return jax.jit(jax.vmap(lambda own: generation.unsharded_self_play(learner, own, experience, key)))(
        weights
    )


OWN_PARTS = {"game": "toys:Nim", "network.name": "toys:Normalised", "search.kind": "parts:Favouring"}
EXTENDED = {"kind": "puct", "simulations": 8, "extensions": 2, "extension_stones": 0, "extension_lead": 0.3}
CASES = {
    "a user's game, network and policy": (OWN_PARTS, generation.self_play),
    "other weights": ({"game": "toys:Nim", "learner": f"{__name__}:Taught"}, generation.self_play),
    "resigning and reuse": (
        {"self_play.resign": True, "search.kind": "puct", "search.reuse": True},
        generation.self_play,
    ),
    "a population": ({}, population),
    "a population with extensions": ({"search": EXTENDED}, population),
}


@pytest.mark.parametrize(
    "case", [name if "user" in name else pytest.param(name, marks=pytest.mark.slow) for name in CASES]
)
def test_self_play_is_the_same_on_and_off(case):
    changes, function = CASES[case]
    (on, tally), (off, _) = (
        played(tiny.CONFIG.replace(changes | {"self_play.cache": cache}), function) for cache in ("on", "off")
    )
    assert_close((on.window, on.games.record), (off.window, off.games.record))
    assert 0 < tally.cache_hits.sum() < tally.evaluations.sum()


@pytest.mark.slow
@pytest.mark.parametrize("portable", ["0", "1"])
def test_two_devices_have_a_cache_each(cached, tmp_path, portable):
    (file := tmp_path / "config.toml").write_text(to_toml(ON.replace({"generations": 1})))
    command = [sys.executable, tiny.TRAIN, file, "--out", tmp_path / "run", "--devices", "2"]
    status, _, errors = tiny.finish(
        tiny.launch(command, tiny.environment() | {"GIBBSZERO_PORTABLE": portable})
    )
    assert status == 0, errors
    run = gz.load_run(tmp_path / "run")
    assert run.games(1) == cached.games(1)
    assert 0 < run.metrics.cache_hit_share[1] < cached.metrics.cache_hit_share[1]


def rows(config):
    learner = build_learner(config)
    return learner.cache_rows(jax.eval_shape(learner.fresh_params, KEY))


def test_auto_goes_by_the_networks_work_and_the_platform(monkeypatch):
    assert rows(gz.preset("go7")) and not rows(tiny.CONFIG) and not rows(gz.preset("hex5-value"))
    assert not rows(gz.preset("hex5")) and rows(gz.preset("hex5", {"search.simulations": 128}))
    assert not rows(gz.preset("go7", {"learner": f"{__name__}:Taught"}))
    monkeypatch.setattr(envs.compiler.platforms, "PORTABLE", True)
    assert (
        rows(gz.preset("go7-sai")) and not rows(gz.preset("go7")) and not rows(gz.preset("hex5-accelerator"))
    )


def test_the_table_counts_in_the_memory_that_a_run_needs():
    def parts(config):
        learner = build_learner(config)
        return memory.parts(config, learner, state_shapes(learner))

    config = ON.replace({"search.simulations": 64})
    learner = build_learner(config)
    like = state_shapes(learner)
    store = jax.eval_shape(
        lambda: agents.cache.table.empty(learner.cache_rows(like.params), 9 + learner.env.has_swap)
    )
    more = sum(parts(config).values()) - sum(parts(config.replace({"self_play.cache": "off"})).values())
    assert more == pytest.approx(memory.size_of(store), abs=8)


def test_a_learner_that_does_not_search_says_that_it_has_no_use_for_it():
    assert (
        "self_play.cache has no effect" in inert_notes(gz.preset("hex5-value", {"self_play.cache": "on"}))[0]
    )


@pytest.mark.parametrize("own", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_match_has_the_same_games_on_and_off(trained, monkeypatch, own):
    sides = [gz.load_agent(f"{trained.path}@{number}:simulations=8") for number in (1, 4)]
    if own:
        sides = [
            Sharp(env=one.env, network=one.network, params=one.params, search=one.search) for one in sides
        ]
    stores, store_for = [], matches.store_for
    monkeypatch.setattr(matches, "store_for", lambda *shape: stores.append(store_for(*shape)) or stores[-1])
    on, off = (gz.match(*sides, 16, temperature=0.5, cache=cache) for cache in ("on", "off"))
    assert on.records == off.records
    assert len(stores) == 2 and all(store.hits[...].sum() > 16 * 9 for store in stores)


def test_a_series_of_matches_repays_a_cache_that_one_match_does_not():
    searching, alone = gz.load_agent("go7:simulations=16"), gz.load_agent("go7:simulations=0")
    assert not matches.cache_pays(searching, 32, 64) and matches.cache_pays(searching, 400, 800)
    assert cache_for_series([searching, searching], 64) == "on" != cache_for_series([alone, alone], 64)


@pytest.mark.parametrize(
    ("setting", "before", "after"), [("self_play.cache", "off", "on"), ("training.updates_per_call", 1, 2)]
)
def test_a_grids_new_value_does_not_take_the_runs_of_an_old_one(tmp_path, setting, before, after):
    def study(value):
        settings = to_toml(tiny.CONFIG).replace("seed = 0\n", "")
        (tmp_path / "study.toml").write_text(f"seeds = [0]\n{settings}[grid]\n{setting} = [{value!r}]\n")
        return gz.load_study(tmp_path / "study.toml")

    out, old = tmp_path / "out", study(before)
    gz.train(old.cells[0].config.replace({"generations": 0}), out / old.cells[0].name)
    folder.record(out, old)
    assert list(in_earlier_folders(out, study(after)).arms) == list(study(after).arms) != list(old.arms)
