"""Positions as text and SVG, with numbers laid over them."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "envs.drawing.svg": "Drawing",
        "envs.drawing.overlays": "Note Notes",
    },
)
