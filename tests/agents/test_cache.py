"""The evaluation cache, against a Python set and against the same searches without it."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toys
from self_playing import SEARCHES

import agents
import envs
from agents.cache import table
from agents.cache.evaluation import ByObservation
from agents.games import advance, new_game
from agents.search import SearchSettings, blank_memory, fold_in, search_on
from envs.compiler.tracing import count_flops
from envs.hashing import scramble

HEX = envs.Hex(3)
FORMS = pytest.mark.parametrize("accelerated", [False, True], ids=["cpu", "accelerator"])
KINDS = SEARCHES | {
    "reuse": {"kind": "puct", "simulations": 16, "reuse": True},
    "mctx": {"simulations": 12, "backend": "mctx"},
}
GAMES = ("hex:size=4", "go:size=5", "othello", "renju:size=7", "cards", "toys:Nim", "pgx:game=tic_tac_toe")


def exact_network(env):
    """It computes in integers, so that no size of batch rounds otherwise."""
    shape = (int(np.prod(env.observation_shape)), env.num_actions + 1)
    weights = np.random.default_rng(1).integers(2**32, size=shape, dtype=np.uint32)

    def network(observations):
        numbers = (64 * observations.reshape(len(observations), -1)).astype(jnp.int32).astype(jnp.uint32)
        features = (scramble((numbers[:, :, None] * weights).sum(1) + weights[0]) >> 16) / 2**15 - 1
        return 2 * features[:, 1:], features[:, 0]

    return ByObservation(env, network)


def cache(evaluate, rows, accelerated=False):
    return dataclasses.replace(agents.cached(evaluate.env, evaluate, rows), accelerated=accelerated)


@functools.cache
def stream(batches=12, batch=21):
    """States [batches, batch] of Hex 3x3 at all stages, with many repeats and some finished games."""

    def game(key):
        def move(state, key):
            after = HEX.step(state, jax.random.categorical(key, jnp.log(HEX.legal_action_mask(state))))
            return after, state

        states = jax.lax.scan(move, HEX.init(key), jax.random.split(key, 10))[1]
        stage = jax.random.choice(key, np.array([0, 1, 1, 2, 2, 3, 9]))
        return jax.tree.map(lambda x: x[stage], states)

    return jax.jit(jax.vmap(jax.vmap(game)))(jax.random.split(jax.random.key(0), (batches, batch)))


def answers(evaluate, states):
    keys = jax.random.split(jax.random.key(0), jax.tree.leaves(states)[0].shape[:2])
    logits, values = jax.jit(lambda: jax.lax.map(lambda batch: evaluate(*batch), (keys, states)))()
    return np.concatenate([logits, values[..., None]], -1)


def finished(states):
    return np.asarray(jax.vmap(jax.vmap(HEX.is_terminal))(states))


def expected(states):
    return np.where(finished(states)[..., None], 0, answers(exact_network(HEX), states))


def repeats(states):
    """The finished games, and the positions that came before."""
    observations = np.asarray(jax.vmap(jax.vmap(HEX.observe))(states))
    return finished(states).size - len({one.tobytes() for one in observations[~finished(states)]})


@FORMS
def test_each_position_is_computed_once_and_answered_rightly(accelerated):
    states, asked = stream(), []

    def network(observations):
        jax.debug.callback(lambda some: asked.append(len(some)), observations)
        return exact_network(HEX).network(observations)

    evaluate = cache(ByObservation(HEX, network), 2**14, accelerated)
    np.testing.assert_array_equal(answers(evaluate, states), expected(states))
    assert evaluate.hits == repeats(states) > 100 and finished(states).any()
    asked.clear()
    np.testing.assert_array_equal(answers(evaluate, states), expected(states))
    assert evaluate.hits == repeats(states) + finished(states).size and not asked


@pytest.mark.parametrize("rows", [21, 22, 43, 64])
def test_a_tiny_table_forgets_and_is_never_wrong(rows):
    evaluate = cache(exact_network(HEX), rows)
    np.testing.assert_array_equal(answers(evaluate, stream()), expected(stream()))
    assert finished(stream()).sum() < evaluate.hits < repeats(stream())


def test_a_batch_that_is_larger_than_the_table_goes_straight_to_the_network():
    evaluate = cache(exact_network(HEX), 20)
    np.testing.assert_array_equal(answers(evaluate, stream()), answers(exact_network(HEX), stream()))
    assert evaluate.hits == 0


@pytest.mark.parametrize("rows", [0, -1, 2.5, "8", 2**28 + 1])
def test_a_size_that_makes_no_sense_is_refused(rows):
    with pytest.raises(agents.SettingError, match="rows"):
        agents.cached(HEX, exact_network(HEX), rows)


def test_a_function_that_reads_its_keys_is_never_cached():
    def noisy(keys, states):
        logits, _ = exact_network(HEX)(keys, states)
        return logits, jax.vmap(jax.random.uniform)(keys)

    evaluate = agents.cached(HEX, noisy, 1024)
    np.testing.assert_array_equal(answers(evaluate, stream()), answers(noisy, stream()))
    assert evaluate.hits == 0


@pytest.mark.parametrize("noisy", [False, True])
def test_a_jitted_function_is_cached_unless_it_reads_its_keys(noisy):
    @jax.jit
    def jitted(keys, states):
        logits, values = exact_network(HEX)(keys, states)
        return logits, jax.vmap(jax.random.uniform)(keys) if noisy else values

    evaluate = agents.cached(HEX, jitted, 1024)
    answers(evaluate, stream())
    assert (evaluate.hits == 0) == noisy


def test_one_cache_for_all_the_members_of_a_vmap_is_refused_by_its_cause():
    keys = jax.random.split(jax.random.key(0), (12, 21))
    with pytest.raises(agents.SettingError, match="made outside"):
        jax.vmap(cache(exact_network(HEX), 64))(keys, stream())


def test_a_function_of_the_whole_state_is_told_apart_by_what_the_observation_hides():
    env, keys = toys.Nim(), jax.random.split(jax.random.key(0), 4)
    states = toys.Pile(np.array([3, 3, 3, 3]), np.array([0, 1, 0, 1]), keys[np.zeros(4, int)])
    evaluate = agents.cached(env, lambda _, some: (jnp.zeros((len(some.player), 2)), 1.0 * some.player), 64)
    assert evaluate(keys, states)[1].tolist() == [0, 1, 0, 1] and evaluate.hits == 2


@pytest.mark.ci
@FORMS
def test_members_of_a_population_have_a_cache_each(accelerated):
    states = jax.tree.map(lambda x: x.reshape(2, -1, *x.shape[1:]), stream())

    def member(scale, states):
        plain = exact_network(HEX).network
        evaluate = cache(
            ByObservation(HEX, lambda seen: (plain(seen)[0], scale * plain(seen)[1])), 2**14, accelerated
        )
        keys = jax.random.split(jax.random.key(0), (6, 21))
        return jax.lax.map(lambda batch: evaluate(*batch)[1], (keys, states)), evaluate.hits

    values, hits = jax.jit(jax.vmap(member))(np.array([1.0, 0.5]), states)
    for number, scale in enumerate((1, 0.5)):
        own = jax.tree.map(lambda x, number=number: x[number], states)
        np.testing.assert_array_equal(values[number], scale * expected(own)[..., -1])
        assert hits[number] == repeats(own)


@FORMS
def test_a_members_answers_do_not_depend_on_how_much_the_others_miss(accelerated):
    """This network gives away the size of its call, as rounding may."""

    def member(states):
        sized = ByObservation(
            HEX, lambda seen: (jnp.zeros((len(seen), HEX.num_actions)), jnp.full(len(seen), len(seen)))
        )
        return cache(sized, 64, accelerated)(jax.random.split(jax.random.key(0), 21), states)[1]

    starts = jax.vmap(HEX.init)(jax.random.split(jax.random.key(0), 21))
    varied = jax.tree.map(lambda x: x[0], stream())
    both = jax.jit(lambda *members: jax.vmap(member)(jax.tree.map(lambda *x: jnp.stack(x), *members)))
    assert both(starts, starts)[0].tolist() == both(starts, varied)[0].tolist()
    assert 0 < both(starts, starts).max() < 21


def test_names_differ_wherever_one_bit_does():
    """Every word of a name must tell them apart, in a float's sign and last digit too."""
    bits = np.concatenate([np.zeros((1, 96), np.uint8), np.eye(96, dtype=np.uint8)])
    for positions in (bits.astype(bool), np.packbits(bits, 1).view(np.float32)):
        names = np.asarray(table.names_of(jnp.asarray(positions)))
        assert names.all() and all(len(set(word)) == 97 for word in names.T)


def self_play(game, kind, rows=0, accelerated=False):
    """What 12 games' searches decide in six moves, and the cache's hits. They begin at all stages."""
    env, settings = envs.from_spec(game), SearchSettings(**KINDS[kind])
    keys = jax.random.split(jax.random.key(0), 12)
    evaluate = cache(exact_network(env), rows, accelerated) if rows else exact_network(env)

    def move(carry, number):
        games, memory = carry
        given = env, evaluate, settings, fold_in(keys, number), games.state, games.moves
        decision, memory = search_on(*given, memory)
        after = jax.vmap(functools.partial(advance, env))(games, decision.analysis.action)
        going = ~jax.vmap(env.is_terminal)(games.state)
        found = jax.tree.map(lambda x: jnp.where(going, x.T, 0), decision.analysis)
        return (after, memory), found

    def whole():
        games = jax.vmap(lambda key: new_game(env, key, most=min(env.max_steps // 2, 40)))(keys)
        return jax.lax.scan(move, (games, blank_memory(env, settings, games.state)), np.arange(6))[1]

    return jax.device_get(jax.jit(whole)()), evaluate.hits if rows else 0


uncached = functools.cache(lambda game, kind: self_play(game, kind)[0])


def assert_plays_as_without(game, kind, rows=2**12, accelerated=False):
    found, hits = self_play(game, kind, rows, accelerated)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-6), found, uncached(game, kind))
    assert hits > 0


def suits(game, kind):
    if kind == "ismcts" or game == "cards":
        return kind == "ismcts" and game in ("cards", "hex:size=4", "toys:Nim")
    return game.startswith("renju") or "forcing" not in KINDS[kind]


QUICK = {("hex:size=4", "puct"), ("toys:Nim", "reuse")}


@pytest.mark.ci
@pytest.mark.parametrize(
    ("game", "kind"),
    [
        pytest.param(game, kind, marks=() if (game, kind) in QUICK else pytest.mark.slow)
        for game in GAMES
        for kind in KINDS
        if suits(game, kind)
    ],
)
def test_moves_visits_and_targets_are_those_without_a_cache(game, kind):
    assert_plays_as_without(game, kind)


@pytest.mark.slow
@FORMS
def test_they_are_with_a_tiny_table_too(accelerated):
    assert_plays_as_without("hex:size=4", "puct", 40, accelerated)


@pytest.mark.ci
def test_that_comparison_catches_a_weak_key(monkeypatch):
    strong = table.names_of
    monkeypatch.setattr(table, "names_of", lambda positions: 1 + (strong(positions) >> 30))
    with pytest.raises(AssertionError, match="Not equal"):
        assert_plays_as_without("hex:size=4", "puct")


@pytest.mark.ci
def test_that_comparison_catches_a_tiny_table_that_trusts_the_rows_it_overwrites(monkeypatch):
    honest = table.look_up

    def trusting(before, names, wanted):
        after, plan = honest(before, names, wanted)
        matches = (before.names == names[:, None]).all(-1)
        return after, plan._replace(rows=jnp.where(matches.any(1), matches.argmax(1), plan.rows))

    monkeypatch.setattr(table, "look_up", trusting)
    with pytest.raises(AssertionError, match="Not equal"):
        assert_plays_as_without("hex:size=4", "puct", 40)


def test_flops_are_those_counted_by_hand():
    network = agents.ResNet(26, agents.NetworkSettings(blocks=1, channels=8))
    views = np.zeros((2, 5, 5, 3))
    convolutions = 25 * 9 * (3 * 8 + 2 * 8 * 8)
    summary, value, points, off_board, owners = 16 * 16, 16, 25 * 8, 16, 25 * 8
    by_hand = 2 * len(views) * (convolutions + summary + value + points + off_board + owners)
    params = jax.eval_shape(network.init, jax.random.key(0), views)
    assert count_flops(network.apply, params, views) == by_hand
    thrice = np.stack([views] * 3)
    assert count_flops(lambda p: jax.lax.map(lambda x: network.apply(p, x), thrice), params) == 3 * by_hand
