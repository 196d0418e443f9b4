"""Telling whether a bucket's files go on from those of a copy, which may then give way to them."""

import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from gibbszero.layout import CONFIG, METRICS, PROVENANCE, STATES

_OF_A_GENERATION = re.compile(r"(?:checkpoints/\w+|games)/(\d+)")


def is_another_run(path: Path, records: Mapping[str, bytes]) -> bool:
    """A run is known by the call that began it."""
    if not (path / PROVENANCE).is_file() or PROVENANCE not in records:
        return False
    return (path / PROVENANCE).read_bytes().splitlines()[:1] != records[PROVENANCE].splitlines()[:1]


def goes_on(
    path: Path, stale: Collection[str], listed: Collection[str], records: Mapping[str, bytes]
) -> bool:
    """Whether the bucket has the copy's own history, as far or further, though perhaps with gaps.

    Args:
      stale: the copy's files that are not known to be the same in the bucket.
      listed: the bucket's files.
      records: what the bucket has in each stale one of the records.
    """
    logged = (path / METRICS).read_bytes().count(b"\n") if (path / METRICS).is_file() else 0

    def agrees(name: str) -> bool:
        if name not in records:
            generation = _generation(name)
            return name not in listed and generation is not None and generation < logged
        ours, theirs = (path / name).read_bytes(), records[name]
        if name == CONFIG:
            return all(
                _table(ours, table).items() <= _table(theirs, table).items() for table in ("game", "network")
            )
        return theirs.startswith(ours)

    return all(map(agrees, stale))


def pruned(path: Path, here: Collection[str], listed: Collection[str]) -> set[str]:
    """The copy's full states that the run has since dropped by its own rule, for two later ones."""
    ours, theirs = states(here), set(states(listed).values())
    if not ours or not (path / CONFIG).is_file():
        return set()
    every = _table((path / CONFIG).read_bytes(), "checkpoints").get("keep_every")
    newest = sorted(set(ours.values()))[-2:]  # An earlier one has been spared, as for a fork.
    return {
        name
        for name, generation in ours.items()
        if name not in listed
        and generation in newest
        and sum(later > generation for later in theirs) >= 2
        and not (every and generation % every == 0)
    }


def _generation(name: str) -> int | None:
    found = _OF_A_GENERATION.match(name)
    return int(found[1]) if found else None


def states(names: Collection[str]) -> dict[str, int]:
    """The generation of each of these files that is part of a full state."""
    generations = {name: _generation(name) for name in names if name.startswith(STATES)}
    return {name: generation for name, generation in generations.items() if generation is not None}


def _table(config: bytes, name: str) -> dict[str, Any]:
    """Empty in a damaged config."""
    try:
        return dict(tomllib.loads(config.decode())[name])
    except (ValueError, KeyError, TypeError):
        return {}
