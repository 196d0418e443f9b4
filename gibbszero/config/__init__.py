"""A run's settings, and the TOML files that hold them. Nothing here imports JAX by itself."""
