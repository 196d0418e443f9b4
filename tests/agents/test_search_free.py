import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import envs
import gibbszero as gz
from agents.games import new_game
from agents.learning import generation
from agents.learning.search_free import replay
from agents.learning.search_free.agent import Ratings, best_move, rate
from gibbszero.assembly import build_learner

pytestmark = pytest.mark.ci

KEY = jax.random.key(0)
SMALL = gz.Config().replace(
    {
        "game": "hex:size=3,swap=true",
        "learner": "search_free",
        "network": {"name": "ratings", "blocks": 1, "channels": 8, "moves_left": True},
        "self_play": {"games": 16, "moves": 4, "random_opening": 1},
        "training": {"updates": 4, "batch_size": 16, "window": 6},
    }
)
BY_REPLY = SMALL.replace({"search_free.opening_label": "reply"})
ENV = SMALL.game


@pytest.fixture(scope="module")
def state():
    """With random weights large enough to tell the moves apart."""
    state = generation.initialise(build_learner(SMALL), KEY)
    rng = np.random.default_rng(0)
    weights = jax.tree.map(lambda x: rng.normal(0, 0.3, x.shape).astype("f4"), state.params["params"])
    return state._replace(params={**state.params, "params": weights})


@functools.partial(jax.jit, static_argnums=2)
def logits(params, state, rotate=True):
    return rate(ENV, build_learner(SMALL).network, params, ENV.observe(state)[None], rotate).logits[0]


def parameter_count(config):
    state = jax.eval_shape(build_learner(config).initialise, KEY)
    return sum(x.size for x in jax.tree.leaves(state.params["params"]))


def test_the_full_network_has_the_originals_size_and_moves_left_only_adds_a_head():
    config = gz.preset("hex11-value")
    assert config.game.swap and parameter_count(config) == 667_769
    assert parameter_count(config.replace({"network.moves_left": True})) == 667_769 + 9 * 64 + 64 + 122


def test_the_input_is_bordered_and_the_mover_always_joins_top_and_bottom():
    view = ENV.canonical(ENV.observe(ENV.setup(black=["b1"], white=["c2"], to_play=1)))[0]
    own, other = np.moveaxis(np.asarray(ENV.bordered(view)), -1, 0)
    picture = ["".join(row) for row in np.where(own, "X", np.where(other, "O", "."))]
    assert picture == [".XXX.", "O...O", "OO..O", "O.X.O", ".XXX."]


def test_ratings_follow_the_half_turn_and_the_exchange_of_colours(state):
    plain, turned = ENV.setup(["a1", "b1"], ["c2"]), ENV.setup(["c3", "b3"], ["a2"])
    exchanged = ENV.setup(black=["b3"], white=["a1", "a2"], to_play=1)
    ours = logits(state.params, plain)[:9]
    np.testing.assert_allclose(ours, logits(state.params, turned)[8::-1], atol=1e-6)
    np.testing.assert_allclose(ours, logits(state.params, exchanged)[:9].reshape(3, 3).T.ravel(), atol=1e-6)
    assert (
        abs(logits(state.params, plain, False)[:9] - logits(state.params, turned, False)[8::-1]).max() > 0.01
    )


def test_the_swap_is_rated_as_the_position_that_it_leaves(state):
    before, after = ENV.play("b1"), ENV.play("b1 swap")
    reply = jnp.where(ENV.legal_action_mask(after), logits(state.params, after), -jnp.inf).max()
    assert logits(state.params, before)[9] == pytest.approx(-float(reply), abs=1e-6)


@pytest.mark.parametrize(
    ("moves", "changes"), [(2, {}), (0, {"uniform_first_move": True}), (2, {"temperature": 0})]
)
def test_self_play_draws_from_the_tempered_softmax(state, moves, changes):
    learner = build_learner(SMALL.replace({"search_free": {"temperature": 1.5} | changes}))
    game = new_game(ENV, KEY, moves, moves)
    games = jax.tree.map(lambda x: jnp.broadcast_to(x, (4000, *x.shape)), game)
    _, played = jax.jit(type(learner).move)(learner, state.params, games, jax.random.split(KEY, 4000))
    counts, legal = np.bincount(played.action, minlength=10), np.asarray(ENV.legal_action_mask(game.state))
    rated = np.asarray(logits(state.params, game.state), float)[legal]
    assert not counts[~legal].any()
    if "temperature" in changes:
        assert counts[legal][rated.argmax()] == 4000
    else:
        weights = np.exp(rated / (1.5 * 0.8**moves) * (not changes))
        assert stats.chisquare(counts[legal], 4000 * weights / weights.sum()).pvalue > 0.01
        assert changes or stats.chisquare(counts[legal]).pvalue < 1e-6


def lane(players, ended, result, value=0.0, left=0.0):
    full = functools.partial(jnp.full, len(players))
    return replay.Move(
        None, None, jnp.array(players), full(value), full(left), full(True), jnp.array(ended), full(result)
    )


@pytest.mark.parametrize("gamma", [0, 0.1])
def test_labels_are_the_published_formula(gamma):
    labels = replay.label(lane([0, 1] * 4, [False] * 5 + [True, False, False], -1.0), gamma, 1.0)
    k = np.arange(6)[::-1]
    np.testing.assert_allclose(
        labels.chance[:6], 0.5 + 0.5 * (-1.0) ** k * (1 - gamma) ** (k // 2 * 2), atol=1e-6
    )
    assert (
        labels.moves_left[:6].tolist() == (k + 1).tolist()
        and labels.usable.tolist() == [True] * 6 + [False] * 2
    )


def test_lambda_mixes_in_the_next_positions_rating_and_a_player_may_move_twice():
    labels = replay.label(lane([1, 0, 0], [False, False, True], 1.0, value=0.2, left=5.0), 0, 0.5)
    np.testing.assert_allclose(labels.chance, [(1 - 0.4) / 2, (1 + 0.6) / 2, 1], atol=1e-6)
    assert labels.moves_left.tolist() == [5.5, 4, 1]


def test_the_window_starts_as_random_play_and_labels_games_that_span_generations(state):
    learner, experience = build_learner(SMALL), jax.tree.map(jnp.copy, state.experience)
    assert experience.labels.usable[:, :14].all() and not experience.window.value.any()
    for number in range(3):
        experience, _ = generation.self_play(learner, state.params, experience, jax.random.key(number))
        whole = jax.vmap(replay.label, (0, None, None))(experience.window, 0, 1.0)
        assert np.array_equal(whole.usable, experience.labels.usable)
        for ours, theirs in zip(experience.labels, whole, strict=True):
            np.testing.assert_array_equal(ours[whole.usable], theirs[whole.usable])


def test_a_first_stone_may_learn_from_the_best_stone_in_reply(state):
    """The swap is no reply here. All other moves keep their labels."""
    experience, learner = jax.tree.map(jnp.copy, state.experience), build_learner(BY_REPLY)
    for number in range(3):
        experience, _ = generation.self_play(learner, state.params, experience, jax.random.key(number))
    window = jax.tree.map(lambda x: x[:, -12:], experience.window)
    by_game, by_reply = (
        build_learner(SMALL.replace({"search_free.opening_label": how}))._label(window, 1.0)
        for how in ("game", "reply")
    )
    first = ~np.asarray(window.observation & 0b11001100).any(-1) & by_game.usable
    assert first.sum() > 5 and np.array_equal(
        by_game.chance[~first & by_game.usable], by_reply.chance[~first & by_game.usable]
    )
    for action, chance in zip(window.action[first][:4], by_reply.chance[first], strict=False):
        replies = np.delete(logits(state.params, ENV.play([int(action)]))[:-1], action)
        assert float(chance) == pytest.approx(1 / (1 + np.exp(float(replies.max()))), abs=1e-3)


def test_with_labels_by_reply_it_opens_with_the_stone_rated_most_even(state):
    weights = state.params["params"]
    params = state.params | {"params": weights | {"ratings_bias": weights["ratings_bias"] + 0.5}}
    plain, even = (
        (learner := build_learner(config)).agent(params, learner.search_to_win())
        for config in (SMALL, BY_REPLY)
    )
    start, later = ENV.play([]), ENV.play(["a1"])
    owners, found = plain.analyze(start).values[:9], even.analyze(start)
    assert owners.max() > 0 and found.action == abs(owners).argmin() != owners.argmax()
    np.testing.assert_allclose(found.values[:9], -abs(owners), atol=1e-6)
    np.testing.assert_allclose(even.analyze(later).values, plain.analyze(later).values, atol=1e-6)


def test_extra_planes_reach_the_network_inside_its_border():
    planes = SMALL.replace({"network.extra_planes": True})
    assert parameter_count(planes) - parameter_count(SMALL) == 3 * 3 * 8 * SMALL.network.channels


def test_samples_are_usable_and_their_moves_turn_with_the_board(state):
    window, labels = state.experience.window, state.experience.labels
    only = labels._replace(usable=labels.usable & window.ended)
    batch = replay.sample(ENV, KEY, window, only, 64, True)
    assert 8 < batch.labels.usable.sum() < 64
    assert replay.sample(ENV, KEY, window, labels, 64, True).labels.usable.all()
    for seen, action in zip(*(np.asarray(x)[batch.labels.usable] for x in batch[:2]), strict=True):
        own, other, white = np.flatnonzero(seen[..., 0]), np.flatnonzero(seen[..., 1]), int(seen[0, 0, 2])
        position = ENV.setup(*((other, own) if white else (own, other)), to_play=white)
        assert ENV.rewards(ENV.play([action], start=position))[white] == 1


def test_the_loss_is_the_mix_on_the_played_move(state):
    learner = build_learner(SMALL.replace({"search_free": {"l1_weight": 0.7, "moves_left_weight": 0}}))
    batch = replay.sample(ENV, KEY, state.experience.window, state.experience.labels, 16, False)
    rated = rate(ENV, learner.network, state.params, batch.observation, True, training=True).logits
    chance, label = jax.nn.sigmoid(rated[np.arange(16), batch.action]), batch.labels.chance
    expected = 0.7 * abs(chance - label) - 0.2 * (label * np.log(chance) + (1 - label) * np.log(1 - chance))
    assert learner.loss(state.params, batch)[0] == pytest.approx(float(expected.mean()), rel=1e-4)


def test_moves_left_decide_only_among_certain_wins():
    ratings = Ratings(jnp.array([[9.0, 5, 1, 7], [2, 1, -1, 7]]), jnp.array([[3.0, 2, 1, 0]] * 2), None)
    legal = jnp.array([True, True, True, False])
    assert best_move(ratings, legal, 0.95).tolist() == [1, 0]
    assert (
        best_move(ratings, legal, 1.0).tolist()
        == best_move(ratings._replace(moves_left=None), legal, 0.95).tolist()
        == [0, 0]
    )


@pytest.mark.parametrize("game", ["go:size=3", "toys:Nim"])
@pytest.mark.parametrize("network", ["ratings", "resnet"])
def test_other_games_get_a_plain_input(game, network):
    learner = build_learner(SMALL.replace({"game": game, "network": {"name": network, "moves_left": False}}))
    state = jax.eval_shape(learner.initialise, KEY)
    _, _, losses = jax.eval_shape(generation.update, learner, state, KEY, 0)
    assert "l1_loss" in losses and envs.Go(3).bordered(None) is None
