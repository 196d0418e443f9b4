"""The one tournament, under every rating."""

import collections
import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from agents.settings import changed
from envs import Env, spec_of
from gibbszero import files
from gibbszero.errors import UsageError, as_usage_error, suggestion
from gibbszero.evaluation.arena.ledger import Ledger, run_behind
from gibbszero.evaluation.arena.match import Side, at_temperature
from gibbszero.evaluation.arena.pairing import next_round
from gibbszero.evaluation.arena.settings import TournamentSettings
from gibbszero.evaluation.arena.standings import Tournament
from gibbszero.evaluation.arena.venue import Venue
from gibbszero.evaluation.grading.labels import search_label
from gibbszero.players.loading import load_sides
from gibbszero.runs import sources, stale
from gibbszero.runs.run import Run

_log = logging.getLogger("gibbszero")


def tournament(
    agents: Iterable[Side | Run] | Mapping[str, Side | Run],
    env: Env | str | None = None,
    anchor: Side | Run | None = None,
    games: int | None = None,
    *,
    pairs: Iterable[tuple[str, str]] | None = None,
    out: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Tournament:
    """Rates agents on one scale, and plays only the matches that are not kept from before.

    Args:
      agents: agents, players or their names; or a dict of them, by the names that they are to have.
      env: the game for those given by name; by default that of a trained one.
      anchor: the one of them that has 0 Elo; by default the first.
      games: in each match, rounded up to an even number; by default 64.
      pairs: the names of those who meet, in place of the tournament's own choice.
      out: a folder for the games; by default that of the first run among the agents, or else a cache.
      settings: those of `match`; `opponents`, how many others each agent meets at least (20); and
        `advantage`, whether the fit allows for the first move's (true).
    """
    with as_usage_error():
        chosen = changed(TournamentSettings(), games=games, **settings)
    pool = _named(agents)
    if len(pool) < 2:
        raise UsageError(f"a tournament needs at least two agents, not {len(pool)}")
    folders = [] if out is None else [_checked_folder(out)]
    folders += [run.path for run in map(run_behind, pool.values()) if run]
    return hold(pool, env, _anchor(pool, anchor), chosen, folders, pairs or (), only_pairs=pairs is not None)


def hold(
    pool: Mapping[str, Side],
    env: Env | str | None,
    anchor: str,
    settings: TournamentSettings,
    folders: Sequence[Path],
    pairs: Iterable[tuple[str, str]] = (),
    only_pairs: bool = False,
    subfolder: str = "",
) -> Tournament:
    """`pairs` meet in any case. Matches are looked up in all the folders, and kept in the first.

    Every match that is found counts. With a `subfolder`, those of other tournaments are not found.
    """
    with as_usage_error(), load_sides(list(pool.values()), env, settings.timeout) as loaded:
        sides, game = dict(zip(pool, loaded, strict=True)), loaded[0].env
        stale.forget_edited({type(game), *map(type, loaded)})
        cache = files.users_folder() / "tournaments" / sources.digest(spec_of(game).encode())
        ledger = Ledger([one / subfolder for one in dict.fromkeys([*folders, cache])], settings.of_match())
        venue = Venue(sides, settings, ledger)
        asked = venue.numbered(pairs)
        if only_pairs:
            venue.keep_only(asked)
        venue.play(asked)
        while not only_pairs and (chosen := next_round(venue.size, venue.results(), settings.opponents)):
            venue.play(chosen)
        venue.replay_without_records()
        venue.tell_colours_apart()
        ledger.publish()
        searches = {
            name: search_label(at_temperature(side, settings.temperature)) for name, side in sides.items()
        }
    records = {pair: entry.records for pair, entry in sorted(venue.entries.items()) if entry.records}
    held = Tournament(game, anchor, venue.players, searches, venue.results(), records)
    kept = len(venue.entries) - venue.played
    _log.info("Rated from %d matches: %d played, %d cached", len(venue.entries), venue.played, kept)
    _explain(held)
    return held


def _checked_folder(out: str | os.PathLike[str]) -> Path:
    folder = files.as_path(out)
    if folder.is_file() or not files.is_writable(folder):
        raise UsageError(f"the games cannot be kept in {folder}: it must be a folder that you may write to")
    return folder


def _named(agents: Iterable[Side | Run] | Mapping[str, Side | Run]) -> dict[str, Side]:
    if isinstance(agents, str) or not isinstance(agents, Iterable):
        raise UsageError(f"a tournament needs a list of agents, not one {type(agents).__name__}")
    if isinstance(agents, Mapping):
        return {str(name): _as_side(side) for name, side in agents.items()}
    sides = list(map(_as_side, agents))
    names = [
        os.fspath(side) if isinstance(side, str | os.PathLike) else f"agent {place}"
        for place, side in enumerate(sides)
    ]
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise UsageError(f"{repeated[0]} is among the agents twice")
    return dict(zip(names, sides, strict=True))


def _as_side(side: Side | Run) -> Side:
    return side.path if isinstance(side, Run) else side


def _anchor(pool: Mapping[str, Side], anchor: Side | Run | None) -> str:
    if anchor is None:
        return next(iter(pool))
    given = _as_side(anchor)
    text = os.fspath(given) if isinstance(given, str | os.PathLike) else type(given).__name__
    if text in pool:
        return text
    for name, side in pool.items():
        if side is given or (isinstance(side, str | os.PathLike) and os.fspath(side) == text):
            return name
    hint = suggestion(text, pool) or ": add it to them"
    raise UsageError(f"the anchor {text[:200]} is not one of the agents{hint}")


def _explain(held: Tournament) -> None:
    """Says what a table cannot: why an agent has no rating, and which games were not decided on the board."""
    estimates = held.fit.above(held.players[held.anchor])
    if unrated := [name for name, number in held.players.items() if math.isnan(estimates[number].elo)]:
        _log.warning(
            "No rating for %s: only clean sweeps in opposite directions connect them to %s. "
            "Add agents of their strength, or let them meet more opponents",
            ", ".join(unrated),
            held.anchor,
        )
    names = {number: name for name, number in held.players.items()}
    for first, second in held.records:
        if unplayed := held.match(names[first], names[second]).unplayed():
            _log.warning("%s against %s is rated%s", names[first], names[second], unplayed)
