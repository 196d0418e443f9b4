"""The command line. Each command's module gives `add_arguments` and `run`."""

import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command. Returns 2 after a user's mistake, and 1 after a fault."""
    try:
        from gibbszero.cli.dispatch import dispatch  # Here, because importing JAX gives time for a Ctrl-C.

        return dispatch(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 130
