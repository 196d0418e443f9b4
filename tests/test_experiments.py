"""The studies' pages say what their committed results hold."""

import functools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gibbszero as gz
from experiments.evidence import judging, pages
from experiments.temperature.measure import concentration
from gibbszero.evaluation.arena import elo

ROOT = Path(__file__).parents[1]


def test_a_float32_share_of_exactly_the_threshold_has_not_passed_it():
    shares = np.float32([0.8, 0.81]).astype(float)  # As a metric comes back from its JSON line.
    curve = pd.DataFrame({"generation": [0, 1], "opening_merged_top_share": shares, "value_sign_accuracy": 1})
    assert concentration(curve)["concentrated_at"] == 1


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("study", ["hex5", "gumbel"])
def test_each_runs_thresholds_follow_from_its_curve(study, dtype):
    runs = pages.read("temperature", f"{study}-runs").set_index(["arm", "seed"])
    curves = pages.read("temperature", f"{study}-curves")
    curves = curves.astype(dict.fromkeys(curves.select_dtypes(float), dtype))
    for key, curve in curves.groupby(["arm", "seed"]):
        found = concentration(curve)
        assert found == pytest.approx(runs.loc[key, list(found)].to_dict(), nan_ok=True), key


@functools.cache
def tables_of(study):
    return pages.tables(study)


@pytest.mark.parametrize("study", pages.PAGES)
def test_a_pages_tables_are_those_of_its_results(study):
    path = ROOT / "experiments" / study
    page = (path / "README.md" if path.is_dir() else path).read_text()
    tables = [table.strip() for table in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)]
    measured = [table for table in tables if re.search(r"\d\.\d{3}|±|\d, \d+, \d", table)]
    expected = tables_of(study)
    assert [table for table in tables if table in expected + measured] == expected, (
        f"run: python -m experiments.evidence.pages {study}"
    )


def test_differences_are_those_that_a_sweeps_report_gives():
    runs = pages.read("temperature", "hex5-runs")
    for names, paired in (["t1", "t1.25"], False), (["left-alone", "rescued"], True):
        table = judging.arms(runs, {"hard_searched": ""}, names, paired=paired)
        rows = pd.concat(runs[runs.arm == name] for name in names)
        theirs = gz.arms_table(rows.assign(hard_share=rows.hard_searched), ["hard_share"], paired=paired)
        assert table[1][1] in theirs and table[2][1].text in theirs


@pytest.mark.parametrize("wins", [30, 47, 60])
def test_a_matchs_p_is_five_percent_where_its_interval_ends_at_an_even_score(wins):
    """And so below that exactly when the interval leaves 0 Elo out."""
    score, z = wins / 80, 1.959964
    worth = (z / (2 * score - 1)) ** 2
    found = elo.difference(elo.Evidence(80, score, worth))
    assert min(abs(found.low), abs(found.high)) < 1e-3
    assert judging.match_p(score, found.low) == pytest.approx(0.05, abs=1e-4)


def test_a_difference_that_stands_alone_may_fall_among_the_many_of_a_page():
    def table(*ps):
        return [["Arm"], *([judging.Tested("x", p)] for p in ps)]

    assert "**x**" in judging.markdown([table(0.04)])[0]
    first, second = judging.markdown([table(0.04), table(0.001, 0.5, 0.9)])
    assert "**" not in first and second.count("**x**") == 1


@pytest.mark.parametrize(
    ("study", "table", "row", "column", "stands"),
    [
        ("gumbel", 0, "2", "Gumbel", True),
        ("gumbel", 0, "2", "Tuned PUCT", True),
        ("gumbel", 0, "16", "Usual PUCT", True),
        ("gumbel", 1, "2", "Usual PUCT", True),
        ("gumbel", 1, "4", "Usual PUCT", True),
        ("gumbel", 1, "4", "Tuned PUCT", False),
        ("gumbel", 1, "16", "Usual PUCT", False),
        ("gumbel", 1, "16", "Tuned PUCT", True),
        ("gumbel", 1, "32", "Tuned PUCT", True),
        ("temperature", 1, "`t1.25`", "Strength lost", False),
        ("temperature", 1, "`t1.25`", "White", True),
        ("temperature", 1, "`t1.25`", "Black", True),
        ("temperature", 1, "`openings`", "Strength lost", True),
        ("temperature", 1, "`sampled`", "Strength lost", False),
        ("temperature", 2, "`remedy`", "Strength lost", True),
        ("temperature", 2, "`remedy`", "White", True),
        ("temperature", 3, "`t1.25`", "Black", True),
        ("temperature", 3, "`sai`", "Strength lost", True),
        ("temperature", 3, "`remedy`", "Strength lost", True),
        ("temperature/further.md", 1, "`t1.25`", "Alone", True),
        ("temperature/further.md", 5, "`t1.25`", "Alone", False),
        ("temperature/further.md", 6, "PUCT, 8", "T = 1.5", False),
        ("temperature/further.md", 6, "PUCT, 32, 128", "T = 1.25", False),
        ("temperature/further.md", 6, "PUCT, 32, 128", "T = 1.5", True),
        ("temperature/further.md", 8, "T = 2", "Beaten after two moves", True),
        ("efficiency", 0, "`wide`", "Elo", True),
        ("efficiency", 0, "`rising`", "Elo", True),
        ("efficiency", 0, "`dense`", "Elo at equal seconds", True),
        ("efficiency", 0, "`klent`", "Elo", False),
        ("efficiency", 0, "`no_planes`", "Elo", False),
        ("efficiency", 1, "`no_planes`", "The value's squared error", True),
        ("efficiency", 1, "`tree`", "The value's squared error", True),
        ("efficiency", 2, "`no_ownership`", "Elo", False),
        ("renju", 0, "`forcing`", "Defence", True),
        ("renju", 0, "`forcing`", "Score", False),
        ("renju", 0, "`extensions`", "Defence", True),
        ("renju", 1, "`solver`", "Score", True),
        ("renju", 2, "`solver`", "Score", False),
        ("othello", 0, "No priors", "Elo (95% interval)", True),
        ("othello", 0, "No reuse", "Elo (95% interval)", False),
        ("othello", 0, "Batches of 4", "Elo (95% interval)", False),
        ("othello", 0, "Batches of 16", "Elo (95% interval)", False),
    ],
)
def test_the_differences_that_verdicts_rest_on(study, table, row, column, stands):
    """If new results change one, its page's verdict has to change too."""
    heading, *rows = (line[2:-2].split(" | ") for line in tables_of(study)[table].splitlines())
    assert next(cells for cells in rows if cells[0] == row)[heading.index(column)].startswith("**") == stands


def test_the_connect_four_study_trains_the_shipped_preset_and_the_readme_has_its_errors():
    ours = gz.load_study(ROOT / "experiments/connect4/study.toml").arms["ours"].config
    preset = gz.preset("connect4")
    assert ours.training == preset.training
    assert (ours.search, ours.network, ours.self_play) == (preset.search, preset.network, preset.self_play)
    ends = pages.read("connect4", "errors").query(f"arm == 'ours' and generation == {preset.generations}")
    errors = " and ".join(f"{share:.1%}" for share in ends.searched_beginning_hard_error_share)
    assert f"err in {errors} of" in (ROOT / "README.md").read_text()


def test_a_shares_interval_is_the_products_and_stays_within_0_and_1():
    scores = pd.Series([0.37, 0.845, 0.675], name="score")
    runs = pd.DataFrame({"arm": "a", "seed": range(3), "won_share": scores})
    assert judging.mean(scores, 2) == "0.63 [0.12, 0.96]"
    assert judging.mean(scores) in gz.arms_table(runs, ["won_share"])
    assert judging.mean(scores.rename("elo"), 2) == "0.63 ± 0.60"
