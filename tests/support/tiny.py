"""A run small enough for tests. All that use it share its compilations."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import gibbszero as gz
from gibbszero.config.files import to_toml

TRAIN = Path(__file__).parents[2] / "train.py"
CONFIG = gz.Config().replace(
    {
        "game": "hex:size=3",
        "generations": 4,
        "search": {"simulations": 4, "softmax_temp": 1.25},
        "network": {"blocks": 1, "channels": 8},
        "self_play": {"games": 16, "moves": 6, "random_opening": 1, "saved_games": 3},
        "training": {"updates": 4, "batch_size": 16, "window": 2, "averaging": 0.5, "warmup_updates": 0},
    }
)


def config_file(folder):
    path = folder / "tiny.toml"
    path.write_text(to_toml(CONFIG))
    return path


def environment():
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (TRAIN.parent, Path(__file__).parent)))}


def launch(command, env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=env or environment(), text=True, **pipes)


def start(config, out, *flags, env=None):
    return launch([sys.executable, TRAIN, config, "--out", out, *map(str, flags)], env)


def finish(process):
    """(status, output, errors)."""
    output, errors = process.communicate(timeout=500)
    return process.returncode, output, errors


def untimed(run):
    metrics = run.metrics
    return metrics[[name for name in metrics if "second" not in name]].to_json(double_precision=15)


def contents(folder):
    return {path: path.is_file() and hashlib.sha1(path.read_bytes()).digest() for path in folder.rglob("*")}
