"""From a finished sweep to a paper: ratings, corrected comparisons, tables and figures."""

import itertools
import json
import shutil

import made_up
import numpy as np
import pandas as pd
import pytest
import tiny
from scipy import stats

import gibbszero as gz
from gibbszero import files
from gibbszero.evaluation.arena import elo
from gibbszero.evaluation.arena.arms import contrast, meetings
from gibbszero.evaluation.arena.fit import Fit, Result
from gibbszero.evaluation.measuring import keep
from gibbszero.sweeps.caveats import caveats
from gibbszero.sweeps.layout import Choices, sweep_figure

pytestmark = pytest.mark.ci


def runs_of(samples):
    rows = [(arm, *pair) for arm, xs in samples.items() for pair in enumerate(xs)]
    return pd.DataFrame(rows, columns=["arm", "seed", "x"])


@pytest.mark.parametrize(
    ("seeds", "noise", "arms", "sweeps", "least", "most"),
    [
        (3, 60, 3, 200, 0.92, 0.99),
        pytest.param(3, 60, 4, 1000, 0.935, 0.975, marks=pytest.mark.slow),
        pytest.param(6, 30, 3, 1000, 0.935, 0.975, marks=pytest.mark.slow),
        pytest.param(2, 40, 10, 300, 0.935, 1, marks=pytest.mark.slow),
        pytest.param(3, 5, 2, 300, 0.935, 1, marks=pytest.mark.slow),
    ],
)
def test_an_arms_interval_covers_its_true_elo_95_times_in_100(seeds, noise, arms, sweeps, least, most):
    random, truth, each, covered = np.random.default_rng(0), np.linspace(0, 150, arms), np.eye(arms), []
    players = np.arange(arms * seeds).reshape(arms, seeds).tolist()
    for _ in range(sweeps):
        strengths, results = np.repeat(truth, seeds) + random.normal(0, noise, arms * seeds), []
        for a, b in dict.fromkeys(meetings(players)):
            wins = random.random(64) < 1 / (1 + 10 ** ((strengths[b] - strengths[a]) / 400))
            results.append(Result(a, b, elo.evidence(wins.astype(float))))
        fit = Fit(arms * seeds, results)
        weights = each[0] - 1 / arms, each[-1] - each[0]
        covered.append([(found := contrast(w, players, fit)).low <= w @ truth <= found.high for w in weights])
    print(np.mean(covered, 0))
    assert least <= np.mean(covered) <= most


def test_every_run_of_a_sweep_is_connected():
    for sizes in ([3], [1, 4], [2, 3, 1], [2] * 20):
        arms, reached = [[(arm, n) for n in range(size)] for arm, size in enumerate(sizes)], {(0, 0)}
        for pair in list(meetings(arms)) * sum(sizes):
            reached |= set(pair) if reached & set(pair) else set()
        assert len(reached) == sum(sizes)


def test_many_comparisons_are_corrected():
    runs = runs_of({f"arm{n}": np.random.default_rng(n).normal(size=4) for n in range(12)})
    gaps = gz.compare_arms(runs, ["x"])
    assert (gaps.p < 0.05).any() and not gaps.stands.any()
    ordered = np.sort(gaps.p) * len(gaps) / np.arange(1, len(gaps) + 1)
    np.testing.assert_allclose(np.sort(gaps.q), np.minimum.accumulate(ordered[::-1])[::-1])
    assert gz.compare_arms(runs.assign(x=runs.x + 20 * (runs.arm == "arm3")), ["x"]).stands.sum() >= 11


def test_the_seeds_that_it_asks_for_find_such_a_difference_four_times_in_five():
    (gap,) = gz.compare_arms(runs_of({"a": [-1, 0, 1], "b": [0, 1, 2]}), ["x"]).itertuples()
    assert not gap.stands and gap.more_seeds == 17 - 3  # Cohen's table has 17 for an effect of 1.
    draws = np.random.default_rng(0).normal(size=(2, 17, 2000))
    assert (stats.ttest_ind(draws[0] + 1, draws[1], equal_var=False).pvalue < 0.05).mean() == pytest.approx(
        0.8, abs=0.03
    )


def test_a_table_has_readable_names_and_keeps_a_users_text_as_text():
    runs = runs_of({"a_1": [0.50, 0.51, 0.52], "b|$x^2$ \\input": [0.40, 0.41, 0.42]})
    runs = runs.rename(columns={"x": "perfect_share"})
    assert gz.paper_table(runs, ["perfect_share"]).splitlines()[:4] == [
        "| Arm | Seeds | Perfect moves (%) |",
        "| --- | ---: | ---: |",
        r"| a\_1 | 3 | 51.0 ± 2.5 |",
        "| b\\|\\$x^2\\$ \\\\input | 3 | **41.0 ± 2.5 (\N{MINUS SIGN}10.0 ± 2.3)** |",
    ]
    latex = gz.paper_table(runs, ["perfect_share"], "latex")
    assert (
        r"b\textbar{}\$x\textasciicircum{}2\$ \textbackslash{}input & 3 & \textbf{41.0 $\pm$ 2.5 ($-$10.0"
        in latex
    )
    assert r"Perfect moves (\%)" in latex and "Benjamini" in latex and latex.isascii()


def test_a_grid_gets_panels_and_a_heat_map_of_its_means():
    rows = [
        (f"{t},{n}", seed, True, t, n, generation, t * n + seed * generation)
        for t, n, seed, generation in itertools.product((1, 1.5, 2), (8, 32), (0, 2), (0, 1))
    ]
    names = [
        "arm",
        "seed",
        "finished",
        "search.softmax_temp",
        "search.simulations",
        "generation",
        "game_length",
    ]
    table = pd.DataFrame(rows, columns=names)
    ends = gz.final_values(table, ["game_length"])
    figure, _ = sweep_figure("a $", table, ends, ["game_length"], "generation", Choices())
    first, second, heat, _ = figure.axes
    assert (first.get_title(), second.get_title()) == ("Simulations 8", "Simulations 32")
    assert [line.get_label() for line in first.lines] == ["1", "1.5", "2"]
    assert heat.images[0].get_array().tolist() == [[9, 13, 17], [33, 49, 65]]
    assert (heat.get_xlabel(), first.get_ylabel()) == ("Softmax temperature", "Game length (moves)")


def figure_of(rows, *settings):
    table = pd.DataFrame(
        [(*row, n, n + row[1]) for row in rows for n in (0, 1)],
        columns=["arm", "seed", "finished", *settings, "generation", "x"],
    )
    return sweep_figure("study", table, gz.final_values(table, ["x"]), ["x"], "generation", Choices())[0]


def test_an_arm_keeps_its_colour_when_an_earlier_one_is_unfinished():
    curves, finals = figure_of([(arm, seed, arm == "b") for arm in "ab" for seed in (0, 1)]).axes
    assert {line.get_color() for line in finals.lines[:2]} == {curves.lines[1].get_color()}


def test_a_grid_over_one_setting_is_named_by_it_though_each_seed_forks_its_own_run():
    rows = [(f"softmax_temp={t}", seed, True, t, f"runs/{seed}") for t in (1, 1.5) for seed in (0, 1)]
    figure = figure_of(rows, "search.softmax_temp", "init_from")
    curves, finals = figure.axes
    assert [line.get_label() for line in curves.lines] == ["1", "1.5"]
    assert figure.legends[0].get_title().get_text() == finals.get_ylabel() == "Softmax temperature"


@pytest.fixture
def sweep(trained, tmp_path):
    """Two arms, whose seeds are earlier and later generations of one run."""
    for arm, generations in {"early": (0, 1), "late": (3, 4)}.items():
        for seed, generation in enumerate(generations):
            run = gz.load_run(shutil.copytree(trained.path, tmp_path / "sweep" / arm / f"seed-{seed}"))
            run.saved_params.remove(4)
            run.saved_params.save(4, trained.params(generation), as_orbax=False)
    rule = {"generations": 4, "seconds": None}
    manifest = {"format_version": 1, "measures": [], "last": 1, "arms": {"early": rule, "late": rule}}
    (tmp_path / "sweep" / "sweep.json").write_text(json.dumps(manifest))
    return tmp_path / "sweep"


def test_a_rated_sweep_has_elo_as_a_measure(sweep, command):
    status, output, errors = command("rate", sweep, "--games", 16, "--json")
    found = {name: pd.DataFrame(rows) for name, rows in json.loads(output).items()}
    assert status == 0 and "6 played" in errors and found["arms"].elo.sum() == pytest.approx(0, abs=1e-6)
    scores = found["cross_table"].set_index("arm")
    assert scores.late["early"] + scores.early["late"] == pytest.approx(1)
    assert np.sign(scores.early["late"] - 0.5) == np.sign(found["differences"].difference[0])
    table = gz.load_sweep(sweep).dropna(subset="elo")
    assert set(table.generation) == {4}
    np.testing.assert_allclose(table.groupby("arm").elo.mean(), found["arms"].elo, atol=1e-6)
    assert "0 played" in command("rate", sweep, "--games", 16)[2]

    assert len(gz.measure_sweep(sweep, lambda run, generation: generation**2, "square", every=2)) == 12
    status, output, _ = command("report", sweep, "--measures", "elo", "square")
    assert ("more seed" in output) != pd.read_csv(sweep / "differences.csv").stands[0]
    assert status == 0 and "| Elo | Square |" in (sweep / "arms.md").read_text()
    assert all((sweep / name).stat().st_size for name in ("report.pdf", "report.svg", "arms.tex", "elo.csv"))


def test_a_sweep_is_rated_above_an_arm_or_any_agent(sweep, command):
    by_arm, by_agent = (gz.rate_sweep(sweep, anchor, games=16) for anchor in ("early", "perfect"))
    assert by_arm.arms.elo.tolist() == pytest.approx([0, by_arm.differences.difference[0]])
    names = [f"{run.path}:simulations=0" for run in gz.sweep_runs(sweep).values()]
    alone = gz.tournament(["perfect", *names], games=16, out=sweep / ".rated").ratings.elo[1:]
    assert by_agent.runs.elo.tolist() == pytest.approx(alone.tolist()) and (by_agent.arms.elo < 0).all()
    assert gz.load_sweep(sweep).elo.dropna().tolist() == pytest.approx(alone.tolist())
    status, _, errors = command("rate", sweep, "--anchor", "nobody")
    assert status == 2 and "nobody" in errors
    assert "did you mean early" in command("rate", sweep, "--anchor", "eraly")[2]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_curves_last_networks_are_paired_as_the_earlier_ones_are(sweep, read_only, monkeypatch, tmp_path):
    """Extra matches between unequal arms would draw the curves' ends together."""
    settings = {"games": 16, "opponents": 2, "seed": int(read_only)}
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "one"))
    if read_only:
        monkeypatch.setattr(files, "is_writable", lambda path: not path.is_relative_to(sweep))
    crossed = gz.rate_sweep(sweep, **settings).cross_table
    found = gz.rate_sweep(sweep, "random", every=2, **settings)
    names = [f"{sweep}/{x.arm}/seed-{x.seed}@{x.generation}:simulations=0" for x in found.runs.itertuples()]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
    elos = gz.tournament([*names, "random"], **settings).ratings.set_index("agent").elo
    assert found.runs.elo.tolist() == pytest.approx((elos[names] - elos["random"]).tolist(), abs=0.01)
    assert found.cross_table.equals(crossed)


def test_the_report_warns_of_a_rating_that_training_has_passed(sweep):
    for (arm, _), run in gz.sweep_runs(sweep).items():
        keep(run, "elo", {2 if arm == "late" else 4: {"elo": 0.0}})
    notes = caveats(sweep, gz.load_sweep(sweep), ["elo"])
    assert any("no final elo for late/seed-0, late/seed-1: rate" in note for note in notes)


def test_the_dry_run_points_out_a_flood_of_files(tmp_path, command):
    study = tiny.config_file(tmp_path)
    study.write_text(
        study.read_text()
        .replace("seed = 0", "seeds = [0, 1]")
        .replace("generations = 4", "generations = 30000")
    )
    assert (
        '780,000 files: with checkpoints.format = "npz" and self_play.saved_games = 0 it would be 60,000'
        in command("sweep", study, "--dry-run")[1]
    )


def runs_with(out, rows, **tables):
    return gz.sweep_runs(made_up.sweep(out, lambda _: rows, generations=len(rows) - 1, **tables)).values()


@pytest.mark.parametrize("games", [0, 1])
def test_a_cell_that_has_learnt_nothing_is_named_with_the_results(games, tmp_path, caplog):
    runs_with(tmp_path, [{"positions": 0, "games": 0}, {"positions": 8, "games": games, "loss": None}])
    gz.load_sweep(tmp_path)
    assert ("base/seed-1 has learnt nothing" in caplog.text) == (games == 0)


@pytest.mark.parametrize(
    ("end", "last", "final"), [(6, 1, 6), (40, 1, 1), (40, 5, 1), (30, 1, None), (22, 5, None)]
)
def test_a_final_figure_is_never_an_older_one(end, last, final, tmp_path):
    name = "exploitable_openings"
    rows = [{name: {20: 3, 40: 1}[n]} if n in (20, 40) else {} for n in range(end + 1)]
    for run in runs_with(tmp_path, rows):
        keep(run, "exploit", {n: {name: 12 - n} for n in (0, 4, 6)})
    table = gz.load_sweep(tmp_path)
    np.testing.assert_equal(gz.final_values(table, [name], last)[name].tolist(), [final or np.nan] * 2)
    assert any("gibbszero exploit" in note for note in caveats(tmp_path, table, [name])) == (final is None)


@pytest.mark.parametrize("tables", [{}, {"grid": {"search.simulations": [2, 4], "training.updates": [1, 2]}}])
def test_a_report_gives_no_figure_for_a_measure_that_training_has_passed(tables, tmp_path, command):
    for run in runs_with(tmp_path, [{}] * 4, **tables):
        keep(run, "mine", {1: {"mine": 7.0}, 2: {"mine": 7.0}})
    status, output, errors = command("report", tmp_path, "--measures", "mine", "--out", tmp_path / "a.svg")
    assert status == 0 and "7.0" not in output and "no final mine" in errors


@pytest.mark.parametrize(
    ("in_study", "flags", "heading"),
    [
        ([], ["--measures", "reply_C3"], "Reply C3"),
        ([], ["--measures", "Reply-c3,Q"], "Reply C3 | Q"),
        (["reply_C3"], [], "Reply C3"),
        (["Q"], [], "Q | Q"),
    ],
)
def test_a_measure_may_have_capitals(in_study, flags, heading, tmp_path, command):
    runs_with(tmp_path, [{"reply_C3": 0.5, "Q": 1.0, "q": 2.0}] * 2, measures=in_study)
    assert command("report", tmp_path, "--out", tmp_path / "a.svg", *flags)[0] == 0
    assert f"| Seeds | {heading} |\n" in (tmp_path / "arms.md").read_text()
