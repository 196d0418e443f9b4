import sys

from gibbszero.cli import main

sys.exit(main())
