"""The FLOPs of an evaluation and of an update, against counts by hand, on Hex 3x3 with a batch of 16."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest
import tiny

import agents
from agents.learning.flops import flop_rates
from gibbszero.assembly import build_learner, state_shapes

BATCH, POINTS, PLANES = 16, 9, tiny.CONFIG.game.observation_shape[-1]
# The stem and one block, and then the summary, the value, each point's logit and each point's owner.
RESNET = POINTS * 9 * (PLANES * 8 + 2 * 8 * 8) + 16 * 16 + 16 + POINTS * 8 + POINTS * 8
DENSE = POINTS * PLANES * 32 + 32 * 20 + 20 * (9 + 1)


class Dense(nn.Module):
    @nn.compact
    def __call__(self, views, training):
        x = nn.relu(nn.Dense(20)(nn.relu(nn.Dense(32)(views.reshape(len(views), -1)))))
        return nn.Dense(9)(x), jnp.tanh(nn.Dense(1)(x)[:, 0])


def rates(changes=None, kind=None, **fields):
    learner = build_learner(tiny.CONFIG.replace(changes or {}).completed())
    learner = (kind or type(learner))(**vars(learner) | fields)
    return flop_rates(learner, state_shapes(learner))


def test_an_update_is_three_passes_over_its_batch_whatever_the_optimiser_multiplies():
    assert rates() == (2 * RESNET, 3 * BATCH * 2 * RESNET)
    assert rates(network=Dense()) == (2 * DENSE, 3 * BATCH * 2 * DENSE)


def test_multiply_adds_are_those_of_one_position():
    params = jax.eval_shape(lambda: Dense().init(jax.random.key(0), jnp.zeros((1, 3, 3, PLANES)), False))
    assert agents.multiply_adds(tiny.CONFIG.game, Dense(), params) == DENSE


class Taught(agents.AlphaZero):
    """Two steps an update, each with a teacher that is asked about one position at a time."""

    def loss(self, params, batch):
        teacher = jax.lax.stop_gradient(params)
        values = jax.vmap(lambda seen: agents.forward(self.env, self.network, teacher, seen[None]).values[0])
        return super().loss(params, batch._replace(value=values(batch.observation)))

    def update(self, state, key):
        state, losses = jax.lax.scan(super().update, state, jax.random.split(key))
        return state, jax.tree.map(jnp.mean, losses)


@pytest.mark.ci
def test_a_users_update_counts_every_pass_that_it_makes():
    assert rates(kind=Taught, network=Dense()).update == 2 * (3 + 1) * BATCH * 2 * DENSE


@pytest.mark.ci
def test_our_other_learners():
    ratings = POINTS * 9 * (2 * 8 + 8 * 8 + 8)  # It is shown only the two planes of stones.
    search_free = {"learner": "search_free", "network.name": "ratings", "search_free.rotation": "never"}
    once = rates(search_free)
    assert once == (2 * ratings, 3 * BATCH * 2 * ratings)
    assert rates(search_free | {"search_free.rotation": "always"}) == (once.evaluation, 2 * once.update)
    klent = RESNET + POINTS * 8
    assert (
        rates({"learner": "agents:Klent", "network.name": "agents:ActionValueNet"}).update
        == 6 * BATCH * klent
    )
