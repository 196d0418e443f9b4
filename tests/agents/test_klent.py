"""KLENT against a numerical optimum, a plain sum of returns and a solved game."""

import jax
import numpy as np
import pytest
from scipy import optimize, special

import agents
import gibbszero as gz
from agents.learning import klent, replay

pytestmark = pytest.mark.ci

CONFIG = gz.Config().replace(
    {
        "game": "hex:size=3,swap=true",
        "generations": 40,
        "learner": {"name": "agents:Klent", "entropy": 0.05},
        "network": {"name": "agents:ActionValueNet", "blocks": 1, "channels": 16},
        "self_play": {"games": 128, "moves": 16, "random_opening": 2},
        "training": {"updates": 16, "batch_size": 128, "window": 1, "td_lambda": 0.8, "learning_rate": 0.02},
        "grading": {"suite": "none", "hold_out": False, "exploit_every": 0},
        "checkpoints": {"format": "npz", "state_every": 40},
    }
)


@pytest.fixture(scope="module")
def played():
    learner, key = gz.make_learner(CONFIG), jax.random.key(0)
    state, tally, _ = agents.step_run(learner, agents.start_run(learner, key), key, 1)
    assert (tally.evaluations == tally.positions).all()
    return learner, jax.device_get(agents.step_run(learner, state, key, 2)[0].experience)


def test_the_improved_policy_is_the_optimum_of_its_objective():
    logits, values = np.random.default_rng(0).uniform(-1, 1, (2, 5)) * [[2], [0.2]]
    legal = np.arange(5) != 2
    prior = special.softmax(logits[legal])

    def objective(free):
        policy = special.softmax(free)
        return (
            policy @ values[legal]
            + 0.03 * special.entr(policy).sum()
            - 0.1 * special.rel_entr(policy, prior).sum()
        )

    best = special.softmax(optimize.minimize(lambda free: -objective(free), np.zeros(4), tol=1e-10).x)
    found = klent.improve(logits, values, legal, 0.03, 0.1)
    np.testing.assert_allclose(jax.nn.softmax(found.logits), np.insert(best, 2, 0), atol=1e-4)
    assert found.values == pytest.approx(best @ values[legal], abs=1e-4)


def test_a_moves_target_is_the_lambda_return_of_the_positions_after_it(played):
    window, labels = played[1].window, played[1].labels
    assert labels.usable[:4].sum() > 50 and np.ptp(window.value[:4]) > 0.1
    for lane, slot in zip(*np.nonzero(labels.usable[:4]), strict=True):
        later = window.value[lane, slot + 1 : labels.end[lane, slot] + 1]
        due = 0.2 * 0.8 ** np.arange(len(later)) @ later
        due += 0.8 ** len(later) * window.result[lane, labels.end[lane, slot]]
        assert labels.value[lane, slot] == pytest.approx(due * (1 - 2 * window.player[lane, slot]), abs=1e-5)


def test_the_played_move_follows_its_position_through_a_symmetry(played):
    learner, (_, window, labels) = played
    window = window._replace(policy=np.eye(10)[window.action])
    plain, turned = (
        replay.sample(learner.env, jax.random.key(0), window, labels, 64, x) for x in (False, True)
    )
    assert (turned.action == turned.policy.argmax(-1)).all() and (turned.action != plain.action).any()


def test_it_learns_the_pie_rule_and_its_saved_agent_searches_if_asked(tmp_path):
    run = gz.train(CONFIG, out=tmp_path / "run")
    agent = gz.load_agent(run.path)
    assert (agent.search.simulations, agent.entropy) == (0, pytest.approx(0.05))
    for move, wins in {"b2": True, "c1": True, "a1": False, "b3": False}.items():
        found = agent.analyze(agent.env.play([move]))
        assert (agent.env.format_move(int(found.action)) == "swap") == wins and found.value > 0
    assert gz.load_agent(run.path, simulations=8).analyze(agent.env.play([])).visits.sum() == 8


def test_a_network_without_action_values_is_refused(tmp_path):
    with pytest.raises(gz.UsageError, match="agents:ActionValueNet"):
        gz.train(CONFIG.replace({"network.name": "resnet"}), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
