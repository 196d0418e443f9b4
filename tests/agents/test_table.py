"""The table against a plain dictionary, and as a run's network."""

from collections import defaultdict

import jax
import numpy as np
import pytest
from playing import same

import agents
import envs
import gibbszero as gz
from agents.learning.network import forward

CONFIG = gz.Config().replace(
    {
        "game": "hex:size=3,swap=true",
        "generations": 4,
        "learner": {"name": "agents:Tabular", "step": 0.4},
        "network": {"name": "agents:Table", "slots": 256},
        "search": {"simulations": 16, "kind": "puct"},
        "self_play": {"games": 16, "moves": 8},
        "training": {"updates": 1, "batch_size": 256, "window": 2},
        "grading": {"suite": "none", "hold_out": False},
    }
)
ENV = envs.Hex(3, swap=True)
POINTS = [f"{column}{row}" for column in "abc" for row in "123"]
# Two stones with Black to move, and one with White to move, whose view is transposed.
LINES = [[first] for first in POINTS] + [[a, b] for a in POINTS for b in POINTS if a != b]


@pytest.fixture(scope="module")
def observations():
    return np.stack([ENV.observe(ENV.play(line)) for line in LINES])


def examples(observations, random, size=64):
    drawn, counted = random.integers(len(observations), size=size), random.random((2, size)) < 0.8
    policy, value = random.dirichlet(np.ones(ENV.num_actions), size), random.uniform(-1, 1, size)
    legal = np.ones(policy.shape, bool)
    return drawn, agents.Examples(observations[drawn], legal, policy, value, counted[0], counted.all(0), None)


def read(learner, params, observations):
    outputs = forward(ENV, learner.network, params, observations)
    return np.asarray(jax.nn.softmax(outputs.logits)), np.asarray(outputs.values)


def test_each_entry_moves_as_in_a_dictionary_and_no_other_does(observations):
    learner, random = gz.make_learner(CONFIG), np.random.default_rng(0)
    params, absorb = learner.fresh_params(jax.random.key(0)), jax.jit(learner.absorb)
    policies, values = defaultdict(lambda: np.full(ENV.num_actions, 1 / ENV.num_actions)), defaultdict(float)
    for _ in range(3):
        drawn, batch = examples(observations, random)
        params = absorb(params, batch)
        for table, targets, counted in (
            (policies, batch.policy, batch.policy_weight),
            (values, batch.value, batch.value_weight),
        ):
            for position in set(drawn[counted]):
                own = targets[counted & (drawn == position)]
                for _ in own:
                    table[position] += 0.4 * (own.mean(0) - table[position])
    assert 40 < len(policies) < len(LINES) and (params["slots"]["owners"] != 0).sum() == len(policies)
    policy, value = read(learner, params, observations)
    np.testing.assert_allclose(policy, [policies[n] for n in range(len(LINES))], atol=1e-5)
    np.testing.assert_allclose(value, [values[n] for n in range(len(LINES))], atol=1e-5)


def test_a_full_table_leaves_new_positions_out_and_keeps_the_old(observations):
    learner, random = gz.make_learner(CONFIG.replace({"network.slots": 16})), np.random.default_rng(1)
    absorb = jax.jit(learner.absorb)
    full = absorb(learner.fresh_params(jax.random.key(0)), examples(observations[:40], random)[1])
    assert (full["slots"]["owners"] != 0).all()
    assert same(absorb(full, examples(observations[40:], random)[1]), full)
    assert not read(learner, full, observations[40:])[1].any()


@pytest.mark.parametrize("changes", [{"network": {"name": "resnet"}}, {"learner": "alphazero"}])
def test_the_table_and_its_learner_go_together(changes, tmp_path):
    both = {"game": "hex:size=3", "learner": "agents:Tabular", "network": {"name": "agents:Table"}}
    with pytest.raises(gz.UsageError, match="agents:Tabular"):
        gz.train(gz.Config().replace(both | {"generations": 1} | changes), out=tmp_path / "run")


@pytest.mark.slow
def test_a_table_learns_hex3_and_resumes_forks_and_plays(tmp_path):
    config = CONFIG.replace({"generations": 60, "network.slots": 2**13, "search.softmax_temp": 1.5})
    whole = gz.train(config, out=tmp_path / "whole")
    gz.train(config.replace({"generations": 2}), out=tmp_path / "parts")
    gz.train(config, out=tmp_path / "parts")
    assert same(*(gz.load_agent(tmp_path / name).params for name in ("whole", "parts")))
    fork = gz.train(
        config.replace({"init_from": str(tmp_path / "whole"), "generations": 1}), tmp_path / "fork"
    )
    assert 0 < whole.metrics.table_filled.iloc[-1] <= fork.metrics.table_filled.iloc[-1] < 0.5
    before, after = (gz.exploit(f"{tmp_path / 'whole'}@{n}:simulations=0") for n in (0, 60))
    assert len(after.beaten) < len(before.beaten)
