"""AlphaZero's losses against NumPy, and what its heads are given."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import envs
import gibbszero as gz
from agents import AlphaZero, Examples, Head, SettingError, apply_network, start_run
from agents.learning import replay
from agents.learning.generation import self_play
from agents.search import ILLEGAL


class Given(nn.Module):
    """Its outputs are its parameters."""

    num_actions: int
    settings: object

    @nn.compact
    def __call__(self, views, training):
        shapes = {"logits": (3, self.num_actions), "values": (3,), "ownership": (3, 4), "extra": (3,)}
        logits, values, *heads = (
            self.param(name, nn.initializers.normal(1), shapes[name]) for name in shapes
        )
        return logits, values, dict(zip(("ownership", "extra"), heads, strict=True))


class Extra(AlphaZero):
    output: str = "extra"

    def heads(self):
        return super().heads() | {
            self.output: Head(lambda batch: batch.result, lambda x, y: abs(x - y), 0.25)
        }


def learner_of(cls, config, network=None):
    plain = gz.make_learner(config.replace({"grading.suite": "none", "grading.hold_out": False}))
    return cls(**vars(plain) | ({"network": network} if network else {}))


GO = gz.Config().replace({"game": "go:size=2", "training": {"value_weight": 3, "ownership_weight": 0.5}})
BATCH = Examples(
    observation=np.zeros((3, *GO.game.observation_shape), bool),
    legal=np.array([[1, 1, 0, 0, 1], [1, 1, 1, 1, 1], [0, 0, 0, 1, 1]], bool),
    policy=np.array([[0.5, 0.25, 0, 0, 0.25], [0, 1, 0, 0, 0], [0, 0, 0, 0.5, 0.5]]),
    value=np.array([0.5, -1, 1]),
    policy_weight=np.array([True, True, False]),
    value_weight=np.array([True, False, True]),
    ownership=np.array([[1, -1, 0, 1], [1, 1, 1, 1], [-1, -1, 0, 0]]),
    result=np.array([1.0, -1, 0]),
)


def test_each_loss_and_its_weight_is_as_worked_out_by_hand():
    learner = learner_of(Extra, GO, Given(5, GO.network))
    params = learner.fresh_params(jax.random.key(0))
    out = {name: np.asarray(x, float) for name, x in params["params"].items()}
    first, second = special.log_softmax(out["logits"][0, [0, 1, 4]]), special.log_softmax(out["logits"][1])
    owned, shares = special.expit(out["ownership"][[0, 2]]), np.array([[1, 0, 0.5, 1], [0, 0, 0.5, 0.5]])
    expected = {
        "policy_loss": -(first @ [0.5, 0.25, 0.25] + second[1]) / 2,
        "value_loss": ((out["values"][0] - 0.5) ** 2 + (out["values"][2] - 1) ** 2) / 2,
        "ownership_loss": -(shares * np.log(owned) + (1 - shares) * np.log(1 - owned)).mean(),
        "extra_loss": (abs(out["extra"][0] - 1) + abs(out["extra"][2])) / 2,
    }
    expected["loss"] = np.dot(list(expected.values()), [1, 3, 0.5, 0.25])
    loss, (_, losses) = learner.loss(params, BATCH)
    assert jax.tree.map(float, losses) == pytest.approx(expected, rel=1e-5) and loss == losses["loss"]


@pytest.mark.parametrize(("name", "cause"), [("score", "no head 'score'"), ("value", "one of ours")])
def test_a_head_that_cannot_be_learnt_is_refused(name, cause):
    learner = learner_of(Extra, GO, Given(5, GO.network)).replace(output=name)
    with pytest.raises(SettingError, match=cause):
        learner.loss(learner.fresh_params(jax.random.key(0)), BATCH)


class LastStones(AlphaZero):
    keeps_states = True

    def heads(self):
        def black_stones(state):
            return self.env.stones(state)[0].ravel()

        return {"black": Head(None, None, final=black_stones, by_point=True, optional=True)}


@pytest.mark.ci
def test_examples_bring_their_games_result_and_last_state_under_their_own_symmetry():
    changes = {"search.simulations": 2, "self_play": {"games": 32, "moves": 12}, "network.blocks": 0}
    learner = learner_of(LastStones, gz.Config().replace({"game": "hex:size=3,swap=false"} | changes))
    env, state = learner.env, start_run(learner, jax.random.key(0))
    _, window, labels = self_play(learner, state.params, state.experience, jax.random.key(1))[0]
    batch = jax.device_get(replay.sample(env, jax.random.key(2), window, labels, 200, True, ["black"]))
    planes = batch.observation.reshape(200, 9, -1)
    black, white = (np.where(batch.player[:, None] == n, planes[..., 0], planes[..., 1]) for n in (0, 1))
    last = batch.finals["black"]
    assert (last >= black).all() and not (last & white).any() and (last > black).any()
    rows = last.reshape(-1, 3, 3).any(2).all(1)  # Black cannot have won without a stone in every row.
    assert rows[batch.result * (1 - 2 * batch.player) > 0].all() and not rows.all()
    np.testing.assert_array_equal(batch.result, batch.value)

    filled = np.asarray(window.legal.any(-1))
    kept = jax.tree.map(lambda x: x[filled], window.game.state)
    np.testing.assert_array_equal(jax.vmap(env.legal_action_mask)(kept), window.legal[filled])


def test_one_call_applies_a_network_to_states_as_its_agent_does():
    agent = gz.load_agent("hex5", simulations=0)
    states = jax.tree.map(lambda *x: jnp.stack(x), *(agent.env.play(line) for line in ("b2", "a1 c2 b4")))
    found, analysis = apply_network(agent.env, agent.network, agent.params, states), agent.analyze(states)
    np.testing.assert_allclose(jax.nn.softmax(found.logits), analysis.prior, atol=1e-5)
    np.testing.assert_allclose(found.values, analysis.value, atol=1e-5)
    assert found.logits[0, envs.Hex(5).parse_move("b2")] == ILLEGAL
