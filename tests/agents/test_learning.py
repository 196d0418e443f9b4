import dataclasses
import functools

import jax
import numpy as np
import pytest
from playing import same
from searching import starts

import envs
import gibbszero as gz
from agents.games import new_game
from agents.learning import generation, optimiser, replay
from agents.learning.lanes import fresh_games
from agents.learning.network import NetworkSettings, ResNet, forward
from agents.settings.learning import SelfPlaySettings
from gibbszero.assembly import build_learner

CONFIG = gz.Config().replace(
    {
        "game": "hex:size=3",
        "search": {"simulations": 4, "kind": "puct", "random_visits": 0},
        "network": {"blocks": 1, "channels": 4},
        "self_play": {"games": 16, "moves": 2},
        "training": {"window": 1, "batch_size": 8, "updates": 2, "optimiser": "adamw"},
    }
)


def play(changes, generations):
    learner = build_learner(CONFIG.replace(changes))
    state, tallies = generation.initialise(learner, jax.random.key(0)), []
    for number in range(generations):
        experience, tally = generation.self_play(
            learner, state.params, state.experience, jax.random.key(number)
        )
        state = state._replace(experience=experience)
        tallies.append(tally)
    return learner, state, jax.tree.map(lambda *x: np.stack(x), *tallies)


@pytest.mark.ci
def test_one_device_draws_the_same_batch_with_either_sampling():
    _, state, _ = play({}, 5)
    key, (_, window, labels) = jax.random.key(0), state.experience
    expected = replay.sample(CONFIG.game, key, window, labels, 8, True)
    for sampling in ("device", "global"):
        learner = build_learner(CONFIG.replace({"training.sampling": sampling}))
        assert same(learner.draw_batch(replay.sample, key, window, labels), expected)
    assert len(np.unique(expected.policy, axis=0)) > 1


def test_games_that_span_generations_keep_their_labels():
    learner, state, tallies = play({}, 5)
    window, labels = jax.device_get(state.experience[1:])
    assert window.legal[:, 1:].any(-1).all()  # Every lane moved at every step.
    for lane in range(16):
        record = tallies.record[tallies.games[:, lane].argmax(), lane]
        moves = record[record >= 0]
        black = learner.env.rewards(learner.env.play(moves))[0]
        assert black != 0 and len(moves) > 2 * 2
        assert labels.usable[lane, 1 : 1 + len(moves)].all()
        assert labels.value[lane, 1 : 1 + len(moves)].tolist() == [
            black * (-1) ** n for n in range(len(moves))
        ]
        assert labels.usable[lane].sum() == tallies.length[:, lane].sum() == tallies.labelled[:, lane].sum()
        assert window.legal[lane, 1 + len(moves)].all()  # The next game began at once.


def test_blunders_drop_positions_from_training_without_a_new_compilation():
    _, _, plain = play({}, 5)
    compiled = generation.self_play._cache_size()
    _, state, strict = play(
        {"search.blunder_threshold": 0.9, "search.softmax_temp": 1.1, "search.random_moves": 9}, 5
    )
    assert plain.dropped.sum() == 0 < strict.dropped.sum()
    assert state.experience.labels.usable.sum() == strict.labelled.sum() - strict.dropped.sum()
    assert generation.self_play._cache_size() == compiled


def test_updates_in_one_call_equal_updates_one_by_one():
    learner, start, _ = play({}, 5)
    state, key = start, jax.random.key(1)
    for call in range(2):
        params, training, _ = generation.update(learner, state, key, call)
        state = state._replace(params=params, training=training)
    together = generation.update(
        build_learner(CONFIG.replace({"training.updates_per_call": 2})), start, key, 0
    )[0]
    assert not same(state.params, start.params)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), together, state.params)


@pytest.mark.slow
def test_go_learns_the_final_owners_from_the_movers_side():
    learner, state, tallies = play(
        {"game": "go:size=2,komi=0", "self_play.moves": 8, "training.ownership_weight": 3}, 1
    )
    batch = replay.sample(learner.env, jax.random.key(0), *state.experience[1:], 200, True)
    assert tallies.games.all() and batch.ownership.any()
    np.testing.assert_array_equal(np.sign(batch.ownership.sum(-1)), batch.value)
    loss, (_, parts) = jax.jit(type(learner).loss)(learner, state.params, batch)
    assert parts["ownership_loss"] == pytest.approx(np.log(2), abs=0.02)
    assert loss == pytest.approx(parts["policy_loss"] + parts["value_loss"] + 3 * parts["ownership_loss"])


def test_random_openings_have_every_length_and_never_end_the_game():
    env = envs.make("hex", size=3)
    games = jax.vmap(lambda key: new_game(env, key, most=8))(jax.random.split(jax.random.key(0), 300))
    assert set(games.opening.tolist()) == set(range(9))
    assert not jax.vmap(env.is_terminal)(games.state).any()
    np.testing.assert_array_equal(
        (games.record >= 0).sum(-1), jax.vmap(env.stones)(games.state).sum((1, 2, 3))
    )


def test_a_share_of_the_openings_is_long_and_the_others_are_as_without_it():
    env, keys = envs.make("hex", size=3), jax.random.split(jax.random.key(0), 2000)
    start = jax.jit(functools.partial(fresh_games, env))
    usual = start(SelfPlaySettings(random_opening=1), keys)
    none, some = (
        start(SelfPlaySettings(random_opening=1, long_opening=3, long_opening_share=share), keys)
        for share in (0.0, 0.4)
    )
    np.testing.assert_array_equal(none.record, usual.record)
    np.testing.assert_allclose(np.bincount(some.opening) / len(keys), [0.4, 0.4, 0.1, 0.1], atol=0.03)


def test_the_schedule_warms_up_and_falls_to_its_floor():
    settings = optimiser.TrainingSettings(learning_rate=2.0, warmup_updates=9, decay_updates=100)
    rates = optimiser.learning_rate(settings, np.array([0, 9, 59, 109, 10**6]))
    np.testing.assert_allclose(rates, [0.2, 2.0, 1.1, 0.2, 0.2], rtol=1e-5)


@pytest.mark.parametrize(("averaging", "expected"), [(0.0, 1.0), (0.9, 0.1)])
def test_averaging(averaging, expected):
    training = optimiser.Training(1.0, None, np.int32(10_000))
    assert optimiser.average(optimiser.TrainingSettings(averaging=averaging), 0.0, training) == pytest.approx(
        expected
    )


@pytest.mark.slow
def test_bfloat16_is_close_to_float32_but_not_the_same():
    env, settings = envs.make("go", size=4), NetworkSettings(blocks=2, channels=8)
    networks = [ResNet(17, dataclasses.replace(settings, dtype=dtype)) for dtype in ("float32", "bfloat16")]
    observations = jax.vmap(env.observe)(jax.vmap(env.step)(starts(env, 4), np.arange(4)))
    params = jax.jit(networks[1].init)(jax.random.key(0), observations)
    full, half = (
        jax.jit(forward, static_argnums=(0, 1))(env, net, params, observations)[0] for net in networks
    )
    assert {leaf.dtype for leaf in jax.tree.leaves((params, half))} == {np.dtype("float32")}
    assert half.shape == (4, 17) and 0 < abs(full - half).max() < 0.01


def test_a_search_converts_bfloat16_weights_once_and_gets_the_same_numbers():
    env, network = envs.Hex(3), ResNet(9, NetworkSettings(blocks=1, channels=4, dtype="bfloat16"))
    observations = np.random.default_rng(0).random((4, *env.observation_shape))
    params = jax.jit(network.init)(jax.random.key(0), observations)
    converted = network.for_search(params)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(converted)} == {"bfloat16"}
    assert same(*(jax.jit(network.apply)(given, observations) for given in (params, converted)))
