"""Several runs as one program, against the same runs alone."""

import shutil
import sys

import jax
import numpy as np
import pytest
import tiny
from playing import same
from watching import saving, wait_for

import gibbszero as gz
from gibbszero.config.files import to_toml
from gibbszero.files import read_rows, write_rows
from gibbszero.runs.claiming import claim
from gibbszero.sweeps.grouping import populations

pytestmark = pytest.mark.ci

MEMBERS = {
    "same": {},
    "other": {"seed": 1, "search.softmax_temp": 2, "schedules.training.learning_rate": [[0, 0.01], [4, 0]]},
    "short": {"seed": 2, "generations": 2},
    "nan": {"training": {"learning_rate": 1e6, "weight_decay": 10}, "generations": 9},
}


def members(folder, names=MEMBERS):
    return {folder / name: tiny.CONFIG.replace(MEMBERS[name]) for name in names}


def assert_begins_as_alone(member, alone):
    assert same(member.params(0), alone.params(0)) and member.games(1) == alone.games(1) != []
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-4), member.params(1), alone.params(1))
    ours, theirs = (run.metrics.iloc[1].drop("opening_move") for run in (member, alone))
    names = [name for name in theirs.index if "second" not in name]
    np.testing.assert_allclose(ours[names].astype(float), theirs[names].astype(float), atol=0.02)


def write_study(folder, seeds, more=""):
    settings = to_toml(tiny.CONFIG).replace("seed = 0\n", "")
    (folder / "study.toml").write_text(
        f"seeds = {seeds}\n{settings}[grid]\nsearch.softmax_temp = [1.25, 2]\n{more}"
    )
    return folder / "study.toml"


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    folder, told = tmp_path_factory.mktemp("population"), []
    failures = gz.train_population(members(folder), lambda name, row: told.append((name, row["generation"])))
    return folder, failures, told


def test_each_member_begins_as_it_would_alone(together, trained, tmp_path):
    assert_begins_as_alone(gz.load_run(together[0] / "same"), trained)
    alone = gz.train(tiny.CONFIG.replace(MEMBERS["other"] | {"generations": 1}), tmp_path / "run")
    assert_begins_as_alone(gz.load_run(together[0] / "other"), alone)


def test_each_stops_by_itself_and_a_nan_stops_no_other(together):
    folder, failures, told = together
    assert list(failures) == [str(folder / "nan")] and "NaN" in str(failures[str(folder / "nan")])
    for name, last in {"same": 4, "other": 4, "short": 2}.items():
        run = gz.load_run(folder / name)
        assert run.generations == [*range(last + 1)] and run.saved_states.generations() == [last - 1, last]
        assert [number for who, number in told if who == str(run.path)] == run.generations[1:]
    assert sum(path.is_file() for path in (folder / "same").rglob("*")) <= 5 + 2 + 4 + 4


def test_a_population_that_is_stopped_and_resumed_without_some_members_ends_bit_for_bit(together, tmp_path):
    def stop(name, row):
        if name.endswith("same") and row["generation"] == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gz.train_population(members(tmp_path), stop)
    assert [gz.load_run(tmp_path / name).generations[-1] for name in ("same", "other")] == [3, 3]
    assert gz.train_population(members(tmp_path, ["other", "same"])) == {}
    for name in ("same", "other"):
        resumed, straight = (gz.load_run(folder / name) for folder in (tmp_path, together[0]))
        assert same(resumed.saved_states.load(4), straight.saved_states.load(4))
        assert tiny.untimed(resumed) == tiny.untimed(straight) and resumed.games(3) == straight.games(3)


def test_members_may_be_new_forked_or_begun_alone_and_go_on_alone(copy, tmp_path, monkeypatch):
    configs = {
        copy.path: tiny.CONFIG.replace({"generations": 5}),
        tmp_path / "fork": tiny.CONFIG.replace({"init_from": f"{copy.path}@4", "generations": 1}),
        tmp_path / "new": tiny.CONFIG.replace({"generations": 1}),
        tmp_path / "held": tiny.CONFIG,
        tmp_path / "taken": tiny.CONFIG,
    }
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "notes.txt").touch()
    with claim(tmp_path / "held"):
        failures = gz.train_population(configs)
    assert sorted(failures) == [str(tmp_path / name) for name in ("held", "taken")]
    assert same(gz.load_run(tmp_path / "fork").params(1), copy.params(5))
    assert gz.train(tiny.CONFIG, tmp_path / "new").generations == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"search.simulations": 5}, "differ in search.simulations"), ({"seconds": 5}, "seconds")],
)
def test_configs_that_cannot_share_a_program_are_refused(changes, cause, tmp_path):
    with pytest.raises(gz.UsageError, match=cause):
        gz.train_population({tmp_path / "a": tiny.CONFIG, tmp_path / "b": tiny.CONFIG.replace(changes)})
    assert not list(tmp_path.iterdir())


def test_members_leave_a_shape_that_is_too_wide_for_this_device(trained, tmp_path):
    configs = {shutil.copytree(trained.path, tmp_path / name): tiny.CONFIG for name in "ab"}
    for width, expected in ((8, [(5, 8), (6, 8)]), (10**9, [(0, 2), (1, 2)])):
        for slot, folder in enumerate(configs, 5):
            write_rows(folder / "provenance.jsonl", [{"population": {"slot": slot, "slots": width}}])
        assert gz.train_population(configs) == {}
        places = [read_rows(folder / "provenance.jsonl")[-1]["population"] for folder in configs]
        assert [(place["slot"], place["slots"]) for place in places] == expected


def test_the_first_device_never_holds_every_members_first_state(tmp_path, monkeypatch):
    def place(self, states):
        raise InterruptedError(sum(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(states)))

    monkeypatch.setattr("gibbszero.training.programs.Programs.place", place)
    configs = {tmp_path / name: tiny.CONFIG.replace({"generations": 0}) for name in "ab"}
    with pytest.raises(InterruptedError, match=r"^0$"):
        gz.train_population(configs)


def test_a_population_of_one_is_a_lone_run(trained, tmp_path):
    assert gz.train_population({tmp_path: tiny.CONFIG}) == {}
    assert same(gz.load_run(tmp_path).saved_states.load(4), trained.saved_states.load(4))


def test_a_member_is_not_graded_on_anothers_suite(tmp_path):
    config = tiny.CONFIG.replace({"grading.suite": str(suite := tmp_path / "suite.jsonl"), "generations": 0})
    header, scores = {"format_version": 1, "game": "hex:size=3"}, {"1": "b2 a3", "-1": "b1 c1 a2 c2 b3"}
    write_rows(suite, [header, {"moves": "a1 c3", "scores": scores}])
    assert gz.train_population({tmp_path / "old": config}) == {}
    write_rows(suite, [header, {"moves": "c3 a1", "scores": scores}])
    failures = gz.train_population({tmp_path / name: config for name in ("old", "new")})
    assert list(failures) == [str(tmp_path / "new")] and "grading.suite" in str(*failures.values())


def test_a_study_is_grouped_by_kind_and_a_fork_comes_after_its_source(tmp_path):
    arms = '[arms.a]\n[arms.wide]\nnetwork.channels = 4\n[arms.fork]\ninit_from = "a"\n'
    arms += "[arms.timed]\nseconds = 1\n"
    study = gz.load_study(write_study(tmp_path, [0, 1, 2], arms))

    def shapes(*given):
        return [
            ({cell.arm.split(",")[0] for cell in group}, len(group)) for group in populations(study, *given)
        ]

    timed = [({"timed"}, 1)] * 6
    assert shapes(8) == [({"a"}, 6), ({"wide"}, 6), ({"fork"}, 6), *timed]
    assert sorted(size for _, size in shapes(4)) == [1] * 6 + [2] * 3 + [4] * 3
    assert sorted(size for _, size in shapes(None, dict.fromkeys(study.arms, 5))) == [1] * 6 + [3] * 6
    assert max(size for _, size in shapes(None, dict.fromkeys(study.arms, 99), 12)) == 2
    assert len(shapes(None)) == len(study.cells)


@pytest.mark.slow
def test_users_components_and_the_search_free_learner_train_together(tmp_path):
    own = {"learner": "parts:Scaled", "network.name": "toys:Normalised", "game": "toys:Nim"}
    # A bias before a batch norm has no gradient but rounding error, which Adam would scale up to whole steps.
    own["training.optimiser"] = "experiments.ideas.sgd:ClippedSgd"
    free = {"learner": "search_free", "network.name": "ratings"}
    for name, kind, varied in (("own", own, "learner.alpha"), ("free", free, "search_free.temperature")):
        configs = {
            tmp_path / f"{name}{x}": tiny.CONFIG.replace(kind | {varied: x, "generations": 1})
            for x in (0.5, 2)
        }
        assert gz.train_population(configs) == {}
        for path, config in configs.items():
            assert_begins_as_alone(gz.load_run(path), gz.train(config, path.with_name(f"{path.name}-alone")))


@pytest.mark.slow
@pytest.mark.parametrize("devices", [1, 4])
def test_a_killed_population_ends_as_if_left_alone(devices, trained, tmp_path):
    def start(out):
        flags = ["--population", 6, "--cell", 0, "--platform", "cpu", "--devices", devices]
        return tiny.launch(
            [sys.executable, "-m", "gibbszero", "sweep", study, "--out", out, *map(str, flags)]
        )

    study = write_study(tmp_path, [0, 1, 2])
    process = start(tmp_path / "killed")
    wait_for(process, saving(tmp_path / "killed/softmax_temp=2/seed-1", "state", 2))
    process.kill()
    assert tiny.finish(process)[0] == -9
    for name in ("killed", "straight"):
        status, _, errors = tiny.finish(start(tmp_path / name))
        assert status == 0, errors
    killed, straight = (gz.sweep_runs(tmp_path / name) for name in ("killed", "straight"))
    assert len(killed) == 6 and all(same(killed[key].params(4), straight[key].params(4)) for key in killed)
    assert_begins_as_alone(killed["softmax_temp=1.25", 0], trained)


@pytest.mark.slow
def test_a_sweep_of_populations_forks_and_tells_of_each_generation(trained, tmp_path):
    study, told = (
        write_study(tmp_path, [0, 1], '[arms.a]\n[arms.b]\ninit_from = "a@3"\ngenerations = 1\n'),
        {},
    )

    def note(cell, row):
        told.setdefault(cell, []).append(row["generation"])

    outcome = gz.sweep(study, tmp_path / "out", population=4, workers_per_device=1, on_generation=note)
    assert len(outcome.trained) == 8 and told == {
        name: [1, 2, 3, 4] if name[0] == "a" else [1] for name in outcome.trained
    }
    runs = gz.sweep_runs(tmp_path / "out")
    assert same(runs["b,softmax_temp=2", 1].params(1), runs["a,softmax_temp=2", 1].params(4))
    assert_begins_as_alone(runs["a,softmax_temp=1.25", 0], trained)
