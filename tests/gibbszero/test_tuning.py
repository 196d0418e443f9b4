"""Tuning, and the trackers."""

import json
import math
import shutil
from pathlib import Path
from unittest import mock

import pytest
import tiny

import gibbszero as gz
from gibbszero.config.files import to_toml
from gibbszero.evaluation.measuring import keep
from gibbszero.files import read_rows, write_rows
from gibbszero.runs.tracked import nested
from gibbszero.runs.trackers import Trackers
from gibbszero.sweeps.caveats import refuse_idle_arms
from gibbszero.sweeps.folder import record
from gibbszero.sweeps.ranges import Span, Tuning, load_tuning
from gibbszero.sweeps.running import Outcome, Sweeper

pytestmark = pytest.mark.ci

TUNE = """
[tune]
minimise = "value_loss"
trials = 6
at_once = 4
stages = 2
fresh_seeds = 2
[ranges]
training.learning_rate = {low = 1e-5, high = 0.03, log = true}
training.warmup_updates = {low = 0, high = 4}
search.softmax_temp = [1, 1.5]
"""


def study(folder, text=TUNE):
    (folder / "study.toml").write_text(to_toml(tiny.CONFIG) + text)
    return folder / "study.toml"


def test_a_range_has_its_settings_type(tmp_path):
    ranges = load_tuning(study(tmp_path, TUNE + "training.value_weight = {low = 1, high = 4}")).ranges
    assert ranges["training.learning_rate"] == Span(1e-5, 0.03, True)
    assert [type(ranges[f"training.{name}"].low) for name in ("warmup_updates", "value_weight")] == [
        int,
        float,
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("low = 1e-5", "low = 0", "above 0"),
        ("high = 4", "high = 4.5", "whole number"),
        ("[1, 1.5]", "[1, -1]", "softmax_temp must be"),
        ("[1, 1.5]", "1.5", "list of choices"),
        ("search.softmax_temp = [", "search.softmax_tmp = [", "did you mean"),
        ("search.softmax_temp = [1, 1.5]", "generations = [1, 2]", "cannot be tuned"),
        ('minimise = "value_loss"', "", "one of maximise and minimise"),
        ("trials", "trails", "trials"),
        ("value_loss", "exploitability", "last generation would have no exploitability"),
        ("search.softmax_temp = [", "search.c_puct = [", "search.c_puct has no effect in any trial"),
        ("[ranges]", "[grid]", "needs the tables"),
    ],
)
def test_a_wrong_study_is_refused_before_anything_runs(old, new, cause, tmp_path, command):
    status, _, errors = command("tune", study(tmp_path, TUNE.replace(old, new)), "--out", tmp_path / "out")
    assert status == 2 and cause in errors and not (tmp_path / "out").exists()


@pytest.fixture
def made_up(monkeypatch):
    """Runs whose loss is their learning rate, without training."""

    def run(self, study, out):
        record(out := Path(out), study)
        for cell in study.cells:
            (path := out / cell.name).mkdir(parents=True, exist_ok=True)
            (path / "config.toml").write_text(to_toml(cell.config))
            (path / "provenance.jsonl").touch()
            row = {"seconds": 0, "value_loss": cell.config.training.learning_rate, "KL": 1.0}
            wanted = cell.config.generations or math.ceil(cell.config.flops / 1e12)
            last = max(wanted, len(read_rows(path / "metrics.jsonl")) - 1)
            rows = [row | {"generation": n, "flops": n * 1e12} for n in range(last + 1)]
            write_rows(path / "metrics.jsonl", rows)
        return Outcome([], [], {})

    monkeypatch.setattr(Sweeper, "run", run)


@pytest.mark.parametrize(("aim", "sign"), [("minimise", 1), ("maximise", -1)])
def test_each_stage_prunes_the_worse_half(aim, sign, made_up, tmp_path):
    text = TUNE.replace("6\nat_once = 4\nstages = 2", "8\nstages = 4").replace("minimise", aim)
    trials = gz.tune(study(tmp_path, text), tmp_path / "out").trials
    ends = gz.load_sweep(tmp_path / "out" / "trials").groupby("arm").generation.max()
    assert ends[trials.trial[(sign * trials.value).argsort()]].tolist() == [4, 4, 2, 2, 1, 1, 1, 1]


def test_stages_share_out_a_budget_of_flops(made_up, tmp_path):
    path = study(tmp_path, TUNE.replace("trials = 6", "trials = 4"))
    path.write_text(path.read_text().replace("generations = 4", "flops = 5e12"))
    assert gz.tune(path, tmp_path / "out").config.flops == 5e12
    ends = gz.load_sweep(tmp_path / "out" / "trials").query("finished").groupby("arm").generation.max()
    assert sorted(ends) == [3, 3, 5, 5]


def test_a_trial_that_is_made_again_leaves_the_others_results_whole(made_up, tmp_path):
    trials = gz.tune(study(tmp_path), out := tmp_path / "out").trials
    before = gz.load_sweep(out / "trials").groupby("arm").generation.max()
    shutil.rmtree(out / "trials" / trials.trial[trials.state == "pruned"].iloc[0])
    assert gz.tune(study(tmp_path), out).trials.equals(trials)
    assert gz.load_sweep(out / "trials").groupby("arm").generation.max().equals(before)


def test_a_seed_that_the_trials_gain_is_no_longer_fresh(made_up, tmp_path):
    gz.tune(path := study(tmp_path), tmp_path / "out")
    path.write_text(path.read_text().replace("seed = 0", "seeds = [0, 1]"))
    assert set(gz.tune(path, tmp_path / "out").fresh.seed) == {2, 3}


@pytest.mark.parametrize(
    ("aim", "before", "after"), [("minimise", 1, 8), ("maximise", 1, 8), ("minimise", 8, 1)]
)
def test_a_complete_trial_stays_a_candidate(aim, before, after, made_up, tmp_path):
    def complete(trials):
        text = TUNE.replace("6\nat_once = 4", str(trials)).replace("minimise", aim)
        return set(gz.tune(study(tmp_path, text), tmp_path / "out").trials.query("state == 'complete'").trial)

    assert complete(before) <= complete(after)


def test_most_trials_are_tpes_by_default(made_up, tmp_path, monkeypatch):
    from optuna.samplers import RandomSampler

    def spy(self, study, trial, *rest):
        at_random.add(trial.number)
        return draw(self, study, trial, *rest)

    at_random, draw = set(), RandomSampler.sample_independent
    monkeypatch.setattr(RandomSampler, "sample_independent", spy)
    text = TUNE.replace("trials = 6\nat_once = 4\nstages = 2\n", "")
    assert len(gz.tune(study(tmp_path, text), tmp_path / "out").trials) == 24 and at_random == set(range(8))


@pytest.mark.parametrize(
    "choices",
    [
        'schedules.training.value_weight = ["0:1,3:2", "0:2, 3:1", ""]',
        "schedules.training.value_weight = [[[0, 1], [3, 2]], [[0, 2], [3, 1]]]",
        'search.kind = ["PUCT", "Gumbel"]',
    ],
)
def test_a_tuning_resumes_whatever_form_its_choices_have(choices, made_up, tmp_path):
    trials = gz.tune(path := study(tmp_path, TUNE + choices), tmp_path / "out").trials
    assert trials[choices.split()[0]].map(str).nunique() > 1
    assert gz.tune(path, tmp_path / "out").trials.equals(trials)
    with pytest.raises(gz.UsageError, match="outside its range"):
        gz.tune(study(tmp_path, TUNE.replace("[1, 1.5]", "[2, 3]") + choices), tmp_path / "out")


@pytest.mark.parametrize(("typed", "name"), [("KL", "KL"), ("kl", "KL"), ("Value-Loss", "value_loss")])
def test_the_measure_may_have_capitals(typed, name, made_up, tmp_path):
    assert (
        gz.tune(study(tmp_path, TUNE.replace("value_loss", typed)), tmp_path / "out").fresh[name].count() == 4
    )


def test_a_range_may_need_another_to_have_an_effect(tmp_path):
    text = TUNE + 'search.c_puct = {low = 1, high = 2}\nsearch.kind = ["gumbel", "puct"]'
    (tuning := load_tuning(study(tmp_path, text))).refuse_idle_ranges()
    refuse_idle_arms(tuning.study({"untuned": {}, "winner": {"search.c_puct": 1.7}}), tmp_path)


def test_a_stored_tuning_over_an_idle_range_resumes(made_up, tmp_path, monkeypatch):
    path = study(tmp_path, TUNE + "search.c_puct = [1, 2]")
    with monkeypatch.context() as earlier:
        earlier.setattr(Tuning, "refuse_idle_ranges", lambda self: None)
        trials = gz.tune(path, tmp_path / "out").trials
    assert gz.tune(path, tmp_path / "out").trials.equals(trials)


def test_no_winner_is_chosen_by_an_older_generation(made_up, tmp_path):
    gz.tune(path := study(tmp_path), out := tmp_path / "out")
    for run in gz.sweep_runs(out / "trials").values():
        keep(run, "mine", {1: {"mine": 1.0}})
    path.write_text(path.read_text().replace("value_loss", "mine"))
    with pytest.raises(gz.UsageError, match="no final mine for trial-"):
        gz.tune(path, out)


@pytest.mark.slow
def test_tuning_prunes_resumes_and_measures_the_winner_afresh(tmp_path, command):
    def stop(row):
        if row["state"] == "complete":
            raise KeyboardInterrupt

    path, out = study(tmp_path), tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        gz.tune(path, out, stop, population=4, workers_per_device=1)
    before = {run.path: tiny.contents(run.path) for run in gz.sweep_runs(out / "trials").values()}
    found = gz.tune(path, out, population=4, workers_per_device=1)
    assert len(before) == 4 and all(tiny.contents(folder) == held for folder, held in before.items())
    runs, trials = gz.sweep_runs(out / "trials"), found.trials.set_index("trial")
    assert set(trials.state) == {"pruned", "complete"} and trials["training.learning_rate"].nunique() == 6
    for (arm, _), run in runs.items():
        assert run.generations[-1] == {"pruned": 2, "complete": 4}[trials.state[arm]]
        assert run.metrics.value_loss.iloc[-1] == pytest.approx(trials.value[arm])
    best = trials.value[trials.state == "complete"].idxmin()
    assert gz.load_config(out / "winner.toml") == found.config == runs[best, 0].config
    assert set(zip(found.fresh.arm, found.fresh.seed, strict=True)) == {
        (a, s) for a in ("untuned", best) for s in (1, 2)
    }
    assert json.loads(command("tune", path, "--out", out, "--json")[1])["settings"] == found.settings


@pytest.mark.slow
def test_trackers_get_the_settings_the_arm_and_every_generation_after_a_resume(tmp_path):
    pytest.importorskip("wandb")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams import metadata
    from wandb.proto.wandb_internal_pb2 import Record

    run = tmp_path / "warm" / "seed-0"
    (tmp_path / "sweep.json").touch()
    for generations in (2, 4):
        losses = gz.train(
            tiny.CONFIG.replace({"generations": generations}), run, tensorboard=True, wandb="p"
        ).metrics.loss

    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("loss")] == pytest.approx(losses[1:].tolist())
    (content,) = events.PluginTagToContent("hparams").values()
    session = metadata.parse_session_start_info_plugin_data(content)
    assert session.group_name == "warm" and session.hparams["search.softmax_temp"].number_value == 1.25

    def records(path):
        """LevelDB's log: blocks of 32 KiB, in which a record is one or more fragments with 7-byte headers."""
        data, at, pending = path.read_bytes(), 7, b""
        while (at := at + (room if (room := -at % 2**15) < 7 else 0)) + 7 <= len(data):
            length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
            pending, at = pending + data[at + 7 : at + 7 + length], at + 7 + length
            if kind in (1, 4):
                yield Record.FromString(pending)
                pending = b""

    calls = [list(records(path)) for path in sorted(run.glob("wandb/offline-run-*/*.wandb"))]
    starts = [next(record.run for record in call if record.HasField("run")) for call in calls]
    assert len(calls) == 2 and len({start.run_id for start in starts}) == 1
    assert (starts[1].project, starts[1].run_group, starts[1].display_name) == ("p", "warm", "warm/seed-0")
    settings = {item.key: json.loads(item.value_json) for item in starts[1].config.update}
    assert settings["search"]["softmax_temp"] == 1.25
    assert [record.history.step.num for record in calls[1] if record.HasField("history")] == [0, 1, 2, 3, 4]


def test_wandb_gets_nested_settings_and_a_run_that_was_deleted_there_starts_anew(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")

    def init(id, config, **_):
        if id in refused:
            raise wandb.errors.CommError(refused[id])
        return mock.MagicMock(id=id, config=config, step=0)

    def call():
        with Trackers(wandb="p").logging_to(tmp_path):
            return started[-1]

    refused, started = {}, []
    monkeypatch.setattr(wandb, "init", lambda **given: started.append(run := init(**given)) or run)
    (tmp_path / "config.toml").write_text(to_toml(tiny.CONFIG))
    write_rows(tmp_path / "provenance.jsonl", [{"started": 1}])
    write_rows(tmp_path / "metrics.jsonl", [{"generation": n, "loss": 1.0} for n in range(3)])
    first = call()
    assert first.config["search"]["softmax_temp"] == 1.25 and not any("." in key for key in first.config)
    refused[first.id] = f"run {first.id} was previously created and deleted"
    second = call()
    assert first.id != second.id == call().id and second.log.call_count == 3
    refused[second.id] = "connection refused"
    with pytest.raises(gz.UsageError, match="did not start: connection refused"):
        call()


def test_a_learners_name_joins_its_own_settings():
    assert nested({"learner": "mine:Own", "learner.rate": 2}) == {"learner": {"name": "mine:Own", "rate": 2}}
