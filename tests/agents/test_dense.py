"""The dense residual network, against NumPy and a count by hand."""

import jax
import numpy as np
import pytest
import tiny
from playing import same

import agents
import envs
import gibbszero as gz
from agents.cache.choice import network_flops
from gibbszero import assembly
from gibbszero.hardware import memory

DENSE = tiny.CONFIG.replace({"network": {"name": "dense", "blocks": 2, "channels": 8}})


def shapes_of(changes):
    learner = assembly.build_learner(DENSE.replace(changes).completed())
    return learner, jax.eval_shape(learner.fresh_params, jax.random.key(0))


def random_like(shapes):
    numbers = np.random.default_rng(0)
    return jax.tree.map(lambda x: np.asarray(numbers.normal(0, 0.3, x.shape), np.float32), shapes)


def by_hand(weights, views, blocks):
    def linear(name, x):
        return x @ weights[name]["kernel"] + weights[name]["bias"]

    x = linear("stem", views.reshape(len(views), -1))
    for block in range(blocks):
        x = x + weights[f"block{block}_gate"] * linear(f"block{block}", np.maximum(x, 0))
    return linear("actions", x), np.tanh(linear("value", x))[:, 0], linear("owners", x)


@pytest.mark.parametrize(
    ("blocks", "dtype", "error"), [(0, "float32", 1e-5), (2, "float32", 1e-5), (2, "bfloat16", 0.1)]
)
def test_it_computes_what_numpy_does(blocks, dtype, error):
    learner, shapes = shapes_of({"game": "go:size=3", "network": {"blocks": blocks, "dtype": dtype}})
    env, network, params = learner.env, learner.network, random_like(shapes)
    views = np.random.default_rng(1).random((5, *env.observation_shape)) < 0.3
    forward = jax.jit(lambda params: agents.forward(env, network, params, views, training=True)[:3])
    logits, values, heads = forward(params)
    expected = by_hand(params["params"], views, blocks)
    for ours, theirs in zip((logits, values, heads["ownership"]), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=error)
    assert (abs(logits - expected[0]).max() > 1e-4) == (dtype == "bfloat16")
    assert same(forward(network.for_search(params)), (logits, values, heads))


def test_each_weight_is_one_multiply_add():
    learner, shapes = shapes_of({"game": "hex:size=5", "network.channels": 64})
    inputs = np.prod(learner.env.observation_shape)
    weights, biases, gates = 64 * (inputs + 2 * 64 + 25 + 1), 3 * 64 + 25 + 1, 2
    assert network_flops(learner.env, learner.network, shapes) == 2 * weights
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == weights + biases + gates


def test_its_memory_does_not_go_by_the_points_of_the_board():
    config = DENSE.replace({"game": "hex:size=9", "training.batch_size": 10_000})
    assert sum(memory.parts(config, assembly.build_learner(config)).values()) == 10_000 * (2 * 2 + 1) * 8 * 4


class Rating(agents.DenseResNet):
    rates_moves = True


@pytest.mark.ci
@pytest.mark.parametrize(
    "changes",
    [
        {"game": "cards"},
        {"game": "pgx:tic_tac_toe"},
        {"game": "toys:Nim"},
        {"game": "othello", "network.extra_planes": True},
        {"learner": "search_free"},
        {"learner": "agents:Klent", "network.name": f"{__name__}:Rating"},
    ],
    ids=str,
)
def test_any_game_and_learner_can_train_it(changes):
    learner = gz.make_learner(DENSE.replace(changes))
    state = assembly.state_shapes(learner)
    _, losses = jax.eval_shape(learner.update, state, jax.random.key(0))
    assert ("ownership_loss" in losses) == isinstance(learner.env, envs.Othello)


@pytest.mark.ci
def test_it_learns_hex_from_blocks_that_start_as_the_identity(tmp_path):
    changes = {"network.channels": 32, "self_play": {"games": 64, "cache": "on"}, "generations": 20}
    training = {"updates": 32, "batch_size": 64, "learning_rate": 0.01}
    run = gz.train(DENSE.replace(changes | {"training": training}), tmp_path / "run")
    assert run.params(0)["params"]["block1_gate"] == 0 != run.params()["params"]["block1_gate"]
    assert run.metrics.perfect_share.iloc[0] < 0.6 and run.metrics.perfect_share.iloc[-1] > 0.8
    assert run.metrics.cache_hit_share.iloc[-1] > 0.5

    agent = gz.load_agent(run.path)
    gz.export(agent, tmp_path / "agent")
    loaded = gz.load_agent(tmp_path / "agent")
    assert loaded.network == agent.network and same(loaded.params, run.params())
