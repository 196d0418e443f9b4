"""Agents and players by name, those that live on the host, and the folders that hold a model."""
