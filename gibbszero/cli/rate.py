"""`gibbszero rate`."""

import argparse
import json
from pathlib import Path
from typing import Any

from gibbszero.buckets.folders import fetched
from gibbszero.buckets.places import is_url
from gibbszero.cli.arguments import given_game, given_settings
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.rating import rated, rating_settings
from gibbszero.evaluation.arena.settings import RatingSettings
from gibbszero.evaluation.grading.labels import heading, simulations_label
from gibbszero.players.loading import is_trained
from gibbszero.sweeps.folder import is_sweep
from gibbszero.sweeps.rating import rate_sweep
from gibbszero.sweeps.results import sweep_runs

_WHOLE = "{:z.0f}".format
_WIDEST_CROSS_TABLE = 8


def run(arguments: argparse.Namespace) -> None:
    settings = given_settings(arguments)
    chosen = rating_settings(settings)
    names = [str(fetched(name)) if is_url(name) else name for name in arguments.agents]
    if sweeps := [path for path in map(fetched, filter(is_trained, names)) if is_sweep(path)]:
        if len(names) > 1 or arguments.game:
            raise UsageError("a sweep is rated alone and in its own game: another agent can be its --anchor")
        return _rate_sweep(sweeps[0], arguments, settings)
    held, table = rated(names, arguments.anchor, given_game(arguments), chosen)
    if arguments.json:
        return print(table.assign(anchor=held.anchor, matches=_matches(chosen)).to_json(orient="records"))
    shared = {"search": table.search[0]} if table.search.nunique() == 1 else {}
    print(heading(shared | {"matches": _matches(chosen)}), held, sep="\n")
    if 1 < len(table) <= _WIDEST_CROSS_TABLE:
        numbered = [f"{place} {name}" for place, name in enumerate(table.agent, 1)]
        _print_scores(held.scores.set_axis(numbered).set_axis(range(1, len(table) + 1), axis=1))


def _matches(chosen: RatingSettings) -> str:
    games = chosen.of_match()["games"] or "all"
    sampled = f", sampled at temperature {chosen.temperature:g}" if chosen.temperature else ""
    return f"{games} games each, openings {chosen.openings}{sampled}, seed {chosen.seed}"


def _rate_sweep(path: Path, arguments: argparse.Namespace, settings: dict[str, Any]) -> None:
    found, chosen = rate_sweep(path, arguments.anchor, **settings), rating_settings(settings)
    kinds = sorted({one.config.search.kind for one in sweep_runs(path).values() if one.generations})
    labels = {
        "search": simulations_label(
            chosen.search_options().get("kind", " or ".join(kinds)), chosen.simulations or 0
        ),
        "matches": _matches(chosen),
        "anchor": arguments.anchor or "the mean of the arms",
    }
    if arguments.json:
        tables = {name: table.assign(**labels) for name, table in found._asdict().items()}
        tables["cross_table"] = found.cross_table.reset_index()
        rows = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
        return print(json.dumps(rows))
    print(heading({"agent": f"the last network of each run in {arguments.agents[0]}"} | labels))
    print(f"Elo above {labels['anchor']}, with 95% intervals for the luck of seeds and games.")
    for table in found.arms, found.differences[found.differences.versus == found.arms.arm[0]]:
        if len(table):
            print(table.to_string(index=False, float_format=_WHOLE, na_rep="-"), end="\n\n")
    _print_scores(found.cross_table)


def _print_scores(scores: Any) -> None:
    print("Each row's score against each column:")
    print(scores.to_string(float_format="{:.0%}".format, na_rep="-", index_names=False))
