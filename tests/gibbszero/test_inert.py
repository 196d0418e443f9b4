"""Every setting either changes a run or warns, and none that warns changes it."""

import functools
from pathlib import Path

import jax
import numpy as np
import pytest
import tiny

import agents
import gibbszero as gz
from gibbszero.assembly import build_learner
from gibbszero.config.settings import setting_fields
from gibbszero.evaluation.inert import inert_notes
from gibbszero.hardware import compiling
from gibbszero.runs.model_files import SHIPPED
from gibbszero.sweeps.caveats import refuse_idle_arms
from gibbszero.sweeps.study import study_of

pytestmark = pytest.mark.ci

PUCT = {"search": {"kind": "puct", "simulations": 12, "extensions": 1, "extension_stones": 0}}
BASES = {
    "gumbel": {"search.simulations": 24},  # Enough to choose among the moves below the root.
    "puct": PUCT | {"search.softmax_half_life": 2},
    "search-free": {
        "learner": "search_free",
        "network": {"name": "ratings", "moves_left": True},
        "search_free.temperature": 0.1,  # Any warmer, and so young a network moves at random.
    },
}
# These decide what is saved or graded and how it is computed, and have tests of their own.
NOT_OF_LEARNING = (
    "seed",
    "generations",
    "seconds",
    "evaluations",
    "flops",
    "init_",
    "grading.",
    "checkpoints.",
    "search.noise_alpha_by",
    "self_play.cache",
    "self_play.saved_games",
    "self_play.exploit_starts",
)
OTHER_VALUES = {
    "network.name": "toys:Normalised",
    "search.softmax_half_life": 0.5,
    "search.random_moves": 1,
    "search.random_visits": 5,
    "search.blunder_threshold": 0.9,
    "search.considered_moves": 2,
    "search.extension_stones": 7,
    "search.extension_losses": 1,
    "search.extension_lead": 1,
    "search.first_play_reduction": 5,
    "search_free.certainty": 0.5,
    "training.decay_updates": 2,
    "training.window": 3,
    "training.updates_per_call": None,
}


def other_value(name, field, value):
    rule = field.metadata["rule"]
    if name == "learner":
        return "alphazero" if value == "search_free" else "search_free"
    if name in OTHER_VALUES or rule.choices:
        return OTHER_VALUES.get(
            name, next((choice for choice in rule.choices[::-1] if choice != value), None)
        )
    return {bool: not value, int: 2 * value + 2, float: value / 4 or 0.5}[rule.kind]


@functools.cache
def outcome(config):
    compiling.make_room()
    learner, key = build_learner(config), jax.random.key(0)
    state = agents.start_run(learner, key)
    for generation in (1, 2, 3):
        state, _, losses = agents.step_run(learner, state, key, generation)
    return b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves((state.params, losses)))


def mismatches(base, traced):
    found, tried = [], 0
    for name, field in setting_fields():
        if name.startswith(NOT_OF_LEARNING) or field.metadata["pytree_node"] != traced:
            continue
        try:
            config = base.replace({name: other_value(name, field, base.flat()[name])}).checked()
            changes = outcome(config) != outcome(base)
        except ValueError:  # A refusal is no silent null.
            continue
        warns = any(note.startswith(f"{name} has no effect") for note in inert_notes(config.completed(), 1))
        found += [(name, "warns" if warns else "is silent")] * (warns == changes)
        tried += 1
    assert tried >= 15
    return found


def test_each_traced_setting_changes_a_run_or_warns():
    assert mismatches(tiny.CONFIG, traced=True) == []


@pytest.mark.slow
@pytest.mark.parametrize("traced", [True, False], ids=["traced", "static"])
@pytest.mark.parametrize("base", BASES)
def test_every_setting_changes_a_run_or_warns(base, traced):
    config = tiny.CONFIG.replace(BASES[base] | {"training.td_lambda": 0.8, "search.softmax_temp": 3})
    config = config.replace({"self_play.resign_threshold": 0.01})  # So that a young network resigns.
    assert mismatches(config, traced) == []


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"init_with": "both"}, "init_from is not given"),
        ({"schedules.search.c_puct": [[0, 1], [5, 2]]}, "search.kind is gumbel"),
        ({"search.random_moves": 40}, "more than 9 moves"),
        ({"training.window": 1}, "room for a game"),
        ({"game": "hex:size=6", "self_play.moves": 40, "grading.hold_out": False}, "no suite"),
        ({"game": "toys:Nim", "training.symmetries": False}, "no symmetries"),
        ({"learner": "parts:Final", "self_play.resign": True}, "the head 'last' learns"),
    ],
)
def test_the_warning_gives_the_reason(changes, reason):
    (note,) = inert_notes(tiny.CONFIG.replace(changes).completed())
    assert list(changes)[-1].removeprefix("schedules.") in note and reason in note


@pytest.mark.parametrize("grid", [{"resign": [False, True]}, {"resign_threshold": [0.8, 0.9]}])
def test_a_grid_over_resigning_is_refused_if_a_head_needs_the_last_state(grid, tmp_path):
    tables = {"preset": "go7", "grid": {"self_play": grid}}
    refuse_idle_arms(study_of(tables | {"learner": "parts:Scaled"}), tmp_path)
    with pytest.raises(gz.UsageError, match="no effect in any arm, since the head 'last'"):
        refuse_idle_arms(study_of(tables | {"learner": "parts:Final"}), tmp_path)


def test_a_switch_that_is_scheduled_to_come_on_counts():
    changes = {"search.softmax_temp_final": 2, "schedules.search.softmax_half_life": [[0, 0], [3, 4]]}
    assert inert_notes(tiny.CONFIG.replace(changes).completed()) == []


def test_our_presets_have_none():
    assert [note for name in gz.preset_names() for note in inert_notes(gz.preset(name))] == []


def test_training_its_report_and_an_agents_option_warn(tmp_path, command):
    out, flags = tmp_path / "run", ["--generations", 0, "--search.c-puct", 2]
    assert (
        "search.c_puct has no effect" in command("train", tiny.config_file(tmp_path), "--out", out, *flags)[2]
    )
    assert "search.c_puct has no effect" in command("report", out, "--out", tmp_path / "report.svg")[2]
    assert "c_puct has no effect" not in Path(tmp_path / "report.svg").read_text()
    assert "option c_puct" in command("export", f"{out}:c_puct=3", "--out", tmp_path / "model")[2]


@pytest.mark.parametrize("name", gz.preset_names())
def test_what_a_preset_gave_is_never_warned_of(name):
    kind = "puct" if gz.preset(name).search.kind == "gumbel" else "gumbel"
    for changes in {"search.kind": kind}, {"learner": "search_free"}, {"self_play.resign": False}:
        notes = inert_notes(gz.preset(name, changes | {"training.batch_size": 8, "generations": 1}))
        assert {note.split()[0] for note in notes} <= set(changes)


def test_what_the_user_gave_beside_a_preset_is():
    (note,) = inert_notes(gz.preset("hex5", {"search.kind": "puct", "search.value_scale": 0.7}))
    assert note.startswith("search.value_scale")
    (note,) = inert_notes(gz.preset("hex5", {"search.c_puct": gz.preset("cards").search.c_puct}))
    assert note.startswith("search.c_puct")


@pytest.mark.parametrize("model", gz.model_names())
def test_a_stored_config_is_not_warned_of_the_settings_that_it_is_older_than(model):
    assert inert_notes(gz.load_config(SHIPPED / model / "config.toml").completed()) == []
