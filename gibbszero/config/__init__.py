"""A run's settings, and the TOML files that hold them. Nothing here imports JAX by itself."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.config.settings": "Config",
        "gibbszero.config.files": "load_config preset preset_names to_toml",
    },
)
