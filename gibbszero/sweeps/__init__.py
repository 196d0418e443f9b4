"""Studies of many runs: reading one, running its cells, and comparing its arms."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.sweeps.running": "sweep",
        "gibbszero.sweeps.results": "load_sweep sweep_runs",
        "gibbszero.sweeps.study": "load_study",
    },
)
