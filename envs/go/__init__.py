"""Go: its rules, and its tools."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "envs.go.rules": "Go GoState",
    },
)
