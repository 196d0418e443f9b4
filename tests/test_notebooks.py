"""What the notebooks' first cell asks of pip."""

import importlib.util
import json
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from IPython.core.inputtransformer2 import TransformerManager

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
WHEEL = "gibbszero-0.1.0-py3-none-any.whl"


def first_cell(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    return next("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Runs the cell where only the given modules are installed. Gives pip's arguments."""
    monkeypatch.chdir(tmp_path)

    def run(*modules, files=(WHEEL,), pip_works=True):
        installed, asked, names = set(modules), [], {}

        def pip(magic, line):
            asked.extend(shlex.split(line.format(**names)))
            if pip_works:
                installed.add("gibbszero")

        for name in files:
            Path(name).touch()
        names["get_ipython"] = lambda: SimpleNamespace(run_line_magic=pip)
        with monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda name: name in installed)
            patch.delitem(sys.modules, "jax")
            exec(TransformerManager().transform_cell(first_cell(NOTEBOOKS[0])), names)
        return asked

    return run


def test_every_notebook_that_installs_does_so_by_the_same_first_cell():
    cells = [first_cell(path) for path in NOTEBOOKS if "%pip" in path.read_text("utf-8")]
    assert len(cells) > 1 and len(set(cells)) == 1


def test_it_does_nothing_where_the_package_is_installed(install):
    assert install("gibbszero", "libtpu", files=()) == []


@pytest.mark.parametrize(
    ("plugin", "builds"),
    [
        ("jax_cuda12_plugin", ["jax[cuda12]"]),
        ("jax_cuda13_plugin", ["jax[cuda13]"]),
        ("libtpu", ["jax[tpu]"]),
        ("jaxlib", []),
    ],
)
def test_the_plugin_changes_with_jax_and_an_imported_numpy_stays(install, plugin, builds):
    asked = install(plugin)
    assert WHEEL in asked and f"numpy=={np.__version__}" in asked
    assert [word for word in asked if word.startswith("jax")] == builds


def test_a_wheel_may_have_been_uploaded_twice(install):
    assert WHEEL in install(files=(WHEEL, WHEEL.replace(".whl", " (1).whl")))


def test_it_stops_and_says_why(install):
    with pytest.raises(FileNotFoundError, match="Upload GibbsZero's wheel"):
        install(files=())
    with pytest.raises(RuntimeError, match="pip failed"):
        install(pip_works=False)
