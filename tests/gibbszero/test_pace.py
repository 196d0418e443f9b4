"""The devices run ahead of saves and attacks, up to a bound. The host's work is held back, not timed."""

import threading

import jax
import pytest
import tiny
from playing import same

import gibbszero as gz
from gibbszero.evaluation.exploits.metrics import Survey
from gibbszero.hardware import memory
from gibbszero.runs.writer import RunWriter
from gibbszero.training import exploiting
from gibbszero.training.programs import Programs

PATIENCE = 100


@pytest.fixture
def made(monkeypatch):
    """Counts the generations that the devices make. `reach(n)` waits for the nth, and says if it came."""

    class Made:
        count, changed = 0, threading.Condition()

        def reach(self, number):
            with self.changed:
                return self.changed.wait_for(lambda: self.count >= number, PATIENCE)

    def advance(*arguments, advance=Programs.advance):
        result = advance(*arguments)
        with counter.changed:
            counter.count += 1
            counter.changed.notify_all()
        return result

    counter = Made()
    monkeypatch.setattr(Programs, "advance", advance)
    return counter


def leads(made, monkeypatch, awaited):
    """Holds each save back until generation `awaited(n)` is made, and notes how far ahead the devices are."""
    found = []

    def write(self, params, state, row, *others, write=RunWriter.write):
        assert made.reach(awaited(row["generation"]))
        write(self, params, state, row, *others)
        found.append(made.count - row["generation"])

    monkeypatch.setattr(RunWriter, "write", write)
    return found


def test_the_devices_finish_while_the_first_save_waits_and_nothing_is_dropped(
    trained, tmp_path, made, monkeypatch
):
    found = leads(made, monkeypatch, lambda generation: 4)
    run = gz.train(tiny.CONFIG.replace({"checkpoints.keep_every": 1}), tmp_path)
    assert found == [4, 3, 2, 1, 0] and run.saved_states.generations() == [0, 1, 2, 3, 4]
    assert same(run.saved_states.load(3), trained.saved_states.load(3))
    assert tiny.untimed(run) == tiny.untimed(trained)


def test_they_are_no_further_ahead_than_the_hosts_memory_allows(trained, tmp_path, made, monkeypatch):
    state = sum(array.nbytes for array in trained.saved_states.load(4).values())
    monkeypatch.setattr(memory, "host_memory", lambda: int(8 * 2.5 * state))
    monkeypatch.setattr(memory, "available", lambda devices: 2**40)
    found = leads(made, monkeypatch, lambda generation: min(generation + 2, 4))
    gz.train(tiny.CONFIG, tmp_path)
    assert found == [2, 2, 2, 1, 0]


def test_a_callback_keeps_them_one_generation_ahead(tmp_path, made, monkeypatch):
    found = leads(made, monkeypatch, lambda generation: min(generation + 1, 4))
    gz.train(tiny.CONFIG, tmp_path, lambda row: None)
    assert found == [1, 1, 1, 1, 0]


def test_a_failed_save_stops_devices_that_would_never_stop(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("gibbszero.files.append_row", full)
    with pytest.raises(gz.TrainingError, match="No space left"):
        gz.train(tiny.CONFIG.replace({"generations": 10**9}), tmp_path)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("generation")]


def test_attacks_hold_up_no_generation_and_each_lands_in_its_own_row(trained, tmp_path, made, monkeypatch):
    def survey(agent, budget):
        assert made.reach(4)
        [number] = [n for n in trained.generations if same(agent.params, trained.params(n))]
        return Survey({"attacked": number}, [])

    monkeypatch.setattr(exploiting, "survey", survey)
    run = gz.train(tiny.CONFIG.replace({"grading.exploit_every": 1}), tmp_path)
    assert [row.get("attacked") for row in run.metric_rows()] == [None, 1, 2, 3, 4]


def test_the_callers_jax_settings_hold_on_the_devices_thread(tmp_path, monkeypatch):
    def advance(*arguments):
        raise InterruptedError(jax.config.jax_debug_infs)

    monkeypatch.setattr(Programs, "advance", advance)
    monkeypatch.setattr(Programs, "untrained", advance)
    with pytest.raises(InterruptedError, match="True"), jax.debug_infs(True):
        gz.train(tiny.CONFIG.replace({"generations": 0}), tmp_path)


@pytest.mark.slow
def test_a_populations_members_are_attacked_at_once(tmp_path, monkeypatch):
    both = threading.Barrier(2)
    monkeypatch.setattr(exploiting, "survey", lambda *_: Survey({"place": both.wait(PATIENCE)}, []))
    monkeypatch.setattr("gibbszero.training.background.own_cores", lambda: [0, 1])
    changes = {"generations": 1, "grading.exploit_every": 1}
    configs = {tmp_path / str(seed): tiny.CONFIG.replace(changes | {"seed": seed}) for seed in (0, 1)}
    assert gz.train_population(configs) == {}
    assert {gz.load_run(folder).metric_rows()[1]["place"] for folder in configs} == {0, 1}
