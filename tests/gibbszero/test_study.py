import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import toys

import agents
import envs
import gibbszero as gz
from gibbszero.config.files import read_toml
from gibbszero.config.settings import flatten
from gibbszero.sweeps.caveats import refuse_idle_arms
from gibbszero.sweeps.folder import record
from gibbszero.sweeps.local import count_chips, memory_share, places
from gibbszero.sweeps.ranges import load_tuning

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
STUDIES = [path for path in sorted(EXPERIMENTS.glob("*/*.toml")) if not path.with_name("play.py").exists()]
TUNINGS = [path for path in STUDIES if "tune" in read_toml(path)]
SWEEPS = [path for path in STUDIES if path not in TUNINGS]


@pytest.fixture
def study(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return gz.load_study(tmp_path / "study.toml")

    return read


def test_arms_cross_the_grid_and_cells_go_seed_by_seed(study):
    cells = study("""
        preset = "hex5"
        seeds = [7, 3]
        search.c_puct = 2
        [arms.plain]
        [arms.go]
        preset = "go5"
        seconds = 9
        [grid]
        search.softmax_temp = [1, 1.25]
    """).cells
    arms = [f"{arm},softmax_temp={value}" for arm in ("plain", "go") for value in (1, 1.25)]
    assert [cell.name for cell in cells] == [f"{arm}/seed-{seed}" for seed in (7, 3) for arm in arms]
    assert cells[0].config == gz.preset("hex5", {"seed": 7, "search.c_puct": 2})
    changes = {"seed": 3, "seconds": 9, "search": {"c_puct": 2, "softmax_temp": 1.25}}
    assert cells[-1].config == gz.preset("go5", changes)


def test_a_dict_is_the_study_of_its_file_and_is_left_as_it_was(study):
    grid = {
        "search": {"softmax_temp": np.arange(0.1, 0.35, 0.1), "c_puct": np.float32([1.1])},
        "network.channels": (np.int64(8),),
        "training.symmetries": np.array([False]),
    }
    given = {"preset": "hex5", "seeds": range(2), "measures": ("loss",), "grid": grid}
    assert gz.load_study(given) == study("""
        preset = "hex5"
        seeds = [0, 1]
        measures = ["loss"]
        [grid]
        search.softmax_temp = [0.1, 0.2, 0.3]
        search.c_puct = [1.1]
        network.channels = [8]
        training.symmetries = [false]
    """)
    assert list(given) == ["preset", "seeds", "measures", "grid"]
    tune = {"preset": "hex5", "tune": {"minimise": "loss"}, "ranges": {"search.simulations": range(4, 6)}}
    assert load_tuning(tune).ranges == {"search.simulations": [4, 5]}


def test_a_class_stands_for_its_name():
    given = {"learner": toys.Counting, "search.kind": agents.search.Puct, "game": toys.Nim}
    named = {"learner": "toys:Counting", "search.kind": "puct", "game": "toys:Nim"}
    assert gz.preset("hex5", given) == gz.preset("hex5", named)
    grid = {"learner": [agents.AlphaZero, toys.Counting], "game": [envs.Hex(size=4)]}
    arms = gz.load_study({"preset": "hex5", "grid": grid}).arms
    assert {arm: (cell.config.learner, cell.config.game) for arm, cell in arms.items()} == {
        "learner=AlphaZero,game=Hex,size=4": ("alphazero", envs.Hex(size=4)),
        "learner=Counting,game=Hex,size=4": ("toys:Counting", envs.Hex(size=4)),
    }


def test_a_class_that_no_name_finds_is_refused():
    class Inner(envs.Hex):
        pass

    twins = {arm: {"learner": type("Twin", (), {})} for arm in "ab"}
    for changes, cause in [
        ({"learner": Inner}, "Inner .* not inside a function"),
        ({"game": Inner}, "Inner .* not inside a function"),
        ({"game": Inner(size=3)}, "Inner .* not inside a function"),
        ({"network.name": envs.Hex(size=3)}, "not an instance"),
        ({"game": "__main__:Gone"}, "class Gone, which was defined in a notebook"),
        ({"arms": twins}, "two classes are called Twin"),
        ({"seeds": range(10**9)}, "1,000,000,000 values"),
    ]:
        with pytest.raises(gz.UsageError, match=cause):
            gz.load_study({"preset": "hex5", **changes})
    with pytest.raises(gz.UsageError, match="a dict or the path"):
        gz.load_study(tiny.CONFIG)


def test_a_budget_names_its_arm_without_all_its_zeros_and_no_arm_has_a_tables_name():
    grid = {"flops": [1e14, 2.5e14]}
    assert list(gz.load_study({"preset": "hex5", "grid": grid}).arms) == ["flops=1e+14", "flops=2.5e+14"]
    with pytest.raises(gz.UsageError, match="an arm cannot be called"):
        gz.load_study({"preset": "hex5", "arms": {"frontier.csv": {}}})


def test_a_file_as_people_save_it(study):
    clean = 'preset = "hex5"\nseeds = [1]\nmeasures = ["loss"]\n[arms.a]\nsearch.softmax_temp = 2\n'
    messy = (
        'Preset = "HEX5"\r\n\r\nSEEDS = [1]\r\nMeasures = ["Loss"]\r\n[Arms.a]\r\nSearch.Softmax-Temp = 2\r\n'
    )
    assert study(messy, "utf-8-sig") == study(messy, "utf-16") == study(clean)


def test_a_fork_names_an_arm_or_a_folder(study):
    arms = study("""
        preset = "hex5"
        seeds = [4]
        arms.inside.init_from = "first@3"
        arms.outside.init_from = "runs/seed-{seed}@3"
        arms.first = {}
    """).arms
    assert (arms["inside"].source, arms["first"].forked_at) == ("first", (3,))
    assert (arms["outside"].source, arms["outside"].config.init_from) == (None, "runs/seed-4@3")


def test_a_fork_in_a_grid_starts_from_its_own_point_at_the_sources_end(study):
    arms = study('preset = "hex5"\narms = {a = {}, b.init_from = "a"}\ngrid.search.c_puct = [1, 2]').arms
    assert arms["b,c_puct=2"].config.init_from == "a,c_puct=2@80"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seeds = 3", "seeds must be a list"),
        ("seeds = [1, 1]", "same seed twice"),
        ("seeds = [-1]", "seed must be"),
        ("[search]\nseeds = [1]", "put seeds above"),
        ("[arms.a]\nseeds = [1]", "put seeds above"),
        ("[arm.a]", "did you mean arms"),
        ("[[arms]]", "each arm must be a table"),
        ("[arms.a]\n[arms.A]", "two arms are called A"),
        ('[arms."../up"]', "cannot be called"),
        ('[arms."=1+1"]', "cannot be called"),
        ("[arms.logs]", "cannot be called"),
        ("[arms.t1.25]\nsearch.softmax_temp = 1.25", "in quotes"),
        ("[arms.t1.25]", "in quotes"),
        ("[arms.a]\n[arms.b]\nsearch.softmax_tmp = 1", "arm b: unknown setting search.softmax_tmp"),
        ("[arms.a]\nseed = 1", "cannot set the seed"),
        ("[grid]\nsearch.softmax_temp = [1, 0]", "arm softmax_temp=0: search.softmax_temp must be"),
        ("[grid]\nsearch.softmax_temp = 1", "must be a list"),
        ("[grid]\nsearch.c_puct = [1]\n[arms.a]\nsearch.c_puct = 2", "both by the arm a and by the grid"),
        (f"seeds = {list(range(101))}\n[grid]\ngenerations = {list(range(100))}", "10,100 cells"),
        ('arms.a.init_from = "b"\narms.b.init_from = "a"', "forks itself"),
        ('[arms.a]\n[arms.b]\ninit_from = "a@81"', "stops at 80"),
        ("last = 0", "last must be"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_study_is_refused(study, text, cause):
    with pytest.raises(gz.UsageError, match=cause):
        study('preset = "hex5"\n' + text)


@pytest.mark.parametrize("path", SWEEPS, ids=lambda path: path.stem)
def test_our_studies_load_and_lean_on_no_preset(path, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXPERIMENTS / "ideas")
    refuse_idle_arms(study := gz.load_study(path), tmp_path)
    assert len(study.cells) > 1
    has_findings = path.parent.name != "ideas"
    assert not (has_findings and [name for name in flatten(read_toml(path)) if name.endswith("preset")])


def test_workers_split_the_visible_cards_and_their_memory(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,2")
    assert [place.variables for place in places("gpu", 2, None, 9)] == [
        {"CUDA_VISIBLE_DEVICES": card} for card in "52"
    ]
    shared = [place.variables for place in places("gpu", 2, 3, 9)]
    assert [one["CUDA_VISIBLE_DEVICES"] for one in shared] == list("525252")
    assert {float(one["XLA_CLIENT_MEM_FRACTION"]) for one in shared} == {0.3}
    assert [place.variables["TPU_VISIBLE_CHIPS"] for place in places("tpu", 4, None, 9)] == list("0123")
    with pytest.raises(gz.UsageError, match="one process"):
        places("tpu", 4, 2, 9)


@pytest.mark.parametrize("name", ["XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"])
def test_workers_split_the_users_share_of_memory_under_one_name(monkeypatch, name):
    """JAX refuses to start if both have a value."""
    monkeypatch.setenv(name, "0.5")
    inherited = {name: "0.5"} | memory_share(2)
    assert {name: float(text) for name, text in inherited.items() if text} == {
        "XLA_CLIENT_MEM_FRACTION": 0.25
    }
    monkeypatch.setenv(name, "half")
    with pytest.raises(gz.UsageError, match=name):
        memory_share(2)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_tpu_has_a_worker_for_each_chip_however_many_devices_that_is(cores):
    chips = [[x, y, 0] for x in (0, 1) for y in (0, 1)]
    devices = [SimpleNamespace(platform="tpu", id=n, coords=chip) for n, chip in enumerate(chips * cores)]
    assert count_chips(devices) == 4


def test_workers_split_the_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {2, 3, 6, 7}, raising=False)
    monkeypatch.setattr("gibbszero.hardware.memory.host_memory", lambda: 2**40)
    shares = {
        (workers, cells): [list(place.cores) for place in places("cpu", 1, workers, cells)]
        for workers, cells in [(None, 9), (None, 2), (5, 9)]
    }
    assert list(shares.values()) == [[[2], [3], [6], [7]], [[2, 6], [3, 7]], [[2], [3], [6], [7], [2]]]


@pytest.mark.slow
@pytest.mark.parametrize("topic", ["temperature", "search_free", "othello", "renju", "cards"])
def test_the_figures_redraw_from_the_results_alone(topic, tmp_path):
    folder = shutil.copytree(EXPERIMENTS / topic, tmp_path / topic, ignore=shutil.ignore_patterns("*.png"))
    status, _, errors = tiny.finish(tiny.launch([sys.executable, folder / "draw.py"]))
    assert status == 0, errors
    assert {path.name for path in folder.glob("*.png")} == {
        path.name for path in (EXPERIMENTS / topic).glob("*.png")
    }


@pytest.mark.parametrize("path", TUNINGS, ids=lambda path: path.stem)
def test_the_committed_tunings_range_over_settings_of_their_own_learner(path, monkeypatch):
    monkeypatch.chdir(EXPERIMENTS.parent)
    tuning = load_tuning(path)
    tuning.refuse_idle_ranges()
    assert tuning.ranges and set(tuning.ranges) <= set(tuning.study({}).cells[0].config.flat())


@pytest.mark.parametrize(
    "text",
    [
        "[grid]\nsearch.c_puct = [1, 2]",
        "[grid]\nsearch.simulations = [4, 8]\nsearch.c_puct = [1, 2]",
        '[grid]\nschedules.search.c_puct = ["0:1,5:2", "0:2,5:1"]',
        "[arms.plain]\n[arms.bold]\nsearch.c_puct = 3",
    ],
)
def test_arms_that_differ_in_nothing_with_an_effect_are_refused_unless_stored(study, text, tmp_path):
    idle = study('preset = "hex5"\n' + text)
    with pytest.raises(gz.UsageError, match=r"c_puct has no effect in any arm, since search\.kind is gumbel"):
        refuse_idle_arms(idle, tmp_path)
    record(tmp_path, idle)
    refuse_idle_arms(idle, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        '[grid]\nsearch.kind = ["gumbel", "puct"]\nsearch.c_puct = [1, 2]',
        "search.c_puct = 3\n[grid]\nsearch.simulations = [4, 8]",
        "[arms.same]\n[arms.again]",
    ],
)
def test_other_arms_are_not(study, text, tmp_path):
    refuse_idle_arms(study('preset = "hex5"\n' + text), tmp_path)


@pytest.mark.ci
def test_a_grid_over_an_idle_setting_does_not_start(study, tmp_path, command):
    study('preset = "hex5"\ngenerations = 0\n[grid]\nsearch.c_puct = [1, 2]')
    status, _, errors = command("sweep", tmp_path / "study.toml", "--out", tmp_path / "out")
    assert status == 2 and "has no effect in any arm" in errors and not (tmp_path / "out").exists()
