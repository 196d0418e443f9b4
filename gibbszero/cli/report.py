"""Draw a run's learning curves, exact grades, Elo and opening policy."""

import argparse
from pathlib import Path

from gibbszero.reports import AXES, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument(
        "--against", type=str.lower, choices=AXES, default="generations", help="the x axis [generations]"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="a .png, .svg or .pdf [RUN/report.png]")
    parser.add_argument(
        "--no-elo", action="store_true", help="leave out the ratings, which take matches to update"
    )


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out or arguments.run / "report.png"
    report(arguments.run, out, arguments.against, elo=not arguments.no_elo)
    print(f"The report is {out}")
