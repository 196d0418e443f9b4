"""GNU Go as a referee."""

import os
import shutil

import pytest

GNUGO = shutil.which("gnugo", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/games"]))
needs_gnugo = pytest.mark.skipif(GNUGO is None, reason="GNU Go is not installed")
