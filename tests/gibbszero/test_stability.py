"""The measures of unlearning catch a planted fault, and find none in a steady run."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given, strategies

import agents
import envs
import gibbszero as gz
from agents import arena
from gibbszero.evaluation.grading import narrowing
from gibbszero.evaluation.stability import falls

HEX, SWAP = envs.from_spec("hex:size=3"), envs.from_spec("hex:size=3,swap=true")


class Stubborn(agents.Agent):
    """Puts `sure` on the first legal move from its colour's cell on, and gives every position one value."""

    black: float = 0.0
    white: float = 0.0
    sure: float = 0.9
    value: float = -1.0

    def decide(self, keys, states, moves):
        legal, cells = jax.vmap(self.env.legal_action_mask)(states), jnp.arange(self.env.num_actions)
        start = jnp.where(jax.vmap(self.env.current_player)(states) == 0, self.black, self.white)
        action = jnp.where(legal, (cells - start[:, None]) % len(cells), 99).argmin(-1)
        even = legal / legal.sum(-1, keepdims=True)
        policy = self.sure * (cells == action[:, None]) + (1 - self.sure) * even
        return agents.unsearched(action, policy, jnp.full(len(keys), self.value))


class Split(agents.Agent):
    """Plays each colour as another agent."""

    black: agents.Agent = None
    white: agents.Agent = None

    def decide(self, keys, states, moves):
        found = (agent.decide(keys, states, moves) for agent in (self.black, self.white))
        return jax.vmap(envs.base.choose)(jax.vmap(self.env.current_player)(states) == 0, *found)


def curve(*values, measure="white_strength"):
    return pd.DataFrame({"generation": 10 * np.arange(len(values)), measure: values})


def test_a_panels_scores_are_those_of_matches_against_its_members(copy):
    members = [f"{copy.path}@0", f"{copy.path}@2", Stubborn(env=HEX), Stubborn(env=HEX, black=4.0, white=6.0)]
    alone = [gz.load_agent(one, simulations=0) if isinstance(one, str) else one for one in members]
    matches = [gz.match(f"{copy.path}:simulations=0", one, openings="all") for one in alone]
    expected = {
        "black_strength": np.mean([match.summary()["as_black"]["wins"] / 9 for match in matches]),
        "white_strength": np.mean([match.summary()["as_white"]["wins"] / 9 for match in matches]),
    }
    panel = gz.Panel(members)
    assert panel.scores(copy.path) == pytest.approx(expected) and 0 < expected["white_strength"] < 1
    gz.measure(copy, panel.strength, every=4)
    assert copy.metrics.iloc[-1][list(expected)].to_dict() == pytest.approx(expected)
    other = gz.Panel(members[:2])
    assert (
        gz.measure(copy, other.strength, every=4).iloc[-1, 1:].to_dict()
        == other.scores(copy.path)
        != expected
    )


def test_a_white_that_forgets_relapses_against_the_panel_and_a_steady_one_does_not():
    perfect, poor = gz.load_agent("perfect", SWAP), Stubborn(env=SWAP)
    panel = gz.Panel([perfect, "random"])
    steady, forgetful = (
        panel.scores(Split(env=SWAP, black=perfect, white=white)) for white in (perfect, poor)
    )
    assert steady["white_strength"] == 1 and steady["black_strength"] == forgetful["black_strength"]
    run = pd.DataFrame([steady, steady, forgetful, steady]).rename_axis("generation").reset_index()
    assert gz.relapses(run)[["peak", "trough"]].to_numpy().tolist() == [[1, 2]]
    assert gz.relapses(run, "black_strength", learnt=0).empty and gz.relapses(run.drop(2)).empty


def test_a_member_with_a_temperature_samples_its_moves():
    cold, hot = Stubborn(env=HEX, sure=0.01), Stubborn(env=HEX, sure=0.01, temperature=1.0)
    starts = arena.random_openings(HEX, jax.random.key(0), 32, 0)
    team = arena.Team.of([cold, hot])
    found = np.asarray(arena.black_rewards(team, cold, starts, jax.random.key(0)))
    assert len(set(found[:16])) == 1 and set(found[16:]) == {-1, 1}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"agents": []}, "at least one"),
        ({"agents": ["random"]}, "needs a game"),
        ({"agents": [3]}, "not int"),
        ({"agents": [Stubborn(env=HEX), Stubborn(env=SWAP)]}, "the panel plays hex:size=3,swap=false"),
        ({"agents": ["random"], "env": HEX, "openings": 0}, "openings"),
        ({"agents": ["random"], "env": "cards"}, "give a number of `openings`"),
    ],
)
def test_a_panel_that_cannot_be_is_refused(given, cause):
    with pytest.raises(gz.UsageError, match=cause):
        gz.Panel(**given)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0.1, 0.5, 0.9, 0.85, 0.9, 0.8), []),
        ((0.1, 0.5, 0.1, 0.5), []),
        ((0.95, 0.8), [(0, 0, 10)]),
        ((0.9, 0.88, 0.8, np.nan, 0.5, 0.6, 0.4, 0.9), [(0, 10, 60)]),
        ((0.9, 0.7, 0.86, 0.6, 0.7), [(0, 0, 10), (20, 20, 30)]),
    ],
)
def test_a_relapse_is_a_deep_fall_from_what_was_learnt(values, expected):
    found = gz.relapses(curve(*values))
    assert [*zip(found.peak, found.onset, found.trough, strict=True)] == expected
    assert found.depth.tolist() == pytest.approx([values[a // 10] - values[b // 10] for a, _, b in expected])


def test_a_partial_recovery_does_not_hide_a_deeper_fall():
    assert gz.relapses(curve(0.9, 0.3, 0.55, 0.1, 0.1)).depth.tolist() == [pytest.approx(0.8)]


@given(strategies.lists(strategies.integers(0, 20), max_size=12))
def test_there_is_a_relapse_exactly_if_a_learnt_value_is_ever_followed_by_one_far_below(steps):
    has_one = any(high >= 12 and high - low >= 3 for n, high in enumerate(steps) for low in steps[n:])
    assert gz.relapses(curve(*np.divide(steps, 20.0))).empty != has_one


def test_a_sweeps_runs_relapse_apart_and_draws_are_no_wins_for_white():
    runs = [
        curve(0.0, 0.0, measure="black_win_rate").assign(arm="a", seed=seed, draw_rate=draws)
        for seed, draws in enumerate(([0, 0], [0.5, 0.5], [0, 0.5]))
    ]
    found = gz.relapses(pd.concat(runs), "white_win_rate", learnt=0.9, fall=0.4)
    assert found[["arm", "seed", "depth"]].to_numpy().tolist() == [["a", 2, 0.5]]
    with pytest.raises(gz.UsageError, match="a generation twice"):
        gz.relapses(pd.concat(runs).drop(columns="seed"), "white_win_rate")
    with pytest.raises(gz.UsageError, match="measure it first"):
        gz.relapses(runs[0])


def test_a_fall_is_put_down_to_the_colour_that_changed():
    perfect, poor = gz.load_agent("perfect", SWAP), Stubborn(env=SWAP, white=3.0)
    starts = arena.random_openings(SWAP, jax.random.key(0), 1, 0)

    def cause(earlier, later):
        return falls.split_fall(*(Split(env=SWAP, black=b, white=w) for b, w in (earlier, later)), starts)

    lost = Stubborn(env=SWAP, black=8.0, white=3.0)
    assert cause((perfect, perfect), (perfect, poor)) == {"new_line": 0, "unlearnt": 1}
    assert cause((lost, poor), (perfect, poor)) == {"new_line": 1, "unlearnt": 0}
    assert cause((perfect, perfect), (perfect, perfect)) == {"new_line": 0, "unlearnt": 0}


@pytest.mark.ci
def test_a_relapses_cause_adds_up_to_the_fall_in_self_play(tmp_path):
    """The last generation samples no move, so that one colour wins all its games."""
    lanes = {"games": 64, "moves": 150, "random_opening": 0}
    changes = {"self_play": lanes, "schedules.search.random_temp": "1:1,2:0"}
    run = gz.train(tiny.CONFIG.replace(changes), tmp_path)
    wins = run.metrics.black_win_rate
    assert abs(wins[4] - wins[1]) > 0.15
    assert sum(gz.relapse_cause(run, 1, 4, 1024).values()) == pytest.approx(wins[4] - wins[1], abs=0.07)
    for onset, trough in (0, 4), (3, 2), (1, 9):
        with pytest.raises(gz.UsageError):
            gz.relapse_cause(run, onset, trough)


def test_the_cause_is_sought_in_the_networks_that_began_the_games(copy, monkeypatch):
    """These games are about a generation long."""
    monkeypatch.setattr(falls, "split_fall", lambda earlier, later, starts: [earlier.params, later.params])
    chex.assert_trees_all_equal(gz.relapse_cause(copy, 2, 4), [copy.params(0), copy.params(2)])


def met(*games):
    lines = [HEX.notation_at().parse_line(game.split()) for game in games]
    return narrowing.meet(gz.solver_for(HEX), [line[:count] for line in lines for count in range(len(line))])


def test_the_positions_met_and_their_perfect_moves_are_the_solvers():
    found = met("b2 a1 b1 c1 b3", "a1 b2 b1 a2 a3 c2", "b2 a1 c1 b1 a3")
    assert found.times.sum() == 16 and sorted(found.times)[-4:] == [1, 2, 2, 3]
    for row in range(found.positions.size):
        values = gz.solver_for(HEX).solve(found.positions.state(row)).values
        assert (found.perfect[row] == (values == np.nanmax(values))).all()
        assert found.worth[row] == np.nanmax(values)


def test_a_policy_that_is_sure_too_soon_is_caught_and_a_sound_or_open_one_is_not():
    game = met("b2 a1 b1 c1 b3")  # Black wins all along, and makes three moves of the five.
    gloomy, hopeful, unsure = (
        narrowing.judge(Stubborn(env=HEX, value=value, sure=sure), game)
        for value, sure in ((-1.0, 0.9), (1.0, 0.9), (-1.0, 0.0))
    )
    assert (gloomy["concentrated_share"], gloomy["premature_share"]) == (1, 0.6)
    assert (hopeful["value_right_share"], hopeful["premature_share"]) == (0.6, 0.4)
    assert gloomy["confident_mistake_share"] >= 0.2  # a1 loses the empty board.
    assert (unsure["concentrated_share"], unsure["premature_share"]) == (0, 0)
    assert narrowing.judge(Stubborn(env=HEX, black=4.0), met("b2"))["own_evenness"] < 0.3
    assert unsure["own_evenness"] == pytest.approx(1)
    sound = narrowing.judge(gz.load_agent("perfect", HEX), game)
    assert sound["value_right_share"] == 1 and sound["concentrated_share"] > 0
    assert sound["premature_share"] == sound["confident_mistake_share"] == 0


def test_concentration_is_a_measure_of_the_moves_that_were_searched(copy):
    found = gz.measure(copy, gz.concentration, every=4).set_index("generation")
    agent, right = gz.load_agent(copy.path, simulations=0), []
    for game in copy.games(4):
        for count in range(game["opening"], len(game["moves"])):
            state = HEX.play(game["moves"][:count])
            right.append(agent.analyze(state).value * np.nanmax(gz.solver_for(HEX).solve(state).values) > 0)
    assert found.value_right_share[4] == pytest.approx(np.mean(right)) and found.loc[0].isna().all()
