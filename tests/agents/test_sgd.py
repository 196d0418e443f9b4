"""SGD against its update by hand, and its momentum as a setting of its own."""

import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest
import tiny

import gibbszero as gz
from agents.learning import optimiser
from gibbszero.config.files import from_tables, to_toml
from gibbszero.training.population import kind_of

IDEAS = Path(__file__).parents[2] / "experiments" / "ideas"
LEVEL = {"learning_rate": 0.1, "final_rate_share": 1, "weight_decay": 0.5}
SGD = tiny.CONFIG.replace({"training": LEVEL | {"optimiser": "sgd"}})
START, GRADIENTS = np.float32([1, -2]), np.float32([[0.3, 0.1], [-0.2, 0.4], [0.5, 0]])


def descended(config):
    settings = from_tables(tomllib.loads(to_toml(config.completed()))).completed().training
    training = optimiser.start(settings, {"params": START})
    for gradient in GRADIENTS:
        training = jax.jit(optimiser.step)(settings, training, gradient)
    return training.params["params"]


@pytest.mark.parametrize("changes", [{}, {"training.momentum": 0.5}, {"training.momentum": 0}])
def test_it_takes_nesterovs_steps_with_decoupled_decay(changes):
    weights, velocity, momentum = START, 0, changes.get("training.momentum", 0.9)
    for gradient in GRADIENTS:
        velocity = momentum * velocity + gradient
        weights = weights - 0.1 * (gradient + momentum * velocity + 0.5 * weights)
    np.testing.assert_allclose(descended(SGD.replace(changes)), weights, rtol=1e-5)


@pytest.mark.parametrize("changes", [{}, {"training.momentum": 1.5}])
def test_a_users_field_of_that_name_stays_its_own(changes, monkeypatch):
    monkeypatch.syspath_prepend(IDEAS)
    weights, velocity = START, 0
    for update, gradient in enumerate(GRADIENTS):
        velocity = changes.get("training.momentum", 0.9) * velocity + gradient
        weights = weights - 0.1 * 0.5 ** (update / 2000) * velocity
    config = SGD.replace({"training.optimiser": "sgd:ClippedSgd"} | changes)
    np.testing.assert_allclose(descended(config), weights, rtol=1e-5)


def test_momentum_is_traced_and_can_follow_a_schedule():
    one, other = (SGD.replace({"training.momentum": momentum}).checked() for momentum in (0.9, 0.5))
    assert kind_of(one) == kind_of(other)
    learner = gz.make_learner(SGD.replace({"schedules.training.momentum": "0:0.5,4:1e-9"}))
    assert dict(learner.at(2).training_settings.own.values) == {"momentum": pytest.approx(0.25)}


def test_only_sgd_has_it():
    assert "training.momentum" not in SGD.checked().replace({"training.optimiser": "muon"}).checked().flat()
    with pytest.raises(gz.UsageError, match=r"training\.momentum: the optimiser muon has none"):
        tiny.CONFIG.replace({"training.momentum": 0.5})
    with pytest.raises(gz.UsageError, match=r"training\.momentum must be a number from 0 to"):
        SGD.replace({"training.momentum": 1}).checked()
