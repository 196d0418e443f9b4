"""`gibbszero report`."""

import argparse
import math
from typing import Any

from gibbszero.buckets.folders import fetched
from gibbszero.errors import UsageError
from gibbszero.evaluation.reports import report
from gibbszero.sweeps.folder import is_sweep
from gibbszero.sweeps.report import SweepReport, report_sweep, tables_folder


def run(arguments: argparse.Namespace) -> None:
    folder = fetched(arguments.run, "metrics")
    out = arguments.out or folder / "report.png"
    shared: dict[str, Any] = {
        "measures": [name for word in arguments.measures or () for name in word.split(",") if name],
        "labels": dict(arguments.label or ()),
        "title": arguments.title,
        "size": arguments.size,
        "log": arguments.log,
    }
    if is_sweep(folder):
        result = report_sweep(
            folder,
            arguments.out,
            arguments.against,
            arms=arguments.arms or (),
            panels=arguments.panels or (),
            better=dict(arguments.better or ()),
            **shared,
        )
        _print_tables(result)
        print(f"In {tables_folder(folder, out)} are arms.csv, .md and .tex, differences.csv and frontier.csv")
        print(result.caption)
    else:
        for flag in ("arms", "panels", "better"):
            if getattr(arguments, flag):
                raise UsageError(f"--{flag} is for a sweep, and {folder} is not one")
        report(arguments.run, out, arguments.against or "generations", elo=not arguments.no_elo, **shared)
    print(f"The report is {out}")


def _verdict(gap: Any) -> str:
    if gap.stands:
        return "stands"
    if math.isnan(gap.more_seeds):
        return ""
    count = "over 10,000" if math.isinf(gap.more_seeds) else f"about {gap.more_seeds:,.0f}"
    seeds = "seeds" if gap.more_seeds > 1 else "seed"
    return f"undecided: at this size, it needs {count} more {seeds} an arm"


def _print_tables(result: SweepReport) -> None:
    def with_interval(form: str, value: float, low: float, high: float) -> str:
        return f"{value:{form}} " + (
            "(no interval)" if math.isnan(low) else f"({low:{form}} to {high:{form}})"
        )

    span = "last generation" if result.last == 1 else f"last {result.last} generations"
    print(f"Means of each run's {span}, with 95% intervals over seeds.")
    if tested := result.differences.p.count():
        print(
            f"A difference stands if it survives Benjamini and Hochberg's correction for all {tested}, at 5%."
        )
    for measure, arms in result.arms.groupby("measure", sort=False):
        first, pairs = arms.arm.iloc[0], result.differences
        gaps = pairs[(pairs.measure == measure) & (pairs.versus == first)].set_index("arm")
        rows = [(measure, "seeds", "mean", f"minus {first}" if len(gaps) else "", "")]
        for _, arm, seeds, *mean in arms.to_numpy():
            gap = "" if arm == first else with_interval("+.3f", *gaps.loc[arm, ["difference", "low", "high"]])
            verdict = "" if arm == first else _verdict(gaps.loc[arm])
            rows.append((f"  {arm}", str(seeds), with_interval(".3f", *mean), gap, verdict))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print()
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())
    print()
