"""`gibbszero tune`."""

import argparse
import json
from typing import Any

from gibbszero.buckets.places import local, named
from gibbszero.cli.arguments import given_workers
from gibbszero.cli.progress import Bar, stop_at_once
from gibbszero.errors import UsageError
from gibbszero.sweeps.labels import value_text
from gibbszero.sweeps.tables import paper_table
from gibbszero.sweeps.tuning import FRESH, WINNER, tune


def run(arguments: argparse.Namespace) -> None:
    if arguments.devices is not None:
        raise UsageError("a worker has one device, so tune takes no --devices")
    options, out = given_workers(arguments), local(arguments.out)
    with Bar("Tuning") as bar, stop_at_once(bar, arguments.out):
        found = tune(arguments.study, arguments.out, None if arguments.json else _show, **options)
    if arguments.json:
        tables = {
            name: json.loads(getattr(found, name).to_json(orient="records")) for name in ("trials", "fresh")
        }
        print(json.dumps({"settings": found.settings, **tables}))
        return
    print(f"\nThe winner has {_listed(found.settings)}. On fresh seeds:\n")
    print(paper_table(found.fresh, [found.fresh.columns[-1]]))
    print(f"Its config is {out / WINNER}, and `gibbszero report {named(out / FRESH)}` draws the comparison.")


def _show(row: dict[str, Any]) -> None:
    trial, state, value, *settings = row
    ending = "failed" if row[state] == "fail" else f"{row[state]} at {row[value]:.4g}"
    print(f"{row[trial]} {ending}: {_listed({name: row[name] for name in settings})}", flush=True)


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value_text(value)}" for name, value in settings.items())
