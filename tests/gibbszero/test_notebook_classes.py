"""Classes that are defined in a notebook's cells or in a script, and so in no module."""

import json
import sys

import pytest
import tiny

import gibbszero as gz

pytestmark = pytest.mark.ci

SHELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}), colors="nocolor")
for cell in json.loads(sys.argv[1]):
    shell.run_cell(cell).raise_error()
"""
START = """
import contextlib, dataclasses, functools, threading, typing
import chex, flax.linen as nn, jax, jax.numpy as jnp, optax, pytest
import agents, envs, gibbszero as gz
from flax import struct
from gibbszero.runs import edits
from gibbszero.sweeps import packing, running, worker

TINY = {
    "game": "hex:size=3",
    "generations": 1,
    "search.simulations": 2,
    "network": {"blocks": 1, "channels": 4},
    "self_play": {"games": 4, "moves": 10, "cache": "off"},
    "training": {"updates": 1, "batch_size": 4, "optimiser": "adamw"},
    "grading": {"suite": "none", "hold_out": False, "exploit_every": 0},
}
SCALE = 2.0
"""
LOSS = """
def scaled(x):
    return SCALE * x

class Mine(agents.AlphaZero):
    alpha: float = 0.5

    def loss(self, params, batch):
        loss, (params, losses) = super().loss(params, batch)
        return loss, (params, losses | {"mark": scaled(self.alpha)})
"""
OF_EVERY_KIND = """
from __future__ import annotations

@struct.dataclass
class Pair:
    x: jax.Array
    times: int = struct.field(pytree_node=False)

@chex.dataclass
class Box:
    x: jax.Array

@jax.tree_util.register_pytree_node_class
class Own:
    def __init__(self, x): self.x = x
    def tree_flatten(self): return [self.x], None
    @classmethod
    def tree_unflatten(cls, _, leaves): return cls(*leaves)

@functools.cache
def times():
    return 2

@jax.jit
def total(pair, box, own):
    return sum([pair.x] * pair.times) + box.x + own.x

class State(typing.NamedTuple):
    x: jax.Array

@dataclasses.dataclass(frozen=True)
class Game(envs.Hex):
    @functools.cached_property
    def sign(self):
        return -1

    def rewards(self, state):
        return self.sign * State(super().rewards(state)).x

class Block(nn.Module):
    def setup(self):
        self.dense = nn.Dense(4)

    def __call__(self, x):
        return self.dense(x)

class Net(nn.Module):
    num_actions: int
    settings: object
    width: typing.Optional[int] = None

    @nn.compact
    def __call__(self, views, training):
        x = nn.Dense(self.width)(Block()(views.reshape(len(views), -1)))
        return nn.Dense(self.num_actions)(x), nn.tanh(nn.Dense(1)(x))[:, 0]

class Tilted(agents.search.Puct):
    tilt: float = agents.setting(1.0, "how far", high=2)

    def target(self, tree):
        x = super().target(tree) * self.tilt
        return total(Pair(x, times()), Box(x=x), Own(x))

class Sgd(agents.Optimiser):
    def transformation(self, rate):
        return optax.sgd(rate)

class More(Mine, kw_only=True):
    beta: float
    steps: int = 2

    def loss(self, params, batch):
        loss, rest = super().loss(params, batch)
        return sum([self.beta * loss] * self.steps), rest
"""


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Runs cells in an IPython that has just started."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))

    def run(*cells):
        process = tiny.launch([sys.executable, "-c", SHELL, json.dumps([START, *cells])])
        status, output, errors = tiny.finish(process)
        assert status == 0, output + errors

    return run


def test_a_worker_computes_what_the_notebook_does_with_a_class_of_every_kind(kernel):
    compare = """
own = {"game": Game(size=3), "learner": More, "learner.beta": 3, "search.kind": Tilted}
own |= {"network.name": Net, "network.width": 3, "training.optimiser": Sgd}
study = gz.load_study(TINY | {"arms": {"all": own}})
config = study.cells[0].config
with contextlib.closing(worker.Worker(worker.Place({}))) as other:
    there = other.call(packing.packed(study), edits.code_of, config)
assert len(there) == 5
for name, code in edits.code_of(config).items():
    for kind in ("program", "source"):
        assert code[kind] and code[kind] == there[name][kind], (name, kind)

SCALE = threading.Lock()
with pytest.raises(gz.UsageError, match="More .* cannot be sent to a worker .*lock"):
    gz.sweep(study, "out")
"""
    kernel(LOSS, OF_EVERY_KIND, compare)


def test_a_sweep_resumes_after_a_restart_refuses_an_edit_and_opens_without_the_class(
    kernel, command, tmp_path
):
    study = 'study = TINY | {"learner": Mine, "grid": {"learner.alpha": (1, 3)}}\n'
    kernel(LOSS, study + 'assert not gz.sweep(study, "out", population=2).failed')
    further = """
running.holds_accelerator = lambda platform: True  # So that it trains in this process.
assert len(gz.sweep(study | {"generations": 2}, "out", population=2).trained) == 2
SCALE = 5.0
with pytest.raises(gz.UsageError, match="the code of __main__:Mine changed"):
    gz.sweep(study | {"generations": 3}, "out")
"""
    kernel(LOSS, study, LOSS.replace("0.5", "0.5  # A comment."), further)

    table = gz.load_sweep("out").query("generation > 0")
    assert table.mark.tolist() == [2, 2, 6, 6]
    assert command("report", "out", "--measures", "mark")[0] == 0
    run = tmp_path / "out/alpha=1/seed-0"
    for words, wanted in [(("report", run), 0), (("rate", "out"), 2), (("match", run, "random"), 2)]:
        status, _, errors = command(*words)
        assert status == wanted and "class Mine, which was defined in a notebook or script" in errors


def test_the_newest_definition_is_used_and_no_stale_program(kernel):
    policy = """
class Always(agents.search.Puct):
    def choose(self, keys, tree, temperature):
        return jnp.full(len(keys), MOVE)

@dataclasses.dataclass(frozen=True)
class Game(envs.Hex):
    pass
"""
    first = """
def move(kind):
    agent = gz.load_agent("hex5", kind=kind, simulations=1)
    return agent.analyze(agent.env.play([])).action

MOVE, old, config = 3, Always, gz.preset("hex5", {"game": Game(size=3)})
assert move(Always) == 3
MOVE = 4
assert move(Always) == 4
"""
    again = "assert move(old) == 5 and config.completed().game == Game(size=3)"
    kernel(policy, first, policy.replace("MOVE", "MOVE + 1"), again)


def test_a_script_is_not_run_again_by_a_worker(tmp_path):
    check = """
print("ran", file=open(__file__ + ".log", "a"))
study = gz.load_study(TINY | {"learner": Mine})
assert running.checked(study, Path(__file__).with_name("out"), None, None, False).needs["base"]
"""
    (script := tmp_path / "script.py").write_text(f"from pathlib import Path\n{START}{LOSS}{check}")
    status, _, errors = tiny.finish(tiny.launch([sys.executable, script]))
    assert status == 0, errors
    assert (tmp_path / "script.py.log").read_text() == "ran\n"


def test_a_tunings_choices_may_be_classes_and_an_nnx_modules_annotations_travel(kernel):
    network = """
from __future__ import annotations
from flax import nnx
from gibbszero.sweeps import ranges, tuning

class Mlp(nnx.Module):
    def __init__(self, num_actions, settings, width: typing.Optional[int] = None):
        pass
"""
    study = """
study = TINY | {"tune": {"minimise": "loss"}, "ranges": {"learner": [Mine, "alphazero"]}}
"""
    check = """
tuning.backends.started = lambda: False  # So that a worker checks.
tuning._refuse_idle_ranges(ranges.load_tuning(study))

study = gz.load_study(TINY | {"network.name": Mlp, "network.width": 3})
with contextlib.closing(worker.Worker(worker.Place({}))) as other:
    assert other.call(packing.packed(study), study.cells[0].config.completed).flat()["network.width"] == 3
"""
    kernel(LOSS, network, study, LOSS, check)


def test_a_figure_shows_itself_where_pyplot_has_not_been_used(kernel):
    kernel("""
import io, sys
from matplotlib.image import imread
from gibbszero.evaluation.figures import new_figure

with new_figure((2, 3), 1, 1, "Title") as figure:
    pass
shown, _ = get_ipython().display_formatter.format(figure)
assert imread(io.BytesIO(shown["image/png"])).shape[:2] == (330, 220)
assert "matplotlib.pyplot" not in sys.modules
""")
