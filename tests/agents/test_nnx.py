"""Flax NNX modules as networks, against NumPy and against their Linen twins."""

import math
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tiny
from flax import nnx, traverse_util
from playing import same

import agents
import gibbszero as gz
from gibbszero import assembly
from gibbszero.runs.edits import code_of


class Tower(nnx.Module):
    """With a list, a constant, a shared layer, statistics, dropout and a further head."""

    def __init__(
        self,
        num_actions,
        settings,
        view_shape,
        *,
        rngs,
        widths: "tuple[int, ...]" = (6,),
        dropRate=agents.setting(0.0, "of dropout", high=1),  # noqa: B008
        activation=nnx.relu,
    ):
        sizes = math.prod(view_shape), *widths
        self.layers = nnx.List(nnx.Linear(*sizes[n : n + 2], rngs=rngs) for n in range(len(widths)))
        self.norm = nnx.BatchNorm(sizes[-1], momentum=0.5, rngs=rngs)
        self.drop, self.activation = nnx.Dropout(dropRate, rngs=rngs), activation
        self.out = self.same_out = nnx.Linear(sizes[-1], num_actions + 1, rngs=rngs)
        self.ramp = jnp.arange(num_actions)

    def __call__(self, views, training):
        x = views.reshape(len(views), -1)
        for layer in self.layers:
            x = layer(x)
        x = self.drop(self.activation(self.norm(x)))
        return self.out(x)[:, 1:] + self.ramp, jnp.tanh(self.same_out(x)[:, 0]), {"hidden": x}


class Twin(nn.Module):
    @nn.compact
    def __call__(self, views, training):
        x = nn.Dense(6, name="layers.0")(views.reshape(len(views), -1))
        x = nn.relu(nn.BatchNorm(not training, momentum=0.5, name="norm")(x))
        out = nn.Dense(10, name="out")(x)
        return out[:, 1:] + np.arange(9), jnp.tanh(out[:, 0]), {"hidden": x}


class Restless(Tower):
    def __call__(self, views, training):
        return super().__call__(nnx.Dropout(0.5)(views * 1.0, rngs=self.drop.rngs), training)


class Counting(nnx.Module):
    def __init__(self, num_actions, settings):
        self.calls = nnx.Variable(jnp.int32(0))


class Listing(nnx.Module):
    def __init__(self, num_actions, settings, widths=[6]):  # noqa: B006
        pass


TOWER = tiny.CONFIG.replace({"network.name": f"{__name__}:Tower"})
VIEWS = np.random.default_rng(0).random((50, *TOWER.game.observation_shape)) < 0.3
KEYS = jax.random.split(jax.random.key(0), len(VIEWS))
forward = jax.jit(agents.forward, static_argnums=(0, 1, 4))


def fresh(config):
    learner = assembly.build_learner(config.completed())
    return learner.env, learner.network, jax.jit(learner.fresh_params)(jax.random.key(0))


def nested(params):
    flat = traverse_util.flatten_dict(params)
    return traverse_util.unflatten_dict({(kind, *name.rsplit(".", 1)): x for (kind, name), x in flat.items()})


def test_it_computes_and_keeps_statistics_as_its_linen_twin_does():
    env, network, params = fresh(TOWER)
    for training in (True, False):
        ours = forward(env, network, params, VIEWS, training, KEYS)
        theirs = forward(env, Twin(), nested(params), VIEWS, training, KEYS)
        assert same(ours.params, params) != training
        params, ours = ours.params, ours._replace(params=nested(ours.params))
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), ours, theirs)


@pytest.mark.ci
def test_dropout_follows_the_keys_and_only_in_training():
    env, network, params = fresh(TOWER.replace({"network.droprate": 0.5}))
    plain = fresh(TOWER)[1]

    def hidden(network, training, keys):
        return forward(env, network, params, VIEWS, training, keys).heads["hidden"]

    whole, dropped = hidden(plain, True, KEYS), hidden(network, True, KEYS)
    np.testing.assert_allclose(dropped[dropped > 0], 2 * whole[dropped > 0], atol=1e-5)
    assert 0.35 < (dropped > 0).sum() / (whole > 0).sum() < 0.65
    assert same(dropped, hidden(network, True, KEYS)) and not same(dropped, hidden(network, True, KEYS[::-1]))
    assert same(hidden(network, False, None), hidden(plain, False, None))
    with pytest.raises(agents.SettingError, match=r"keys=batch\.keys"):
        hidden(network, True, None)


def test_its_plain_arguments_are_settings():
    config = TOWER.replace({"network": {"widths": [4, 5], "extra_planes": True}}).completed()
    assert dict(config.network.own.values) == {"widths": (4, 5), "droprate": 0.0}
    learner = assembly.build_learner(config)
    weights = jax.eval_shape(learner.fresh_params, KEYS[0])["params"]
    assert weights["layers.1.kernel"].shape == (4, 5)
    assert weights["layers.0.kernel"].shape[0] > VIEWS[0].size


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": "flax.nnx:Linear"}, "needs the fields num_actions and settings"),
        ({"name": "pathlib:Path"}, "flax.linen.Module or flax.nnx.Module"),
        ({"name": f"{__name__}:Restless"}, "only in training"),
        ({"name": f"{__name__}:Counting"}, "calls must hold floats"),
        ({"name": f"{__name__}:Listing"}, "widths cannot be saved"),
        ({"droprate": 2}, "from 0 to 1"),
        ({"activation": "tanh"}, "activation cannot be saved"),
        ({"rngs": 1}, "unknown setting network.rngs"),
    ],
)
def test_a_faulty_module_or_value_is_refused(changes, cause):
    with pytest.raises((gz.UsageError, agents.SettingError), match=cause):
        config = TOWER.replace({"network": changes})
        config.refuse_faulty_classes()
        jax.eval_shape(assembly.build_learner(config.completed()).fresh_params, KEYS[0])


def test_the_manuals_example_is_a_network(monkeypatch):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    [example] = [block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "nnx" in block]
    monkeypatch.setitem(sys.modules, "manual", manual := ModuleType("manual"))
    exec(example, vars(manual))
    _, network, params = fresh(tiny.CONFIG.replace({"network": {"name": "manual:Mlp", "dropout": 0.3}}))
    views, weights = np.zeros_like(VIEWS[:1]), params["params"]
    views[0, 0, 1, 0] = True
    hidden = np.maximum(weights["hidden.kernel"][views.argmax()], 0)
    expected = hidden @ weights["out.kernel"][:, 1:]
    np.testing.assert_allclose(jax.jit(network.apply)(params, views)[0][0], expected, atol=1e-5)


@pytest.mark.ci
def test_it_trains_resumes_loads_and_exports(tmp_path):
    config = TOWER.replace({"network.droprate": 0.25, "self_play.cache": "on", "generations": 2})
    first = gz.train(config, tmp_path / "first")
    shutil.copytree(first.path, tmp_path / "resumed")
    whole, resumed = (
        gz.train(config.replace({"generations": 3}), tmp_path / n) for n in ("whole", "resumed")
    )
    assert same(whole.params(3), resumed.params(3))
    for kind, name in ("params", "out.kernel"), ("batch_stats", "norm.mean"):
        assert not same(whole.params(2)[kind][name], whole.params(3)[kind][name])
    assert all(code["program"] for code in code_of(config).values())

    agent = gz.load_agent(whole.path, simulations=0)
    gz.export(whole, tmp_path / "model")
    gz.export(agent, tmp_path / "agent")
    for name in "model", "agent":
        loaded = gz.load_agent(tmp_path / name, simulations=0)
        assert same(*(each.analyze(agent.env.play("b2")).prior for each in (loaded, agent)))

    file = tmp_path / "agent/agent.json"
    file.write_text(file.read_text().replace(f'"nnx": "{__name__}:Tower"', '"nnx": "pathlib:Path"'))
    with pytest.raises(gz.UsageError, match="nothing that an agent is made of"):
        gz.load_agent(tmp_path / "agent")
