import os
import shutil
from pathlib import Path

import pytest
import tiny

import gibbszero as gz
from gibbszero.cli import main


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The tiny run, left alone from start to end. Tests only read it."""
    return gz.train(tiny.CONFIG, tmp_path_factory.mktemp("trained") / "run")


@pytest.fixture
def copy(trained, tmp_path):
    return gz.load_run(shutil.copytree(trained.path, tmp_path / "copy"))


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and gives (status, output, errors)."""
    return lambda *words: (main([str(word) for word in words]), *capsys.readouterr())


@pytest.fixture
def read_only(monkeypatch):
    """Has a folder pass for read-only, which no mode would do for root. Gives its contents, to compare."""

    def protect(folder):
        access = os.access
        monkeypatch.setattr(
            os,
            "access",
            lambda path, mode, **options: (
                access(path, mode, **options) and not (mode & os.W_OK and Path(path).is_relative_to(folder))
            ),
        )
        return tiny.contents(folder)

    return protect
