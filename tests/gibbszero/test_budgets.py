"""Limits other than `generations`, in lone runs, populations and sweeps."""

import types

import pytest
import tiny

import gibbszero as gz
from gibbszero.evaluation.exploits.metrics import Survey
from gibbszero.sweeps import cells
from gibbszero.sweeps.study import study_of
from gibbszero.training import exploiting, loop
from gibbszero.training.programs import Programs


def study(**tables):
    settings = {name: x for name, x in tiny.CONFIG.flat().items() if x is not None}
    return study_of({name: settings[name] for name in settings.keys() - {"seed", "generations"}} | tables)


@pytest.fixture
def compiling_takes(monkeypatch):
    """A clock on which a generation takes 10 s. Give it the time of a program's first use in a call."""
    clock = types.SimpleNamespace(now=0, cost=0)

    def at_first_use(function, owner=None):
        owners = []

        def slowed(*arguments):
            if id(who := owner or arguments[0]) not in map(id, owners):
                owners.append(who)
                clock.now += clock.cost
            return function(*arguments)

        return slowed

    def compile(self, compile=Programs.compile):
        compile(self)
        self._compiled = [types.SimpleNamespace(result=at_first_use(f.result, f)) for f in self._compiled]

    def advance(*arguments, advance=Programs.advance):
        clock.now += 10
        return advance(*arguments)

    monkeypatch.setattr(loop, "time", types.SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(Programs, "compile", compile)
    monkeypatch.setattr(Programs, "advance", advance)
    monkeypatch.setattr(Programs, "_answers", at_first_use(Programs._answers))
    monkeypatch.setattr(exploiting.Exploiter, "attack", at_first_use(lambda *_: Survey({}, [])))
    return lambda seconds: setattr(clock, "cost", seconds)


@pytest.mark.ci
def test_cells_train_equally_long_whoever_compiles_or_resumes(compiling_takes, tmp_path):
    cold, warm, resumed = study(seconds=25, seeds=[0, 1, 2], grading={"exploit_every": 1}).cells
    compiling_takes(100)
    cells.complete(tmp_path, cold)
    for cell in resumed._replace(config=resumed.config.replace({"seconds": 5})), resumed:
        cells.complete(tmp_path, cell)
    compiling_takes(0)
    cells.complete(tmp_path, warm)
    for cell in cold, warm, resumed:
        assert gz.Run(tmp_path / cell.name).metrics.seconds.tolist() == [0, 10, 20, 30]


def test_a_lone_runs_seconds_are_wall_time(compiling_takes, tmp_path):
    compiling_takes(100)
    run = gz.train(tiny.CONFIG.replace({"seconds": 315}), tmp_path)
    assert run.metrics.seconds.tolist() == [100, 310, 320]


@pytest.mark.ci
def test_a_populations_clock_leaves_compiling_out_too(compiling_takes, tmp_path):
    compiling_takes(100)
    assert cells.complete_together(tmp_path, group := study(generations=1, seeds=[0, 1]).cells) == {}
    assert [gz.Run(tmp_path / cell.name).metrics.seconds.tolist() for cell in group] == [[0, 10]] * 2
