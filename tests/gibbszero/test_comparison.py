import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import gibbszero as gz

SAMPLES = {"b": [1.0, 2.0, 4.0], "a": [3.0, 9.0, 4.0, 8.0, 7.5], "alone": [5.0]}
RUNS = pd.DataFrame(
    [(arm, *pair) for arm, xs in SAMPLES.items() for pair in enumerate(xs)], columns=["arm", "seed", "x"]
)


def test_intervals_agree_with_scipys_tests():
    means, gaps = gz.summarise_arms(RUNS, ["x"]), gz.compare_arms(RUNS, ["x"])
    assert means.arm.tolist() == list(SAMPLES) and (gaps.arm[0], gaps.versus[0]) == ("a", "b")
    expected = stats.ttest_1samp(SAMPLES["b"], 0).confidence_interval()
    assert (means.low[0], means.high[0]) == pytest.approx(expected)
    expected = stats.ttest_ind(SAMPLES["a"], SAMPLES["b"], equal_var=False).confidence_interval()
    assert (gaps.low[0], gaps.high[0]) == pytest.approx(expected)
    assert np.isnan(means.low[2]) and gaps.low[1:].isna().all()


def test_runs_are_interpolated_onto_one_axis():
    rows = [("a", 0, 0, 0), ("a", 0, 4, 4), ("a", 0, 10, 10), ("a", 1, 0, 0), ("a", 1, 8, 24)]
    axis = Figure().add_subplot()
    gz.draw_arms(axis, pd.DataFrame(rows, columns=["arm", "seed", "seconds", "y"]), "y", "seconds")
    assert axis.lines[0].get_xydata().tolist() == [[0, 0], [4, 8], [10, 10]]


def test_the_table_gives_differences_from_the_first_arm():
    assert gz.arms_table(RUNS[RUNS.arm != "alone"], ["x"], digits=1).splitlines()[2:] == [
        "| `b` | 2.3 ± 3.8 |",
        "| `a` | 6.3 (+4.0 ± 3.6) |",
    ]


def test_paired_differences_go_seed_by_seed():
    gap = gz.compare_arms(RUNS[::-1][1:], "x", paired=True).iloc[0]
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_rel(SAMPLES["b"], SAMPLES["a"][:3]).confidence_interval()
    )


def test_generations_are_not_taken_for_seeds():
    with pytest.raises(gz.UsageError, match="choose one generation"):
        gz.summarise_arms(RUNS.assign(seed=0), ["x"])


def test_many_arms_take_no_more_calls_of_scipy_than_few(monkeypatch):
    def spy(self, *arguments, **options):
        asked.append((self.name, np.size(arguments[0])))
        return survival(self, *arguments, **options)

    def work(arms):
        asked.clear()
        values = np.random.default_rng(0).normal(size=3 * arms)
        runs = pd.DataFrame({"arm": np.arange(arms).repeat(3), "seed": [0, 1, 2] * arms, "x": values})
        assert gz.compare_arms(runs, ["x"]).more_seeds.count() == arms * (arms - 1) / 2
        return len(asked), sum(size for name, size in asked if name == "nct")

    asked, survival = [], stats.rv_continuous.sf
    monkeypatch.setattr(stats.rv_continuous, "sf", spy)
    assert work(12) == work(40)


def test_seeds_that_all_agree_are_not_tested():
    runs = pd.DataFrame({"arm": [*"aaabbb"], "seed": [0, 1, 2] * 2, "x": [0.1] * 3 + [0.7] * 3})
    (gap,) = gz.compare_arms(runs, ["x"]).itertuples()
    assert gap.low == gap.high == pytest.approx(0.6) and np.isnan(gap.p) and not gap.stands


def shares(values, name="cache_hit_share"):
    """A row of `values` is an arm's seeds."""
    arms, seeds = np.indices(np.shape(values))
    return pd.DataFrame({"arm": arms.ravel(), "seed": seeds.ravel(), name: np.ravel(values)})


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize(("a", "b"), [(10, 10), (45, 5), (98, 2), (1, 19), (970, 30), (2, 2)])
def test_a_shares_interval_stays_within_its_limits_and_covers_the_truth(a, b, seeds):
    means = gz.summarise_arms(shares(np.random.default_rng(0).beta(a, b, (8000, seeds))), "cache_hit_share")
    assert means.low.min() >= 0 and means.high.max() <= 1
    assert 0.925 < ((means.low <= a / (a + b)) & (a / (a + b) <= means.high)).mean() < 0.975


@pytest.mark.parametrize("name", ["wrong_resignation_share", "black_win_rate", "block_four", "my_share"])
def test_shares_at_their_limits_have_intervals_within_them(name):
    runs = shares([[1, 1.0000001], [0, 0], [0.02, 0.9], [1, 0.5], [0.4, np.nan]], name)
    means, gaps = gz.summarise_arms(runs, name), gz.compare_arms(runs, name)
    assert (means.low.min(), means.high.max(), gaps.low.min(), gaps.high.max()) == (0, 1, -1, 1)
    assert (means.low[:4] <= means["mean"][:4]).all() and (means["mean"][:4] <= means.high[:4]).all()
    assert np.isnan(means.low[4])


def test_a_measure_in_percent_is_no_share_whatever_its_name():
    means = gz.summarise_arms(shares([[40, 50, 90]], "my_share"), "my_share")
    assert (means.low[0], means.high[0]) == pytest.approx(
        stats.ttest_1samp([40, 50, 90], 0).confidence_interval()
    )


def test_tables_and_figures_show_both_ends_of_a_shares_interval():
    # By hand: the log odds are ln 19 = 2.944 ± 4.303 * 0.02887 / (0.95 * 0.05), or 0.329 to 5.559.
    runs = shares([[0.9, 0.95, 1]])
    assert "| 0.950 [0.582, 0.996] |" in gz.arms_table(runs, "cache_hit_share")
    assert "95 {[}58, 100]" in gz.paper_table(runs, "cache_hit_share", "latex")
    finals, curves = Figure().subplots(2)
    gz.draw_finals(finals, runs, "cache_hit_share")
    assert finals.collections[0].get_segments()[0][:, 0] == pytest.approx([0.582, 0.996], abs=1e-3)
    course = pd.concat(shares([[1, 1, 1, 1, 0.5]]).assign(generation=n) for n in (0, 1))
    gz.draw_arms(curves, course, "cache_hit_share")
    assert 0.9 < curves.collections[0].get_paths()[0].vertices[:, 1].max() < 1
