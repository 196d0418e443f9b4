"""The fields of a user's classes as settings, schedules, and a run as a pure function."""

import logging
import shutil
import sys
import tomllib

import jax
import numpy as np
import parts
import pytest
import tiny
from playing import same

import agents
import envs
import gibbszero as gz
from gibbszero.cli import main
from gibbszero.config.files import from_tables, to_toml
from gibbszero.players.loading import trained_agent

pytestmark = pytest.mark.ci

FLAGS = """--learner parts:Scaled --learner.alpha 0.75 --learner.ROUNDS=5 --learner.note 1.50
--learner.how mean --network.name parts:Net --network.hidden 11,6 --search.kind parts:Favouring
--search.favourite 4 --schedules.search.softmax-temp 1:2,3:1 --schedules.learner.warm 0:0,4:6
--schedules.search.favourite 3:4,4:8"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    words = ["train", str(tiny.config_file(folder)), "--out", str(folder / "run"), *FLAGS.split()]
    assert main([*words, "--generations", "2"]) == main(words) == 0
    return gz.load_run(folder / "run")


def test_fields_are_flags_that_reach_the_class_and_are_saved_with_their_defaults(own):
    flat = own.config.flat()
    expected = {"alpha": 0.75, "rounds": 5, "loud": False, "note": "1.50", "how": "Mean", "warm": 3}
    assert {name: flat[name] for name in flat if name.startswith("learner.")} == {
        f"learner.{name}": value for name, value in expected.items()
    }
    assert (flat["network.hidden"], flat["network.droprate"]) == ((11, 6), 0.25)
    assert own.params()["params"]["Dense_1"]["kernel"].shape == (11, 6)
    assert own.metrics[["alpha", "rounds"]].iloc[-1].tolist() == [0.75, 5]


def test_schedules_reach_the_programs_and_the_metrics(own):
    trained = own.metrics.iloc[1:]
    assert trained.temp.tolist() == trained["scheduled.search.softmax_temp"].tolist() == [2, 1.5, 1, 1]
    assert trained.warm.tolist() == trained["scheduled.learner.warm"].tolist() == [2, 3, 4, 6]


def test_a_loaded_agent_searches_with_the_policy_that_it_was_trained_with(own, tmp_path):
    def first_move(name):
        agent = gz.load_agent(name)
        return int(agent.analyze(agent.env.play([])).action)

    gz.export(f"{own.path}@2", tmp_path / "model")
    names = own.path, f"{own.path}@2", tmp_path / "model", f"{own.path}:favourite=1"
    assert [first_move(name) for name in names] == [8, 4, 4, 1]
    assert gz.load_agent("hex5", kind="parts:Favouring", favourite=2).search.own.values == (("favourite", 2),)


@pytest.mark.slow
def test_a_pure_function_steps_the_same_run(own):
    learner, key = gz.make_learner(own.config), jax.random.key(own.config.seed)
    state = agents.start_run(learner, key)
    for generation in (1, 2, 3):
        before, (state, tally, losses) = state, agents.step_run(learner, state, key, generation)
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-4), state.params, own.params(3))
    assert losses["loss"] == pytest.approx(own.metrics.loss[3], rel=1e-4)

    def step(alpha):
        return agents.step_run(learner.replace(alpha=alpha), before, key, jax.numpy.int32(3))

    states, tallies, _ = jax.jit(jax.vmap(step))(np.array([0.75, 0], np.float32))
    assert same(jax.tree.map(lambda x: x[1], tallies), tally)
    gaps = jax.tree.map(lambda both, one: abs(both - one).reshape(2, -1).max(1), states.params, state.params)
    np.testing.assert_array_equal(np.max(jax.tree.leaves(gaps), 0) < 1e-4, [True, False])


def test_dropout_draws_a_new_mask_for_each_update(own):
    learner = gz.make_learner(own.config)
    views = np.ones((4, *learner.env.observation_shape), bool)

    def logits(seed, training=True):
        keys = None if seed is None else jax.random.split(jax.random.key(seed), 4)
        return agents.forward(learner.env, learner.network, own.params(), views, training, keys).logits

    assert same(logits(0), logits(0)) and not same(logits(0), logits(1))
    assert same(logits(0, False), logits(None, False))
    with pytest.raises(agents.SettingError, match=r"keys=batch\.keys"):
        logits(None)


def test_only_fractions_and_marked_numbers_share_a_compilation(own):
    def structure(changes):
        return jax.tree.structure(gz.make_learner(own.config.replace(changes)))

    traced = {"learner.alpha": 2, "search.favourite": 1, "learner.warm": 1}
    assert structure({f"schedules.{name}": [] for name in traced} | traced) == structure(
        {f"schedules.{name}": [] for name in traced}
    )
    assert all(structure({name: 3}) != structure({}) for name in ("learner.rounds", "network.hidden"))


def test_a_changed_field_conflicts_and_a_new_one_does_not(own, tmp_path):
    run = shutil.copytree(own.path, tmp_path / "run")
    with pytest.raises(gz.UsageError, match=r"learner\.alpha is 0\.75 there and 0\.5 here"):
        gz.train(own.config.replace({"learner.alpha": 0.5}), run)
    (run / "config.toml").write_text((run / "config.toml").read_text().replace("loud = false\n", ""))
    assert gz.train(own.config, run).config.flat()["learner.loud"] is False


def test_a_run_is_read_without_importing_its_classes(own, monkeypatch):
    monkeypatch.setitem(sys.modules, "parts", None)
    config = gz.load_run(own.path).config
    assert to_toml(config) == (own.path / "config.toml").read_text()
    with pytest.raises(gz.UsageError, match="parts"):
        config.checked().completed()


def test_another_class_or_a_plain_value_replaces_what_came_before(own):
    flat = (
        own.config.replace({"network.name": "resnet", "search": {"softmax_temp": 3, "kind": "puct"}})
        .checked()
        .flat()
    )
    assert not {"network.hidden", "schedules.search.softmax_temp"} & flat.keys() and "learner.alpha" in flat


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--learner nowhere:Mine", "No module named 'nowhere'"),
        ("--search.kind broken:Mine", "importing broken raised ZeroDivisionError"),
        ("--training.optimiser parts:Scaled", "not a subclass"),
        ("--training.optimiser agents:Optimiser", "lacks transformation"),
        ("--learner parts:Unsavable", "table cannot be saved"),
        ("--network.name parts:Activated --network.activation tanh", "activation cannot be saved"),
        ("--network.name parts:Annealed --schedules.network.rate 0:1", "cannot follow a schedule"),
        ("--learner parts:Bolder --learner.order 7", "must be 1 or 2"),
        ("--search.kind parts:Favouring --search.simulatons 7", "did you mean search.simulations"),
        ("--learner parts:Headless --game hex:size=3", "no head 'score'"),
        ("--network.name parts:Wide", "channels has the name of one of ours"),
        ("--learner parts:Shadowing", "loss has the name of one of ours"),
        ("--learner parts:Searching", "search has the name of one of ours"),
        ("--search.kind parts:Eager", "simulations has the name of one of ours"),
        ("--learner parts:Needy", "needs the setting learner.depth"),
        ("--learner.alpha 1", "alphazero has none"),
        ("--learner parts:Scaled --learner.alfa 1", "has alpha, rounds"),
        ("--learner parts:Scaled --learner.alpha nan", "learner.alpha must be a number"),
        ("--learner parts:Scaled --learner.rounds 1.5", "learner.rounds must be a whole number"),
        ("--learner parts:Scaled --learner.warm 11", "from 0 to 10"),
        ("--learner parts:Scaled --learner.how max", "Sum or Mean"),
        ("--network.name parts:Net --network.hidden 3,x", "each of network.hidden"),
        ("--network.name parts:Net --schedules.network.droprate 0:1", "cannot follow a schedule"),
        ("--schedules.search.simulations 0:4", "cannot follow a schedule"),
        ("--schedules.seconds 0:4", "cannot follow a schedule"),
        ("--schedules.search.softmax_tmp 0:4", "did you mean search.softmax_temp"),
        ("--schedules.search.softmax_temp 0:1,5:0", "from 0.01 to 100"),
        ("--schedules.search.softmax_temp 5:1,5:2", "must rise"),
        ("--schedules.search.softmax_temp 1.5", "pairs of a generation and a value"),
    ],
)
def test_a_faulty_class_or_value_is_refused_by_name(flags, cause, command, tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("1 / 0")
    monkeypatch.syspath_prepend(tmp_path)
    status, _, errors = command("train", "hex5", "--out", tmp_path / "run", *flags.split())
    assert status == 2 and cause in errors and not (tmp_path / "run").exists()


def test_a_networks_function_is_only_warned_of(caplog):
    logging.getLogger("gibbszero").propagate = True
    gz.make_learner(tiny.CONFIG.replace({"network.name": "parts:Activated"}))
    assert "activation cannot be saved" in caplog.text


def test_inherited_and_unusual_defaults_are_kept_and_a_taken_name_has_a_dotted_one():
    config = tiny.CONFIG.replace({"learner": {"name": "parts:Bolder", "drift": -0.5}})
    learner = gz.make_learner(config)
    assert (learner.alpha, learner.drift, learner.ends, learner.cap) == (0.9, -0.5, (1, 2), float("inf"))
    assert -0.5 in jax.tree.leaves(learner.replace(held_out=None))
    assert from_tables(tomllib.loads(to_toml(config.completed()))).completed() == config.completed()
    with pytest.raises(ValueError, match=r"learner\.temperature must be a number"):
        trained_agent(config, {}, **{"learner.temperature": "hot"})


def test_a_run_that_began_with_such_a_field_goes_on(own, tmp_path):
    run = shutil.copytree(own.path, tmp_path / "run")
    (run / "config.toml").write_text((run / "config.toml").read_text().replace("parts:Net", "parts:Wide"))
    assert gz.train(gz.load_run(run).config, run).generations[-1] == 4
    assert isinstance(gz.load_agent(run).network, parts.Wide)


def test_a_learner_that_declares_the_search_free_settings_gets_them():
    config = tiny.CONFIG.replace({"search_free.temperature": 9, "learner": "parts:Borrowing"})
    assert gz.make_learner(config).search_free.temperature == 9


@pytest.mark.parametrize(
    "name",
    [
        "parts:Nth:n=2",
        "rollout:simulations=9,temperature=0.5",
        "perfect:node_limit=9999",
        "RUN:simulations=3",
    ],
)
def test_any_agent_can_be_exported(name, own, command, tmp_path):
    name, game = name.replace("RUN", str(own.path)), envs.spec_of(tiny.CONFIG.game)
    assert command("export", name, "--game", game, "--out", tmp_path / "a")[0] == 0
    original = gz.load_agent(name, game)
    gz.export(gz.load_agent(tmp_path / "a"), tmp_path / "b")
    loaded = gz.load_agent(tmp_path / "b")
    assert jax.tree.structure(loaded) == jax.tree.structure(original) and same(loaded, original)


def test_a_users_agent_plays_by_name_and_keeps_its_options_when_exported(command, tmp_path):
    gz.export(parts.Nth(env=envs.Hex(3), n=1), tmp_path / "model")
    agent = gz.load_agent(f"{tmp_path}/model:n=2")
    assert agent.analyze(agent.env.play("a1")).action == 3
    assert command("match", tmp_path / "model", "parts:Nth", "--games", 2)[0] == 0
    assert "parts:Nth has n" in command("match", "parts:Nth:m=1", "random", "--game", "hex")[2]


def test_an_agents_file_can_call_nothing_else(tmp_path):
    gz.export(parts.Nth(env=envs.Hex(3)), tmp_path / "model")
    file = tmp_path / "model/agent.json"
    file.write_text(file.read_text().replace("parts:Nth", "pathlib:Path"))
    with pytest.raises(gz.UsageError, match="nothing that an agent is made of"):
        gz.load_agent(tmp_path / "model")


def test_a_game_brings_its_solver_openings_and_record_format(command, tmp_path):
    env = parts.KnownNim()
    assert gz.solver_for(env).solve(env.play([])).values.tolist() == [1, -1]
    assert gz.match("perfect", "random", env=env, games=20).score > 0.5
    gz.write_record(gz.GameRecord(env, (0, 1, 0)), tmp_path / "game.nim")
    assert (tmp_path / "game.nim").read_text() == "|\n||\n|\n"
    assert gz.read_record(tmp_path / "game.nim", env).moves == (0, 1, 0)
    assert command("suite", "--game", "parts:KnownNim:most=200", "--out", tmp_path, "--positions", 4)[0] == 0

    record = gz.GameRecord(parts.Squares(4), (5, 2))
    gz.write_record(record, tmp_path / "game.sgf")
    assert gz.read_record(tmp_path / "game.sgf", parts.Squares(9)) == record
