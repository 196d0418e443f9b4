import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tiny

import gibbszero as gz
from gibbszero.evaluation import reports
from gibbszero.evaluation.arena import venue
from gibbszero.evaluation.arena.elo import evidence
from gibbszero.evaluation.arena.fit import Result
from gibbszero.evaluation.arena.standings import Tournament

SAVED = Path(__file__).parent / "saved_runs"


def cached(run):
    return (run.path / "ratings/matches.jsonl").read_text().splitlines()


def test_rating_again_plays_only_what_is_new(copy, command):
    first = gz.rate(copy, games=40)
    before = cached(copy)
    assert first.generation.tolist() == [0, 1, 2, 3, 4] and first.elo[0] == 0 and len(before) == 10
    assert np.isfinite(first[["low", "high"]]).all(axis=None) and (first.low < first.high)[1:].all()
    status, output, errors = command("rate", copy.path, "--games", 40, "--json")
    assert status == 0 and "0 played" in errors
    assert [row["elo"] for row in json.loads(output)] == pytest.approx(first.elo.tolist())
    gz.train(tiny.CONFIG.replace({"generations": 5}), copy.path)
    gz.rate(copy, games=40)
    assert cached(copy)[:10] == before
    assert [f"{copy.path}@5" in json.loads(line)["names"] for line in cached(copy)[10:]] == [True] * 5


@pytest.mark.slow
def test_generations_may_double_and_all_networks_be_given_one_search(copy):
    rated = gz.rate(copy, doubling=True, simulations=2, search="kind=puct, c_puct=2", games=4)
    assert rated.generation.tolist() == [0, 1, 2, 4] and set(rated.search) == {"puct, 2 simulations"}


def test_several_runs_share_a_scale_on_which_learning_shows(copy, tmp_path):
    better = gz.train(
        tiny.CONFIG.replace({"generations": 24, "training.learning_rate": 0.03}), tmp_path / "better"
    )
    table = gz.rate(copy, better, games=140, every=8)
    assert table.generation.tolist() == [0, 4, 0, 8, 16, 24]
    assert table.elo[2] == 0 and table.low[5] > 30  # The two untrained networks are the same one.


def test_twins_are_one_player_whatever_they_were_trained_with(copy, tmp_path):
    changes = {
        "init_from": f"{copy.path}@4",
        "generations": 1,
        "search.value_scale": 1,
        "search.random_temp": 2,
    }
    table = gz.rate(copy, gz.train(tiny.CONFIG.replace(changes), tmp_path / "fork"), games=40)
    source, twin, heir = table[["elo", "low", "high"]].to_numpy()[4:].tolist()
    assert source == twin != heir


def test_an_anchor_other_than_generation_0_is_announced(copy, command):
    copy.saved_params.remove(0)
    status, output, errors = command("rate", copy.path, "--games", 40, "--every", 2, "--json")
    assert status == 0 and "above its generation 1" in errors
    assert [row["generation"] for row in json.loads(output)] == [1, 2, 4]


@pytest.mark.ci
def test_runs_and_other_agents_are_rated_together_above_any_of_them(copy, command):
    words = ["rate", copy.path, "random", f"{copy.path}@4:simulations=4", "--games", 40, "--every", 4]
    rows = json.loads(command(*words, "--anchor", "perfect", "--json")[1])
    assert [(row["generation"], row["search"]) for row in rows] == [
        *[(0, "none"), (4, "none"), (None, "none")],
        *[(4, "gumbel, 4 simulations"), (None, "the exact solver")],
    ]
    assert [row["elo"] < 0 for row in rows] == [True] * 4 + [False] and rows[-1]["elo_white"] == 0
    status, output, errors = command(*words, "--anchor", f"{copy.path}@4")
    assert status == 0 and "0 played, 6 cached" in errors and f"in Elo above {copy.path}@4." in output


@pytest.mark.ci
def test_a_report_draws_the_runs_own_figures(copy):
    figure = gz.report(copy, against="evaluations")
    panels = {axis.get_title(): axis for axis in figure.axes}
    x, y = panels["Against perfect play"].lines[0].get_data()
    assert (x.tolist(), y.tolist()) == (
        copy.metrics.evaluations.tolist(),
        copy.metrics.perfect_share.tolist(),
    )
    assert panels["Elo, with 95% intervals"].lines[0].get_ydata().tolist() == gz.rate(copy).elo.tolist()
    assert len(panels["generation 4"].patches) == 9 + 5
    assert (copy.path / "report.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.ci
def test_an_older_versions_matches_are_played_again_rather_than_mixed_with_new_ones(tmp_path, command):
    run = shutil.copytree(SAVED / "format-1/npz", tmp_path / "run")
    fresh = shutil.copytree(run, tmp_path / "fresh", ignore=shutil.ignore_patterns("ratings"))
    ratings = [gz.rate(folder, "random", games=8).elo.tolist() for folder in (run, fresh)]
    assert ratings[0] == ratings[1]
    assert "0 played, 3 cached" in command("rate", run, "random", "--games", 8)[2]


@pytest.mark.ci
def test_a_read_only_runs_matches_are_kept_in_the_cache(copy, command, read_only, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    before = read_only(copy.path)
    for counts in "10 played", "0 played, 10 cached":
        assert counts in command("rate", copy.path, "--games", 40)[2]
    assert tiny.contents(copy.path) == before


@pytest.mark.ci
@pytest.mark.parametrize(
    ("sweeps", "curve", "below", "above"),
    [
        ({1}, [1, 2, 3, 4], [], []),
        ({1, 2}, [2, 3, 4], [1], []),
        ({4}, [0, 1, 2, 3], [], [4]),
        ({1, 2, 3, 4}, [4], [1, 2, 3], []),
    ],
)
def test_a_report_draws_a_generation_beyond_a_clean_sweep_as_a_bound(
    copy, monkeypatch, sweeps, curve, below, above
):
    """Each generation meets the one before, and those of `sweeps` win every game."""
    scores = {n: np.ones(64) if n in sweeps else np.resize([1.0, 1, 0, 0], 64) for n in range(1, 5)}
    results = [Result(n, n - 1, evidence(games)) for n, games in scores.items()]
    held = Tournament(copy.config.game, "0", {str(n): n for n in range(5)}, {}, results, {})
    monkeypatch.setattr(reports, "rated", lambda *_: (held, held.ratings.assign(generation=range(5))))
    (axis,) = gz.report(copy, measures=["elo"]).axes
    assert axis.lines[-1].get_xdata().tolist() == curve and not axis.lines[-1].get_ydata().round(3).any()
    lower, higher = (marks.get_offsets() for marks in axis.collections[1:])
    assert (lower[:, 0].tolist(), higher[:, 0].tolist()) == (below, above)
    assert (lower[:, 1] < 0).all() and (higher[:, 1] > 0).all()
    assert [text.get_text()[:19] for text in axis.texts] == (["generation 0: below"] if 1 in sweeps else [])


@pytest.mark.ci
def test_matches_that_are_played_at_once_are_all_kept_and_the_same(copy, monkeypatch):
    found = []
    for cores in 1, 4:
        monkeypatch.setattr(venue, "own_cores", lambda count=cores: range(count))
        shutil.rmtree(copy.path / "ratings", ignore_errors=True)
        found.append((gz.rate(copy, games=40).to_json(), sorted(cached(copy))))
    assert found[0] == found[1] and len(found[0][1]) == 10


def test_rate_refuses_what_is_not_a_name():
    with pytest.raises(gz.UsageError, match="not a list"):
        gz.rate(["random", "perfect"], env="hex:size=3")


def test_a_runs_name_stays_text_in_svg(copy, command, tmp_path):
    folder = copy.path.rename(tmp_path / "<b>$\\frac{$ & --")
    assert command("report", folder, "--no-elo", "--against", "time", "--out", tmp_path / "out.svg")[0] == 0
    assert not [tag for tag in ElementTree.parse(tmp_path / "out.svg").iter() if tag.tag.endswith("}b")]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("rate RUN --games 1", "games must be"),
        ("rate RUN --search kind=puct", "needs the setting simulations"),
        ("rate RUN --search puct --simulations 2", "must be options"),
        ("rate nowhere", "does not exist"),
        ("rate RUN --anchor nobody", "unknown agent 'nobody'"),
        ("rate RUN go7", "different games"),
        ("rate random --game hex", "more agents than random"),
        ("report RUN --out x.doc", "saved as"),
    ],
)
def test_a_mistake_exits_with_2(copy, command, words, cause):
    status, _, errors = command(*(copy.path if word == "RUN" else word for word in words.split()))
    assert status == 2 and cause in errors
