"""`search.score_weight`, against margins that are counted by hand or by replaying a game."""

import math

import jax
import numpy as np
import pytest
from playing import stack
from searching import made_up_evaluator, run_search

import agents
import envs
import gibbszero as gz
from agents.agent import SearchingAgent
from agents.search import SearchSettings, gumbel, puct
from agents.search.utility import utility
from agents.settings import SettingError

GO = envs.make("go", size=3, komi=0.5)
PASS = 9


def worth(margin, weight, actions=10):
    return np.sign(margin) * (1 - weight) + weight * np.tanh(margin / math.sqrt(actions))


@pytest.mark.parametrize(
    ("moves", "margin"), [("b2 pass pass", 8.5), ("b2 a1 pass pass", -0.5), ("b2 a1", 0)]
)
@pytest.mark.parametrize("weight", [0.0, 0.3, 1.0])
def test_a_result_is_worth_more_the_larger_its_margin(moves, margin, weight):
    black = worth(margin, weight)
    np.testing.assert_allclose(utility(GO, GO.play(moves), weight), [black, -black], atol=1e-6)


def test_a_forfeit_is_a_loss_for_the_side_that_leads():
    assert utility(GO, GO.step(GO.play("b2 pass"), 4), 0.9)[0] < 0


def test_a_game_without_a_score_keeps_its_rewards():
    game = envs.make("hex", size=3)
    assert utility(game, game.play("b1 a1 b2 a2 b3"), 0.5).tolist() == [1, -1]


@pytest.mark.parametrize("backend", ["gibbszero", "mctx"])
def test_a_search_values_the_last_pass_by_its_margin(backend):
    states = stack([GO.play(moves) for moves in ("b2 pass", "b2 a1 pass", "b2 a1 c3 pass")])
    found = run_search(GO, states, backend=backend, score_weight=0.4).analysis
    np.testing.assert_allclose(found.values[:, PASS], worth(np.array([8.5, 0.5, 0.5]), 0.4), atol=1e-6)


def test_the_value_learns_the_same_worth():
    changes = {
        "game": "go:size=3,komi=0.5",
        "search": {"simulations": 2, "score_weight": 0.4},
        "network": {"blocks": 1, "channels": 4},
        "self_play": {"games": 16, "moves": GO.max_steps},
        "grading": {"suite": "none", "hold_out": False},
    }
    learner, key = gz.make_learner(gz.Config().replace(changes)), jax.random.key(0)
    state = agents.start_run(learner, key)
    experience, tally = jax.jit(learner.self_play)(state.params, state.experience, jax.random.split(key, 16))
    _, window, labels = jax.device_get(experience)
    margins = [float(GO.score(GO.play(record[record >= 0]))[0]) for record in np.asarray(tally.record)]
    assert len(set(map(abs, margins))) > 2
    for lane, margin in enumerate(margins):
        last_game = labels.end[lane] == labels.end[lane].max()
        for_black = (labels.value[lane] * (1 - 2 * window.player[lane]))[last_game & labels.usable[lane]]
        assert len(for_black) and for_black == pytest.approx(worth(margin, 0.4), abs=1e-6)


@pytest.mark.parametrize("other", [{"proofs": True}, {"kind": "puct", "forcing": "both"}, {"kind": "ismcts"}])
def test_searches_that_count_only_wins_refuse_it(other):
    with pytest.raises(SettingError, match="score_weight"):
        SearchSettings(score_weight=0.5, **other).check()


@pytest.mark.parametrize("policy", [gumbel, puct])
def test_a_policys_seams_carry_it(policy):
    assert policy.seams(SearchSettings(score_weight=0.4), made_up_evaluator(GO)).score_weight == 0.4


class MadeUp(SearchingAgent):
    def evaluate(self, keys, states):
        return made_up_evaluator(GO)(keys, states)


def test_an_analysis_ends_on_the_agents_own_scale():
    agent = MadeUp(env=GO, network=None, params=None, search=SearchSettings(simulations=0, score_weight=0.4))
    table = gz.analyze(gz.GameRecord(GO, (4, 0, PASS, PASS)), agent)
    assert table.after.iloc[-1] == pytest.approx((1 + worth(-0.5, 0.4)) / 2)
