"""No search may see the dice to come."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tiny
from toys import Nim

import envs
import gibbszero as gz
from envs.chance import foresight


class Table(NamedTuple):
    dice: jax.Array
    result: jax.Array


@dataclasses.dataclass(frozen=True)
class Roll(envs.Env):
    """Stop (0) for 0.25, or roll (1): a one loses and any other face wins. Rolling is worth 2/3."""

    num_actions = 2
    max_steps = 1

    def dice(self, key):
        return key

    def face(self, dice):
        return jax.random.randint(dice, (), 1, 7)

    def init(self, key):
        return Table(self.dice(key), jnp.float32(0))

    def step(self, state, action):
        won = (action == 1) & (self.face(state.dice) > 1)
        after = state._replace(result=jnp.select([action == 0, won], [0.25, 1.0], -1.0).astype(jnp.float32))
        return envs.choose(self.is_terminal(state), state, after)

    def observe(self, state):
        return state.result[None]

    def legal_action_mask(self, state):
        return jnp.full(2, state.result == 0)

    def current_player(self, state):
        return jnp.int32(0)

    def is_terminal(self, state):
        return state.result != 0

    def rewards(self, state):
        return state.result * jnp.array([1.0, -1.0])


class RawKey(Roll):
    def dice(self, key):
        return jax.random.key_data(key)


class RolledAhead(Roll):
    def dice(self, key):
        return jax.random.randint(key, (), 1, 7)

    def face(self, dice):
        return dice


class FlagAlone(Roll):
    perfect_information = False


class RawFlagAlone(RawKey):
    perfect_information = False


class Fair(RawKey):
    perfect_information = False

    def determinize(self, state, key):
        return state._replace(dice=self.dice(key))


@pytest.mark.parametrize("game", [Roll, RawKey, RolledAhead, FlagAlone, RawFlagAlone])
def test_a_game_that_keeps_its_dice_is_refused_by_every_search(game):
    state = game().init(jax.random.key(0))
    for name in ("rollout", "ismcts"):
        with pytest.raises(envs.GameError, match=r"determinize\(state, key\)") as error:
            gz.load_agent(name, game()).analyze(state)
        assert ("perfect_information = False" in str(error.value)) == game.perfect_information


def test_the_contract_check_and_training_refuse_it_too(tmp_path):
    with pytest.raises(envs.ContractError, match="perfect_information = False"):
        envs.check_contract(RawKey())
    with pytest.raises(gz.UsageError, match="perfect_information = False"):
        gz.train(tiny.CONFIG.replace({"game": RawKey()}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_with_the_advice_taken_the_move_does_not_depend_on_the_next_die():
    env, keys = Fair(), jax.random.split(jax.random.key(0), 3000)
    states = jax.vmap(env.init)(keys)
    rolls = np.asarray(gz.load_agent("rollout", env, simulations=8).act(jax.random.key(1), states))
    doomed = np.asarray(jax.vmap(env.face)(states.dice)) == 1
    assert rolls[doomed].mean() == pytest.approx(5 / 6, abs=0.06) == rolls[~doomed].mean()


@pytest.mark.parametrize("env", [Nim(), envs.Cards()], ids=["a random start", "cards"])
def test_chance_that_is_seen_or_redrawn_passes(env):
    assert env.has_chance and not foresight(env)
