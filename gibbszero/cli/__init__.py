"""The command line. `commands` has the flags, and each command's module gives `run`."""

import sys
from collections.abc import Sequence

from gibbszero.cli.dispatch import dispatch


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command. Returns 2 after a user's mistake, and 1 after a fault."""
    try:
        return dispatch(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 130
