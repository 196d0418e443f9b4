"""One run on several devices and several processes, and its programs on other platforms."""

import json
import re
import shutil
import sys

import jax
import numpy as np
import psutil
import pytest
import tiny
from playing import same
from watching import free_port, on_loopback, saving, wait_for

import gibbszero as gz
from agents.learning import generation
from gibbszero.assembly import build_learner
from gibbszero.config.files import to_toml
from gibbszero.evaluation.grading.examiner import Examiner

GLOBAL = ("--training.sampling", "global")
"""With which several devices learn as one does."""


def assert_close(ours, theirs, tolerance):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=tolerance), ours, theirs)


def devices_used(run):
    return [len(json.loads(line)["devices"]) for line in (run.path / "provenance.jsonl").open()]


@pytest.mark.slow
def test_four_devices_update_as_one_does_and_each_resumes_the_other(tmp_path):
    """The network has batch statistics, and a batch of 16 leaves each device only 4 positions."""
    config = tiny.CONFIG.replace(
        {
            "network.name": "toys:Normalised",
            "training": {"updates": 1, "optimiser": "adamw", "sampling": "global"},
            "generations": 2,
        }
    )
    (tmp_path / "config.toml").write_text(to_toml(config))
    one = gz.train(config, tmp_path / "one")
    shutil.copytree(one.path, tmp_path / "mixed")
    four = tiny.start(tmp_path / "config.toml", tmp_path / "mixed", "--generations", 3, "--devices", 4)
    status, _, errors = tiny.finish(four)
    assert status == 0, errors
    one, mixed = (gz.train(config.replace({"generations": 4}), tmp_path / name) for name in ("one", "mixed"))

    assert devices_used(mixed) == [1, 4, 1] and mixed.games(3) == one.games(3)
    states = [run.saved_states.load(3) for run in (one, mixed)]
    statistics = [name for name in states[0] if name.startswith("training.params.batch_stats")]
    assert len(statistics) == 2 and all(states[0][name].std() > 1e-3 for name in statistics)
    for name in (name for name in states[0] if not name.startswith("experience")):
        # Normalisation cancels a constant input. Its weight's gradient is rounding alone, which Adam
        # scales up to a whole step; the gradient itself is compared all the same, as Adam's moments.
        moment = states[0].get("training.optimiser.0.mu." + name.rpartition("params.")[2], np.float32(1))
        moved = np.broadcast_to(abs(moment) > 1e-7, states[0][name].shape)
        assert_close(states[0][name][moved], states[1][name][moved], 1e-5)
    assert mixed.metrics.loss[3] == pytest.approx(one.metrics.loss[3], abs=1e-5)
    assert mixed.saved_states.load(4)["training.updates"] == 4


@pytest.mark.ci
def test_two_devices_play_as_one_does_draw_their_own_batches_and_resume(trained, tmp_path):
    code = """
import sys, tiny, gibbszero as gz
for out, generations in zip(sys.argv[1:], (1, 3, 3)):
    gz.train(tiny.CONFIG.replace({"generations": generations}), out, platform="cpu", devices=2)
"""
    folders = [tmp_path / name for name in ("resumed", "resumed", "alone")]
    status, _, errors = tiny.finish(tiny.launch([sys.executable, "-c", code, *folders]))
    assert status == 0, errors
    resumed, alone = map(gz.load_run, folders[1:])
    assert devices_used(resumed) == [2, 2] and tiny.untimed(resumed) == tiny.untimed(alone)
    assert same(resumed.saved_states.load(3), alone.saved_states.load(3))
    assert alone.games(1) == trained.games(1)
    assert alone.metrics.loss[1] != pytest.approx(trained.metrics.loss[1], abs=1e-4)


@pytest.mark.slow
def test_two_devices_resign_in_the_lanes_that_one_does(tmp_path):
    """The one lane that plays out is on the first device."""
    resigning = {"resign": True, "resign_threshold": 0, "played_out_share": 0.01, "moves": 9}
    config = tiny.CONFIG.replace(
        {"generations": 1, "network.name": "toys:Normalised", "self_play": resigning | {"saved_games": 16}}
    )
    (tmp_path / "config.toml").write_text(to_toml(config))
    status, _, errors = tiny.finish(tiny.start(tmp_path / "config.toml", tmp_path / "two", "--devices", 2))
    assert status == 0, errors
    one, two = gz.train(config, tmp_path / "one"), gz.load_run(tmp_path / "two")
    assert one.games(1) == two.games(1) and len(one.games(1)) < 16
    assert one.metrics.game_length[1] == two.metrics.game_length[1]


@pytest.mark.ci
def test_each_device_draws_from_its_own_lanes_and_tells_no_other():
    """A slot's value numbers it. The third device has nothing to learn from."""
    code = """
import json, jax, numpy as np, tiny
from agents.learning import generation
from agents.learning import replay
from gibbszero.assembly import build_learner
from gibbszero.hardware.devices import find_devices
from gibbszero.assembly import state_shapes
devices, found = find_devices("cpu", 4), {}
for sampling in ("device", "global"):
    config = tiny.CONFIG.replace({"training": {"sampling": sampling, "batch_size": 64}})
    learner = build_learner(config, devices)
    _, window, labels = state_shapes(learner).experience
    window, labels = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), (window, labels))
    slots = np.arange(labels.value.size).reshape(labels.value.shape)
    labels = labels._replace(value=slots, usable=slots // slots[:4].size != 2, order=slots % slots.shape[1])
    arguments = jax.random.key(0), *jax.device_put((window, labels), generation.shardings(learner).experience)
    draw = jax.jit(lambda *given: learner.draw_batch(replay.sample, *given)).lower(*arguments).compile()
    batch = draw(*arguments)
    drawn = *np.divmod(np.asarray(batch.value), slots[:4].size), batch.policy_weight
    found[sampling] = [*(x.reshape(4, 16).tolist() for x in drawn), "replica_groups" in draw.as_text()]
print(json.dumps(found))
"""
    status, output, errors = tiny.finish(tiny.launch([sys.executable, "-c", code]))
    assert status == 0, errors
    owners, slots, weights, collectives = json.loads(output)["device"]
    assert [set(share) for share in owners] == [{0}, {1}, {2}, {3}] and not collectives
    assert [sum(share) for share in weights] == [16, 16, 0, 16] and slots[0] != slots[1] != slots[3]
    owners, _, weights, collectives = json.loads(output)["global"]
    assert set(owners[2]) == {0, 1, 3} and np.all(weights) and collectives


def start_pair(config, out, *flags, second=()):
    both = ["--coordinator", f"127.0.0.1:{free_port()}", "--processes", 2, "--devices", 2, *flags]
    return [tiny.start(config, out, *both, "--process-id", k, *second * k) for k in (0, 1)]


@on_loopback
@pytest.mark.slow
def test_two_processes_train_one_run_and_resume_it(trained, tmp_path):
    config, out = tiny.config_file(tmp_path), tmp_path / "run"
    for generations in (1, 2):
        pair = start_pair(config, out, *GLOBAL, "--generations", generations)
        for status, _, errors in map(tiny.finish, pair):
            assert status == 0, errors
    assert len(list((out / "checkpoints/state/2").glob("ocdbt.process_*"))) == 2
    run = gz.train(tiny.CONFIG.replace({"generations": 3, "training.sampling": "global"}), out)
    assert devices_used(run) == [4, 4, 1] and run.metrics.generation.tolist() == [0, 1, 2, 3]
    assert run.games(1) == trained.games(1) and run.metrics.games[1] == trained.metrics.games[1]
    assert_close(run.params(1), trained.params(1), 1e-3)


@on_loopback
@pytest.mark.slow
def test_processes_stop_together_and_lose_nothing(trained, tmp_path):
    config, out = tiny.config_file(tmp_path), tmp_path / "run"
    for status, _, errors in map(tiny.finish, start_pair(config, out, second=("--seed", 1))):
        assert status == 2 and "different settings" in errors and not out.exists()
    for status, _, errors in map(tiny.finish, start_pair(config, out, second=("--out", tmp_path / "other"))):
        assert status == 2 and "must be shared" in errors

    fork = (*GLOBAL, "--init-from", f"{trained.path}@3", "--generations")
    leader, follower = start_pair(config, out := tmp_path / "fork", *fork, 1000)
    wait_for(follower, saving(out, "state", 2))
    follower.kill()
    assert tiny.finish(follower)[0] == -9 and tiny.finish(leader)[0] != 0
    last = gz.load_run(out).generations[-1] + 1
    assert [tiny.finish(process)[0] for process in start_pair(config, out, *fork, last)] == [0, 0]
    assert gz.load_run(out).metrics.generation.tolist() == list(range(last + 1))
    assert_close(gz.load_run(out).params(1), trained.params(4), 1e-3)


@on_loopback
@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
@pytest.mark.parametrize("full", [0, 1], ids=["leader", "follower"])
def test_one_processs_full_disk_stops_both_and_loses_nothing(tmp_path, full):
    config, out = tiny.config_file(tmp_path), tmp_path / "run"
    pair = start_pair(config, out, "--generations", 1000)
    wait_for(pair[full], saving(out, "state", 2))
    psutil.Process(pair[full].pid).rlimit(psutil.RLIMIT_FSIZE, (256, 256))
    results = list(map(tiny.finish, pair))
    assert all(status for status, _, _ in results) and "File too large" in results[full][2]
    last = gz.load_run(out).generations[-1] + 1
    assert [tiny.finish(process)[0] for process in start_pair(config, out, "--generations", last)] == [0, 0]
    assert gz.load_run(out).metrics.generation.tolist() == list(range(last + 1))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--processes", 2], "need --coordinator"),
        (["--coordinator", "127.0.0.1"], "HOST:PORT"),
        (["--coordinator", "127.0.0.1:1"], "needs --processes"),
        (["--coordinator", "127.0.0.1:1", "--processes", 2, "--process-id", 2], "from 0 to 1"),
    ],
)
def test_bad_flags_for_several_hosts_are_refused(command, tmp_path, flags, cause):
    status, _, errors = command("train", "hex5", "--out", tmp_path, *flags)
    assert status == 2 and cause in errors


def faults(step, *arguments):
    """Host callbacks and 64-bit types, in the traced program. JAX's own random bits lower to some uint64."""
    return set(re.findall(r"\b[fiu]64(?=\[)|\w+_callback|debug_print", str(step.trace(*arguments).jaxpr)))


def test_the_search_for_faults_finds_them():
    with jax.enable_x64():
        assert faults(jax.jit(lambda x: x + 1), np.zeros(2)) == {"f64"}
    assert faults(jax.jit(lambda x: jax.pure_callback(abs, x, x)), np.float32(1)) == {"pure_callback"}


@pytest.mark.ci
@pytest.mark.parametrize(
    "name",
    [
        "hex5",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("go7-sai", "go9", "othello", "renju15", "cards")
        ),
    ],
)
def test_self_play_and_updates_lower_for_accelerators(name):
    config, key = gz.preset(name), jax.random.key(0)
    learner = build_learner(config).replace(held_out=Examiner(config).held_out())
    state = jax.eval_shape(learner.initialise, key)
    steps = {generation.self_play: (state.params, state.experience, key), generation.update: (state, key, 0)}
    for step, arguments in steps.items():
        exported = jax.export.export(step, platforms=("cuda", "tpu"))(learner, *arguments)
        assert exported.platforms == ("cuda", "tpu") and "f64>" not in exported.mlir_module()
        assert not faults(step, learner, *arguments)


def test_games_step_alike_when_jit_splits_them_over_devices():
    """A CPU's kernel would have to gather from another device, which XLA cannot compile."""
    code = """
import jax, numpy as np, envs
from jax.sharding import Mesh, NamedSharding, PartitionSpec
jax.config.update("jax_num_cpu_devices", 2)
split = NamedSharding(Mesh(jax.devices("cpu"), ("games",)), PartitionSpec("games"))
for env in envs.Hex(3), envs.Go(3):
    step = jax.jit(jax.vmap(lambda action: env.observe(env.step(env.init(jax.random.key(0)), action))))
    seen = np.asarray(step(jax.device_put(np.arange(8), split)))
    assert (seen[..., 1].sum((1, 2)) == 1).all()
"""
    status, _, errors = tiny.finish(tiny.launch([sys.executable, "-c", code]))
    assert status == 0, errors
