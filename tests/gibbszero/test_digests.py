"""A digest changes with what code computes, and with nothing else."""

import functools
import sys
import threading
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gibbszero as gz
from gibbszero.runs import digests


def defined(text, **values):
    scope = {"__name__": "__main__", "jax": jax, "jnp": jnp, "np": np, "functools": functools, **values}
    exec(text, scope)
    return scope["f"]


@pytest.mark.parametrize(
    "text",
    [
        "def f(): return N",
        "def f(n=N): return n",
        "def f(): return [N * x for x in range(3)]",
        "def helper(): return N\ndef f(): return helper() + f()",
        "@functools.cache\ndef helper(): return N\ndef f(): return helper()",
        "@jax.jit\ndef helper(x): return N * x\ndef f(): return helper(1)",
        "helper = jax.vmap(lambda x: N * x)\ndef f(): return helper(1)",
        "f = functools.partial(lambda n: n, N)",
        "table = np.zeros(5000); table[2500] = N\ndef f(): return table",
        "options = {'a': {N, 'b'}}\ndef f(): return options",
        "class C:\n @property\n def n(self): return N\n def m(self): return self.n\nf = C().m",
        "class C:\n def __call__(self): return self.n\nf = C(); f.n = N",
        "def f(): return helpers.N",
        "def f():\n from helpers import N\n return N",
        "def f():\n import helpers\n return helpers.N",
    ],
)
def test_a_host_function_follows_all_that_it_uses(text, monkeypatch):
    def digest(number, comment=""):
        helpers = types.ModuleType("helpers")
        helpers.N = number
        monkeypatch.setitem(sys.modules, "helpers", helpers)
        return digests.of_value(defined(comment + text, N=number, helpers=helpers, unused=comment))

    assert digest(1) == digest(1, "# A comment.\n") != digest(2)


def test_a_class_without_source_has_an_outline_of_what_its_author_wrote():
    text = """
import agents
def helper(self): return N * self.training_settings.ownership_weight
class f(agents.AlphaZero):
    width = 1
    def loss(self, params, batch):
        return helper(self)
"""
    plain = digests.outline(defined(text, N=1))
    assert "ownership_weight" in plain and "held_out" not in plain
    assert digests.outline(defined(text.replace("batch):", "batch):\n        'Words.'"), N=1)) == plain
    assert digests.outline(defined(text, N=2)) != plain
    for old, new in [("N *", "N +"), ("width = 1", "width = 2")]:
        assert digests.outline(defined(text.replace(old, new), N=1)) != plain


def test_a_docstring_is_no_change_and_a_keyword_is():
    texts = "return g(a=1)", "'Words.'; return g(a=1)", "return g(b=1)"
    plain, described, other = (
        digests.of_value(defined(f"def f(g):\n {t.replace('; ', chr(10) + ' ')}")) for t in texts
    )
    assert plain == described != other


def test_what_cannot_be_seen_into_has_no_digest():
    assert digests.of_value(defined("def f(): return lock", lock=threading.Lock())) is None
    assert digests.of_value(defined("def f(): return globals()['N']")) is None


@pytest.mark.parametrize(
    "text",
    [
        "def f(x): return x * N",
        "table = np.zeros(5000); table[2500] = N\ndef f(x): return jax.jit(lambda x: x + table)(x)",
        "def f(x): return jax.lax.fori_loop(0, 3, lambda i, x: jax.nn.relu(x + N), x)",
        "def f(x): return jax.pure_callback(lambda x: x * N, jax.ShapeDtypeStruct((), 'float32'), x)",
        "key = jax.random.key(N)\ndef f(x): return x + jax.random.normal(key)",
    ],
)
def test_a_program_follows_its_constants(text):
    first, again, other = (digests.of_program(defined(text, N=n), 1.0) for n in (1, 1, 2))
    assert first == again != other


def test_a_program_is_the_same_however_it_is_written():
    def plain(x):
        return jnp.sin(x) + 4 * x

    def roundabout(y):
        scaled, _ = jax.jit(lambda z: ((2 + 2) * z, jnp.cos(z)))(y)
        jax.debug.print("{}", scaled)
        return jnp.sin(y) + scaled

    assert digests.of_program(plain, 1.0) == digests.of_program(roundabout, 1.0) is not None


def test_a_measure_follows_its_closure_and_is_otherwise_kept(copy):
    def against(number, calls):
        def score(run, generation):
            calls.append(generation)
            return number

        return score

    assert gz.measure(copy, against(1, [])).score.tolist() == [1] * 5
    assert gz.measure(copy, against(2, [])).score.tolist() == copy.metrics.score.tolist() == [2] * 5
    gz.measure(copy, against(2, calls := []))
    assert not calls
