"""Arms at equal compute: their means where seeds spend differently, the frontier, and their budgets."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gibbszero as gz
from gibbszero.sweeps.caveats import _budgets, _overspent


def table_of(rows):
    return pd.DataFrame(rows, columns=["arm", "seed", "finished", "flops", "elo"])


@pytest.mark.parametrize(("better", "pick"), [("higher", max), ("lower", min)])
def test_the_frontier_is_the_best_mean_within_each_compute(better, pick):
    random, rows, points = np.random.default_rng(0), [], []
    for arm, cost in enumerate([1, 2, 3, 8, 20]):
        for n in sorted(random.choice(range(1, 30), 8, replace=False)):
            seeds = random.normal((1 if better == "higher" else -1) * np.log(n * cost), 1, 3)
            rows += [(f"arm{arm}", seed, True, n * cost, value) for seed, value in enumerate(seeds)]
            points.append((n * cost, sum(seeds) / 3, f"arm{arm}"))
    found = gz.frontier(table_of(rows).sample(frac=1, random_state=0), "elo", better=better)
    assert found.arm.nunique() > 2 and found.flops.is_unique and found["mean"].is_unique
    for compute, _, _ in points:
        mean, arm = pick((mean, arm) for spent, mean, arm in points if spent <= compute)
        last = found[found.flops <= compute].iloc[-1]
        assert (last["mean"], last.arm, last.seeds) == (pytest.approx(mean), arm, 3)


def test_no_point_rests_on_a_lucky_seed():
    rows = [("lucky", 0, True, 103, 900), ("lucky", 1, True, 100, -900)]
    rows += [("steady", 0, True, 101, 10), ("steady", 1, True, 104, 30), ("early", 0, False, 50, 999)]
    found = gz.frontier(table_of(rows), "elo")
    assert found[["flops", "arm", "mean"]].to_numpy().tolist() == [[103, "lucky", 0], [104, "steady", 20]]
    gz.draw_arms(axis := Figure().add_subplot(), table_of(rows), "elo", "flops")
    assert axis.lines[0].get_xydata().tolist() == [[103, 0]]


def test_a_rating_that_training_has_passed_is_not_held():
    rows = [("a", 0, True, 10, 0), ("a", 0, True, 20, 500), ("a", 1, True, 10, 100), ("a", 1, True, 20, None)]
    assert gz.frontier(table_of(rows), "elo")["mean"].tolist() == [50]


@pytest.mark.parametrize("unit", ["flops", "evaluations"])
@pytest.mark.parametrize(
    ("small", "large", "spent", "warning"),
    [
        ((None, 100), (None, 100), 101, None),
        ((90, 100), (20, 100), 101, None),
        ((None, 100), (None, 110), 101, "100 {unit} for small; 110 {unit} for large"),
        ((50, 100), (50, 100), 60, "50 generations for small; 100 {unit} for large"),
    ],
)
def test_arms_of_unequal_length_may_have_one_budget(unit, small, large, spent, warning):
    rows = [("small", 0, True, 50, spent), ("large", 0, True, 5, 115)]
    table = pd.DataFrame(rows, columns=["arm", "seed", "finished", "generation", unit])
    limits = {"small": small, "large": large}
    rules = {
        arm: {"generations": most, "seconds": None, unit: limit} for arm, (most, limit) in limits.items()
    }
    expected = [f"The budgets differ: {warning.format(unit=unit)}"] if warning else []
    assert list(_budgets(rules, table)) == expected


@pytest.mark.parametrize(
    ("limit", "spent", "warnings"), [(100, 108, []), (100, 255, ["large spent 150% more"]), (250, 255, [])]
)
def test_arms_that_pass_one_budget_by_very_different_amounts_are_named(limit, spent, warnings):
    rows = [("small", 0, True, 102, 0), ("large", 0, True, spent, 0), ("cut", 0, True, 10, 0)]
    rules = {"small": {"flops": 100}, "large": {"flops": limit}, "cut": {"flops": 100, "generations": 1}}
    assert [note.partition(" flops than small")[0] for note in _overspent(rules, table_of(rows))] == warnings


def test_a_fork_is_not_credited_with_what_its_source_learnt():
    rows = [("fresh", 0, True, 10, 0), ("fresh", 0, True, 20, 300), ("fork", 0, True, 10, 400)]
    table = table_of(rows).assign(init_from=["", "", "fresh/seed-0@2"])
    assert gz.frontier(table, "elo")["mean"].tolist() == [0, 300]
    gz.draw_frontier(axis := Figure().add_subplot(), table, "elo")
    assert [line.get_label() for line in axis.lines] == ["fresh", "Frontier"]
    assert gz.frontier(table.assign(init_from="hex5"), "elo")["mean"].tolist() == [400]
