import json
import shutil
import threading

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
import tiny
from playing import same
from searching import starts
from toys import Pile

import envs
import gibbszero as gz
from gibbszero.config.files import to_toml
from gibbszero.sweeps.cells import measure_arms
from gibbszero.training.programs import Programs


def test_the_folder_holds_what_it_should(trained):
    assert trained.config == tiny.CONFIG
    assert trained.generations == [0, 1, 2, 3, 4] and trained.saved_states.generations() == [3, 4]
    assert json.loads((trained.path / "provenance.jsonl").read_text())["versions"]["jax"] == jax.__version__
    assert not same(trained.params(0), trained.params(1))


def test_metrics_add_up(trained):
    metrics = trained.metrics
    assert metrics.generation.tolist() == [0, 1, 2, 3, 4]
    assert metrics.iloc[-1][["positions", "evaluations", "updates"]].tolist() == [4 * 96, 4 * 96 * 5, 16]
    assert metrics.games.is_monotonic_increasing and metrics.seconds.is_monotonic_increasing
    assert metrics.opening_entropy[0] == pytest.approx(np.log(9), abs=0.01)
    assert metrics.game_length[1:].between(5, 9).all() and metrics.black_win_rate[2:].between(0.1, 1).all()
    np.testing.assert_allclose(metrics.loss[1:], (metrics.policy_loss + metrics.value_loss)[1:], rtol=1e-5)


def test_saved_games_replay_to_their_results(trained):
    games, env = trained.games(3), trained.config.game
    assert len(games) == 3
    assert [env.rewards(env.play(game["moves"]))[0] for game in games] == [game["result"] for game in games]


def test_stopping_and_resuming_changes_nothing(trained, tmp_path):
    seen = []
    for rule in (
        {"generations": 1},
        {"seconds": 0},
        {"generations": 4},
        {"generations": 4},
        {"generations": 2},
    ):
        run = gz.train(tiny.CONFIG.replace(rule), tmp_path, on_generation=seen.append)
    assert [row["generation"] for row in seen] == [1, 2, 3, 4]
    assert same(run.params(), trained.params()) and tiny.untimed(run) == tiny.untimed(trained)
    assert run.config == trained.config


def test_each_generation_is_reported_on_the_callers_thread_while_it_is_the_newest(trained, tmp_path):
    run, seen, rows = gz.Run(tmp_path), [], []

    def note(row):
        rows.append(row)
        newest = run.generations[-1], run.saved_states.generations()[-1], len(run.metrics) - 1
        seen.append((threading.current_thread(), row["generation"], *newest))
        if row["generation"] == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        gz.train(tiny.CONFIG, tmp_path, note)
    assert not any(thread.name.startswith("generation") for thread in threading.enumerate())
    assert run.generations == [0, 1, 2] and run.saved_states.generations() == [1, 2]
    gz.train(tiny.CONFIG, tmp_path, note)
    assert seen == [(threading.current_thread(), n, n, n, n) for n in (1, 2, 3, 4)]
    assert rows == [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()[1:]]
    assert same(run.params(), trained.params()) and tiny.untimed(run) == tiny.untimed(trained)


@pytest.mark.parametrize(
    ("changes", "keep_states", "states"),
    [
        ({}, (), [3, 4]),
        ({"checkpoints.keep_every": 2}, (), [0, 2, 3, 4]),
        ({"generations": 2}, (), [0, 2]),
        ({"generations": 2}, (1,), [1, 2]),
        ({"seconds": 0}, (), [0, 1]),
    ],
)
def test_the_full_state_is_saved_when_it_is_due_and_at_the_end(
    trained, tmp_path, changes, keep_states, states
):
    config = tiny.CONFIG.replace({"checkpoints.state_every": 3} | changes)
    run = gz.train(config, tmp_path, keep_states=keep_states)
    assert run.saved_states.generations() == states and run.generations == list(range(states[-1] + 1))
    assert all(same(run.params(n), trained.params(n)) for n in run.generations)


def test_another_seed_gives_another_run_and_every_nth_state_is_kept(trained, tmp_path):
    run = gz.train(tiny.CONFIG.replace({"seed": 1, "generations": 5, "checkpoints.keep_every": 3}), tmp_path)
    assert not same(run.params(0), trained.params(0))
    assert run.saved_states.generations() == [0, 3, 4, 5]


@pytest.mark.parametrize(("generation", "parts", "updates"), [(3, "available", 16), (1, "neither", 4)])
def test_a_fork_takes_the_full_state_unless_told_not_to(trained, tmp_path, generation, parts, updates):
    changes = {"init_from": f"{trained.path}@{generation}", "search.softmax_temp": 2, "generations": 1}
    fork = gz.train(tiny.CONFIG.replace(changes | {"init_with": parts}), tmp_path)
    assert same(fork.params(0), trained.params(generation))
    assert fork.saved_states.load(1)["training.updates"] == updates


@pytest.mark.parametrize(
    ("generation", "changes", "advice"),
    [
        (1, {}, "fork generation 3, or set init_with to neither"),
        (4, {"self_play.games": 8}, "init_with to optimiser"),
    ],
)
def test_a_fork_that_would_be_no_true_continuation_is_refused(trained, tmp_path, generation, changes, advice):
    with pytest.raises(gz.UsageError, match=advice):
        gz.train(
            tiny.CONFIG.replace(changes | {"init_from": f"{trained.path}@{generation}"}), tmp_path / "fork"
        )
    assert not (tmp_path / "fork").exists()


def test_a_study_with_such_a_fork_is_refused_before_its_source_trains(tmp_path):
    arms = '[arms.a]\n[arms.b]\ninit_from = "a"\nself_play.games = 8\n'
    (file := tmp_path / "study.toml").write_text(to_toml(tiny.CONFIG).replace("seed = 0\n", "") + arms)
    with pytest.raises(gz.UsageError, match=r"arm b: the replay of a .* init_with to optimiser"):
        measure_arms(tmp_path, gz.load_study(file), jax.devices()[0], 1)


@pytest.mark.ci
def test_a_run_in_which_no_game_has_ended_says_that_it_has_learnt_nothing(tmp_path, caplog):
    config = tiny.CONFIG.replace({"self_play": {"moves": 3, "random_opening": 0}, "search.simulations": 1})
    for generations in (1, 3):
        gz.train(config.replace({"generations": generations}), tmp_path)
    assert caplog.text.count("has learnt nothing") == 1 and "in its 3 moves" in caplog.text


def test_a_run_whose_games_outlast_their_limit_fails_at_once(tmp_path, monkeypatch):
    def advance(*arguments, advance=Programs.advance):
        state, [made] = advance(*arguments)
        return state, [made._replace(tally=made.tally._replace(games=0), losses={"loss": 0})]

    monkeypatch.setattr(Programs, "advance", advance)
    with pytest.raises(gz.TrainingError, match=r"no game has ended in its 12 moves.*max_steps, which is 9"):
        gz.train(tiny.CONFIG, tmp_path)
    assert gz.load_run(tmp_path).generations == [0, 1]


def test_an_unchanged_fork_goes_on_as_its_source_did_and_records_what_it_took(copy, tmp_path):
    fork = gz.train(tiny.CONFIG.replace({"init_from": f"{copy.path}@3", "generations": 1}), tmp_path / "fork")
    assert same(fork.params(1), copy.params(4)) and fork.config.init_with == "both"
    copy.saved_states.remove(3)
    with pytest.raises(gz.UsageError, match="was not kept"):
        gz.train(fork.config, tmp_path / "again")


def test_a_path_that_looks_like_a_pattern(trained, tmp_path):
    for generations in (3, 4):
        run = gz.train(tiny.CONFIG.replace({"generations": generations}), tmp_path / "a[1]\\*" / "run")
    assert same(run.params(), trained.params())


def test_a_timed_runs_config_reproduces_it(tmp_path):
    run = gz.train(tiny.CONFIG.replace({"seconds": 0}), tmp_path)
    assert run.config == tiny.CONFIG.replace({"generations": 1})


@pytest.mark.slow
def test_the_stock_backend_trains_and_losses_are_null_until_a_game_ends(tmp_path):
    changes = {"search.backend": "mctx", "self_play": {"moves": 3, "random_opening": 0}}
    losses = gz.train(tiny.CONFIG.replace(changes), tmp_path).metrics.loss
    assert np.isnan(losses[1]) and losses[4] > 0


def test_a_fork_pins_its_source_and_resumes_without_it(copy, tmp_path):
    config = tiny.CONFIG.replace({"init_from": copy.path, "generations": 1})
    assert gz.train(config, tmp_path / "fork").config.init_from == f"{copy.path}@4"
    shutil.rmtree(copy.path)
    config = config.replace({"init_from": f"{copy.path}/../copy@4", "generations": 2})
    assert gz.train(config, tmp_path / "fork").generations == [0, 1, 2]


def test_a_nan_stops_the_run_unsaved(command, tmp_path):
    flags = ["--training.learning-rate", 1e6, "--training.weight-decay", 10, "--generations", 9]
    status, _, errors = command("train", tiny.config_file(tmp_path), "--out", tmp_path / "run", *flags)
    run = gz.load_run(tmp_path / "run")
    assert status == 1 and "NaN" in errors and run.generations[-1] < 9
    assert f"Generation {run.generations[-1]} is intact" in errors
    assert run.saved_states.generations()[-1] == run.generations[-1] == len(run.metrics) - 1
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(run.params()))


@pytest.mark.ci
def test_a_users_game_network_and_learner_learn_and_resume(tmp_path):
    changes = {"game": "toys:Nim", "network.name": "toys:Normalised", "learner": "toys:Counting"}
    config = tiny.CONFIG.replace(
        changes | {"training": {"updates": 60, "learning_rate": 0.02}, "network.channels": 32}
    )
    gz.train(config.replace({"generations": 2}), tmp_path)
    run = gz.train(config, tmp_path)
    assert (run.metrics.usable_share[1:] == 1).all()
    assert not same(run.params(0)["batch_stats"], run.params()["batch_stats"])
    piles = Pile(np.array([1, 2, 4, 5]), np.zeros(4, np.int32), jax.random.split(jax.random.key(0), 4))
    assert gz.load_agent(tmp_path, simulations=0).act(jax.random.key(0), piles).tolist() == [0, 1, 0, 1]


def test_a_generation_saved_as_npz_is_exported_to_orbax(trained, command, tmp_path):
    run = gz.train(tiny.CONFIG.replace({"checkpoints.format": "npz"}), tmp_path / "run")
    for number in (1, 3):
        out = tmp_path / str(number)
        assert command("export", f"{run.path}@{number}", "--out", out, "--format", "orbax")[0] == 0
        restored = ocp.StandardCheckpointer().restore(out / f"checkpoints/params/{number}")
        assert same(restored, trained.params(number)) and same(gz.load_agent(out).params, restored)
        assert gz.Run(out).saved_states.generations() == ([3] if number == 3 else [])
    fork = gz.train(tiny.CONFIG.replace({"init_from": out, "generations": 1}), tmp_path / "fork")
    assert same(fork.params(1), trained.params(4))
    gz.export("hex5", tmp_path / "model", format="orbax")
    assert same(gz.load_agent(tmp_path / "model").params, gz.load_agent("hex5").params)
    gz.export(gz.load_agent(out), tmp_path / "agent")
    for name in ("random", f"{out}:simulations=0", tmp_path / "agent"):
        with pytest.raises(gz.UsageError, match="only a run's generation or a model"):
            gz.export(name, tmp_path / "refused", format="orbax")


def test_no_devices_is_refused(command, tmp_path):
    status, _, errors = command("train", "hex5", "--out", tmp_path, "--devices", 0)
    assert status == 2 and "devices must be" in errors


def test_a_loaded_agent_plays_to_win(trained):
    agent, states = gz.load_agent(trained.path), starts(trained.config.game, 16)
    assert agent.env == trained.config.game and agent.search.softmax_temp == 1
    assert len({int(action) for seed in (0, 1) for action in agent.act(jax.random.key(seed), states)}) == 1
    assert (agent.analyze(states).visits.sum(-1) == 4).all()
    asked = gz.load_agent(trained.path, random_moves=1)
    assert len(set(asked.act(jax.random.key(0), states).tolist())) > 1


def test_the_network_alone_of_an_earlier_generation(trained):
    agent = gz.load_agent(f"{trained.path}@2:simulations=0")
    found = agent.analyze(agent.env.init(jax.random.key(0)))
    assert same(agent.params, trained.params(2)) and not found.visits.any()
    assert found.prior[found.action] == pytest.approx(trained.metrics.opening_top_share[2])
    with pytest.raises(ValueError, match="not states of"):
        agent.analyze(starts(envs.make("go", size=3), 2))


@pytest.mark.parametrize(
    ("suffix", "options", "cause"),
    [
        ("@9", {}, "no generation 9"),
        ("-missing", {}, "does not exist"),
        (":simulations=-1", {}, "simulations must be"),
        ("", {"heat": 2}, "unknown setting heat"),
        ("", {"env": envs.Hex(4)}, "cannot play"),
    ],
)
def test_a_bad_agent_is_refused(trained, suffix, options, cause):
    with pytest.raises(gz.UsageError, match=cause):
        gz.load_agent(f"{trained.path}{suffix}", **options)
