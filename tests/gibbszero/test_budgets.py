"""Limits other than `generations`, in lone runs, populations and sweeps."""

import shutil
import types

import pytest
import tiny
from playing import same

import agents
import gibbszero as gz
from gibbszero.evaluation.exploits.metrics import Survey
from gibbszero.files import read_rows, write_rows
from gibbszero.sweeps import cells, folder
from gibbszero.sweeps.study import study_of
from gibbszero.training import exploiting, loop
from gibbszero.training.programs import Programs

EVALUATIONS = 16 * 6 * 5  # Of a generation of the tiny run.
PASSES = EVALUATIONS + 3 * 4 * 16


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


@pytest.fixture(scope="module")
def flops(trained):
    """Those of one generation."""
    agent = gz.load_agent(trained.path)
    return 2 * agents.multiply_adds(agent.env, agent.network, agent.params) * PASSES


def test_flops_run_with_the_evaluations_and_updates(trained, flops):
    assert trained.metrics.flops.tolist() == [n * flops for n in range(5)]
    assert not trained.metrics.flops_saved.any()


@pytest.mark.ci
def test_a_run_stops_at_the_first_limit_and_goes_on_to_a_higher_one(trained, flops, tmp_path):
    for limits, last in [
        ({"flops": 0}, 0),
        ({"flops": flops}, 1),
        ({"flops": flops}, 1),
        ({"evaluations": EVALUATIONS + 1, "flops": 1e21, "generations": 9}, 2),
        ({"evaluations": 1e12, "flops": 3.5 * flops}, 4),
        ({"evaluations": 1}, 4),
    ]:
        run = gz.train(tiny.CONFIG.replace(limits), tmp_path)
        assert run.generations[-1] == run.config.generations == last
    assert same(run.params(), trained.params()) and tiny.untimed(run) == tiny.untimed(trained)


def test_a_forks_budget_is_its_own_and_the_command_shows_it(trained, flops, tmp_path, command):
    (file := tiny.config_file(tmp_path)).write_text("flops = 1e12\nevaluations = 1e12\n" + file.read_text())
    flags = "--init-from", trained.path, "--evaluations", "1e12", "--flops", f"{1.5 * flops:e}"
    status, output, _ = command("train", file, "--out", tmp_path / "fork", *flags)
    assert status == 0 and "at generation 2" in output and f"{2 * flops:.2e}" in output


def as_stored_without_flops(path):
    for name in "metrics.jsonl", "provenance.jsonl":
        rows = read_rows(path / name)
        write_rows(path / name, [{key: row[key] for key in row if "flops" not in key} for row in rows])


def test_a_run_that_was_stored_without_flops_gets_them_all_and_keeps_its_measures(copy, flops):
    as_stored_without_flops(copy.path)
    gz.measure(copy, lambda run, generation: generation, "mine")
    assert "flops" not in copy.metrics
    metrics = gz.train(tiny.CONFIG.replace({"flops": 4.5 * flops}), copy.path).metrics
    assert metrics.flops.tolist() == [n * flops for n in range(6)] and metrics.mine[4] == 4


def test_a_stored_cell_that_is_past_its_budget_is_cut_there(trained, flops, tmp_path):
    [cell] = (budgeted := study(flops=1.5 * flops)).cells
    as_stored_without_flops(shutil.copytree(trained.path, tmp_path / cell.name))
    folder.record(tmp_path, budgeted)
    cells.complete(tmp_path, cell)
    assert gz.Run(tmp_path / cell.name).generations[-1] == 4
    assert gz.load_sweep(tmp_path).query("finished").generation.tolist() == [0, 1, 2]


@pytest.mark.ci
def test_arms_of_one_budget_end_at_their_own_generations_and_can_be_extended(flops, tmp_path):
    """The arm `long` makes 4 times the updates, and so 1.86 times the passes."""
    arms = {"plain": {}, "long": {"training.updates": 16}, "fork": {"init_from": "plain", "generations": 1}}

    def ends(budget, train=True):
        folder.record(
            tmp_path, budgeted := study(flops=budget * flops, generations=9, seconds=1e6, arms=arms)
        )
        for cell in budgeted.cells if train else ():
            cells.complete(tmp_path, cell)
        table = gz.load_sweep(tmp_path)
        return gz.final_values(table.assign(end=table.generation), ["end"]).set_index("arm").end.to_dict()

    assert ends(1.5) == {"plain": 2, "long": 1, "fork": 1}
    assert gz.Run(tmp_path / "fork/seed-0").config.init_from.endswith("@2")
    assert ends(2.5, train=False) == {"fork": 1}
    assert ends(2.5) == {"plain": 3, "long": 2, "fork": 1}
    assert ends(0.5, train=False) == {"plain": 1, "long": 1, "fork": 1}


@pytest.mark.ci
def test_each_member_of_a_population_counts_and_stops_as_it_would_alone(flops, tmp_path):
    limits = {tmp_path / "a": {"flops": 1.5 * flops}, tmp_path / "b": {"evaluations": 1}}
    assert gz.train_population({path: tiny.CONFIG.replace(limits[path]) for path in limits}) == {}
    assert [gz.Run(path).metrics.flops.tolist() for path in limits] == [[0, flops, 2 * flops], [0, flops]]


@pytest.mark.ci
def test_a_budget_that_could_never_be_spent_is_refused(tmp_path, monkeypatch):
    table = {"learner": "agents:Tabular", "network.name": "agents:Table", "flops": 1}
    with pytest.raises(gz.UsageError, match="would never stop"):
        gz.train(tiny.CONFIG.replace(table), tmp_path)

    def advance(*arguments, advance=Programs.advance):
        state, [made] = advance(*arguments)
        return state, [made._replace(tally=made.tally._replace(evaluations=0))]

    monkeypatch.setattr(Programs, "advance", advance)
    with pytest.raises(gz.TrainingError, match="would never stop"):
        gz.train(tiny.CONFIG.replace({"evaluations": 1}), tmp_path)
