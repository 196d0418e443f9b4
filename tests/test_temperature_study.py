"""The temperature study's detectors and verdict rules, on faults and effects that are planted."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import agents
import envs
import gibbszero as gz
from agents.games import pad_records
from agents.solvers import solver_for
from experiments.temperature import courses, holds, locks, protocol, run, verdicts

HEX = envs.from_spec("hex:size=3")


class Stubborn(agents.Agent):
    """Puts 0.9 on the first legal move from `start` on, and gives every position the same value."""

    start: float = 0.0
    value: float = -1.0

    def decide(self, keys, states, moves):
        legal = jax.vmap(self.env.legal_action_mask)(states)
        action = jnp.where(legal, (jnp.arange(9) - self.start) % 9, 9).argmin(-1)
        policy = 0.9 * (jnp.arange(9) == action[:, None]) + 0.1 * legal / legal.sum(-1, keepdims=True)
        return agents.unsearched(action, policy, jnp.full(len(keys), self.value))


def records(*games):
    return pad_records([[HEX.parse_move(move) for move in game.split()] for game in games], (len(games), 9))


GAMES = records("b2 a1 b1 c1 b3", "a1 b2 b1 a2 a3 c2", "b2 a1 c1 b1 a3")


def course(starts):
    return [
        courses.Generation(number, Stubborn(env=HEX, start=float(start)), GAMES, 0.5)
        for number, start in enumerate(starts, 1)
    ]


def test_the_positions_met_and_their_winning_moves_are_the_solvers():
    met = locks.meet(solver_for(HEX), GAMES)
    assert met.games.sum(1).tolist() == [5, 6, 5] and sorted(met.games.sum(0))[-3:] == [2, 2, 3]
    for row in range(met.positions.size):
        assert (met.wins[row] == (solver_for(HEX).solve(met.positions.state(row)).values > 0)).all()


def test_a_sure_policy_is_premature_only_where_its_value_is_wrong():
    met = locks.meet(solver_for(HEX), GAMES[:1])  # Black wins all along, and makes three moves of the five.
    gloomy, hopeful = (locks.first_sight(Stubborn(env=HEX, value=value), met) for value in (-1.0, 1.0))
    assert (gloomy["concentrated"], gloomy["premature"], hopeful["premature"]) == (1, 0.6, 0.4)


@pytest.mark.parametrize(
    ("starts", "locked"),
    [
        ([0] * 40, True),
        ([0] * 29 + [4] + [0] * 10, False),
        ([4] * 19 + [0] * 21, True),
        ([0] * 39 + [8], False),
    ],
)
def test_a_losing_top_move_is_locked_only_if_it_lasts_the_whole_stretch(starts, locked):
    """a1 and c3 lose the empty board, which every game meets, and b2 wins it."""
    curve = protocol.curve(course(starts), protocol.Protocol(every=10, sight=10))
    assert curve.locked.isna().tolist() == [True, True, True, False]
    assert (curve.locked.iloc[-1] == 1) == locked


@pytest.mark.parametrize(
    ("attacks", "expected"),
    [
        ("oo oo oo oo", (4, 0, 0)),
        ("xo ox xo ox", (0, 0, 0)),
        ("oP Px xx ox", (1, 1, 0.5)),
        ("oo oo xx oo oo xo", (4, 3, 1)),
    ],
)
def test_only_an_opening_that_was_learnt_can_fall(attacks, expected):
    assert holds.falls(attacks.split()) == expected


def test_a_perfect_white_holds_every_opening_and_a_stubborn_one_none():
    env = envs.from_spec("hex:size=3,swap=true")
    perfect = gz.load_agent("perfect", env)
    assert "x" not in holds.attack(perfect, solver_for(env), 2000)
    assert holds.attack(Stubborn(env=HEX), solver_for(HEX), 2000) == "x" * 9


def made_up_runs(shift, seed=0, seeds=8, evenness=0.7):
    """Every warm arm is moved by `shift` standard deviations, the way that its claim expects."""
    draw, rows = np.random.default_rng(seed), []
    for study, cold, warm in verdicts.SETTINGS.values():
        for arm, moved in (cold, 0), (warm, shift):
            for _ in range(seeds):
                found = {rule.measure: 0.02 * (draw.normal() + rule.sign * moved) for rule in verdicts.RULES}
                rows.append({"study": study, "arm": arm, **found, "evenness": evenness + found["evenness"]})
    return dict(list(pd.DataFrame(rows).groupby("study")))


@pytest.mark.parametrize(("shift", "verdict"), [(0, "Not reproduced"), (5, "Reproduced"), (-5, "Reversed")])
def test_verdicts_follow_a_planted_effect(shift, verdict):
    assert set(verdicts.judge(made_up_runs(shift)).verdict) == {verdict}


def test_a_gain_in_evenness_is_not_yet_a_fair_share():
    found = verdicts.judge(made_up_runs(5, evenness=0.2))
    assert set(found.verdict[found.claim == 5]) == {"More even, but not fair"}


def test_intervals_are_welchs_and_a_detectable_effect_is_caught_as_often_as_said():
    runs = made_up_runs(0)
    found, go = verdicts.judge(runs), runs["go4"].groupby("arm").unlearning
    low, high = stats.ttest_ind(
        go.get_group("sai"), go.get_group("t1"), equal_var=False
    ).confidence_interval()
    row = found[found.setting == "Go 4x4"].iloc[0]
    assert (row.gap - row.half, row.gap + row.half) == pytest.approx((low, high))
    shift = found.detectable.mean() / 0.02
    ps = pd.concat(verdicts.judge(made_up_runs(shift, seed)).p for seed in range(1, 16))
    assert (ps < 0.05 / len(found)).mean() == pytest.approx(verdicts.POWER, abs=0.1)


def test_the_models_claims_fail_on_a_search_that_ignores_the_temperature():
    model = pd.read_csv(verdicts.RESULTS / "model.csv")
    assert verdicts.model_claims(model) == {1: True, 2: True}
    assert verdicts.model_claims(model.assign(share=1.0)) == {1: False, 2: False}


@pytest.mark.slow
def test_a_run_measures_alike_from_its_folder_and_is_not_made_twice(tmp_path, monkeypatch, capsys):
    text = (run.HERE / "table.toml").read_text()
    grid, seeds = (
        text[text.index("[grid]") : text.index("# Every")],
        text[text.index("seeds") : text.index("measures =")],
    )
    for old, new in {grid: "", seeds: "seeds = [0]\n", "generations = 100": "generations = 10"}.items():
        text = text.replace(old, new)
    (tmp_path / "table.toml").write_text(text)
    monkeypatch.setattr(run, "HERE", tmp_path)
    gz.sweep(tmp_path / "table.toml", tmp_path / "sweep")

    def measured(out, *more):
        monkeypatch.setattr(sys, "argv", ["run", "table", "--out", str(tmp_path / out), *more])
        run.main()
        return (tmp_path / out / "table.csv").read_text()

    first = measured("trained")
    assert "base/seed-0" in capsys.readouterr().out
    assert measured("trained") == first and "base/seed-0" not in capsys.readouterr().out
    assert measured("saved", "--sweep", str(tmp_path / "sweep")) == first


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--arms t1 hot", "no arm hot. Its arms are: t1 sai"),
        ("--out go4.csv", "File exists"),
        ("--out .", "something other than this study's runs"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (mine := tmp_path / "go4.csv").write_text("my,own\n")
    monkeypatch.setattr(sys, "argv", ["run", "go4", *arguments.split()])
    with pytest.raises(SystemExit):
        run.main()
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "my,own\n"
