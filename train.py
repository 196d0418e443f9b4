"""`python train.py ...` is `gibbszero train ...`."""

import sys

from gibbszero.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
