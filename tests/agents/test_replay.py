import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playing import RandomGames

import envs
from agents.learning import replay

SLOT = st.tuples(
    st.booleans(), st.booleans(), st.integers(0, 1), st.sampled_from([-1, 0, 1]), st.integers(-4, 4)
)
label = jax.jit(replay.label)


@pytest.mark.parametrize("discount", [1.0, 0.9])
@given(st.lists(SLOT, min_size=12, max_size=12), st.sampled_from([1.0, 0.5]))
def test_labels_agree_with_a_plain_reading(discount, slots, td_lambda):
    ended, blunder, player, result, value = map(np.array, zip(*slots, strict=True))
    value, result = (value / 4).astype(np.float32), result.astype(np.float32)
    labels = label(
        replay.Position(None, None, None, value, player, blunder, np.ones(12, bool), ended, result),
        td_lambda,
        discount,
    )
    for now in range(12):
        end = next((later for later in range(now, 12) if ended[later]), None)
        assert labels.usable[now] == (end is not None and not blunder[now + 1 : end + 1].any())
        if end is not None:
            decay = discount * td_lambda
            mixed = sum(
                discount * (1 - td_lambda) * decay ** (t - now) * value[t] for t in range(now, end + 1)
            )
            black = mixed + decay ** (end + 1 - now) * result[end]
            assert labels.value[now] == pytest.approx(black * (-1) ** player[now], abs=1e-6)


def window_of(env, games, usable):
    """Random games as lanes. The policy is on the move played, and the value numbers the slot."""
    shape = usable.shape
    nothing, slots = np.zeros(shape, bool), np.arange(usable.size).reshape(shape)
    observations = jax.vmap(jax.vmap(replay.store))(games.observations)
    policy = np.eye(env.num_actions, dtype=np.float16)[games.actions]
    window = replay.Position(
        observations, games.legal, policy, slots, nothing, slots % 2 == 1, *[nothing] * 3
    )
    window = window._replace(
        player=nothing.astype(np.int8),
        ownership=games.observations[..., 0].reshape(*shape, -1).astype(np.int8),
    )
    labels = replay.Labels(slots, usable, nothing, slots % shape[1], np.argsort(~usable, kind="stable"))
    return jax.device_put((window, labels))


def test_sampling_is_uniform_over_usable_positions_and_masks_a_blunders_value():
    env = envs.make("go", size=3)
    usable = np.zeros((4, 19), bool)
    usable[1, [2, 3, 8, 9]] = usable[2, 5] = True
    batch = replay.sample(env, jax.random.key(0), *window_of(env, RandomGames(env, 4), usable), 4000, False)
    np.testing.assert_allclose(np.bincount(batch.value, minlength=76) / 4000, usable.ravel() / 5, atol=0.025)
    assert batch.policy_weight.all()
    np.testing.assert_array_equal(batch.value_weight, batch.value % 2 == 0)


def test_an_empty_window_gives_no_weight():
    env = envs.make("go", size=3)
    window = window_of(env, RandomGames(env, 4), np.zeros((4, 19), bool))
    batch = replay.sample(env, jax.random.key(0), *window, 4000, False)
    assert not batch.policy_weight.any() and not batch.value_weight.any()


def test_augmentation_turns_board_and_policy_together():
    env = envs.make("go", size=3)
    games, usable = RandomGames(env, 4), np.zeros((4, 19), bool)
    usable[0, 4] = True
    batch = jax.device_get(replay.sample(env, jax.random.key(0), *window_of(env, games, usable), 200, True))
    expected = set()
    for symmetry in env.symmetries:
        moves = symmetry.actions[games.actions[0, :5]]
        state = env.play(moves[:4])
        expected.add((env.observe(state).tobytes(), env.legal_action_mask(state).tobytes(), moves[4]))
    drawn = {(o.tobytes(), legal.tobytes(), p.argmax()) for o, legal, p in zip(*batch[:3], strict=True)}
    assert drawn == expected and len(drawn) == 8
    np.testing.assert_array_equal(batch.ownership, batch.observation[..., 0].reshape(200, -1))
