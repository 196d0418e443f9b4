"""Self-play research in pure JAX: configs, runs and everything else with side effects."""

from gibbszero.config import Config
from gibbszero.config_files import load_config, preset, preset_names
from gibbszero.errors import TrainingError, UsageError
from gibbszero.loading import load_agent
from gibbszero.runs.run import Run, load_run
from gibbszero.training import train

__all__ = [
    "Config",
    "Run",
    "TrainingError",
    "UsageError",
    "load_agent",
    "load_config",
    "load_run",
    "preset",
    "preset_names",
    "train",
]
