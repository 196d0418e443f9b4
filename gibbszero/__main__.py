import os
import sys
from pathlib import Path

# `python -m` puts the current folder first in the path, where any file could pass for a library.
if sys.path[0] == os.getcwd() != str(Path(__file__).parents[1]):
    del sys.path[0]

from gibbszero.cli import main

sys.exit(main())
