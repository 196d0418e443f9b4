"""A match: each opening played from both seats."""

import contextlib
import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from agents import arena
from agents.agent import Agent
from agents.cache.choice import USUAL_REPEATS
from agents.cache.matches import cache_pays, cache_rows, with_cache
from agents.games import Game
from agents.settings import changed
from envs import Env
from gibbszero.errors import UsageError, as_usage_error
from gibbszero.evaluation.arena.referee import referee
from gibbszero.evaluation.arena.result import MatchResult, Record
from gibbszero.evaluation.arena.saving import UnsavedMatch, check_target, save_games
from gibbszero.evaluation.arena.settings import MOST_GAMES, MatchSettings
from gibbszero.evaluation.grading.labels import search_label
from gibbszero.files import as_path
from gibbszero.hardware.memory import check_agent_fits, require, tree_bytes
from gibbszero.players.loading import load_sides
from gibbszero.players.player import AgentPlayer, Player

Side = Agent | Player | str | os.PathLike[str]
_BATCH = 512
_log = logging.getLogger("gibbszero")


def match(
    agent: Side,
    other: Side,
    games: int | None = None,
    *,
    env: Env | str | None = None,
    sgf: str | os.PathLike[str] | None = None,
    on_game: Callable[[Record], object] | None = None,
    **settings: Any,
) -> MatchResult:
    """Plays two Agents in batches on the device, or, with a Player or a clock, one game at a time.

    Args:
      agent, other: agents, players or their names.
      env: the game for sides given by name; by default that of a trained one.
      sgf: a new `.sgf` file, `.txt` file or folder, in which to save the games.
      on_game: called with each finished game.
      settings: `openings`, `opening_moves`, `temperature`, `clock`, `timeout`, `seed` and `cache`; see
        MatchSettings.

    Raises:
      OSError: with the match as its `result`, if the games were played and could not be saved.
    """
    with as_usage_error():
        chosen = changed(MatchSettings(), games=games, **settings)
        with load_sides([agent, other], env, chosen.timeout) as sides:
            names = [_name(given, default) for given, default in ((agent, "agent"), (other, "opponent"))]
            if sgf is not None:
                check_target(sides[0].env, as_path(sgf))
            first, second = (at_temperature(side, chosen.temperature) for side in sides)
            searches = search_label(first), search_label(second)
            empty = MatchResult(first.env, (names[0], names[1]), (), searches)
            return _collect(empty, _play([first, second], chosen, on_game), sgf)


def at_temperature(side: Agent | Player, temperature: float) -> Agent | Player:
    return side.replace(temperature=temperature) if temperature and isinstance(side, Agent) else side


def _collect(empty: MatchResult, games: Iterator[Record], sgf: str | os.PathLike[str] | None) -> MatchResult:
    """A match that stops early still reports and saves the games that it finished."""
    records: list[Record] = []
    finished = False
    try:
        records.extend(games)
        finished = True
    finally:
        result = dataclasses.replace(empty, records=tuple(records))
        if records and not finished:
            _log.warning("The match stopped early. So far:\n%s", result)
        if records and sgf is not None:
            try:
                save_games(result, sgf)
            except (OSError, UsageError) as error:
                raise UnsavedMatch(result, f"the games could not be saved in {sgf}: {error}") from None
    return result


def _name(side: Side, default: str) -> str:
    return os.fspath(side) if isinstance(side, str | os.PathLike) else default


def _play(
    sides: list[Any], settings: MatchSettings, on_game: Callable[[Record], object] | None
) -> Iterator[Record]:
    env = sides[0].env
    opening_key, play_key = jax.random.split(jax.random.key(np.uint32(settings.seed)))
    openings = _openings(env, settings, opening_key)
    count = settings.games or 2 * len(openings.moves)
    batched = settings.clock is None and all(isinstance(side, Agent) for side in sides)
    starts, deals = arena.identities(env, openings), arena.deals(openings)
    if batched:
        at_once = min(_BATCH, len(openings.moves))
        records = _on_device(
            [_ready(side, at_once, count, settings.cache) for side in sides], openings, play_key
        )
    else:
        for side in sides:
            if isinstance(side, Agent):
                check_agent_fits(side, 1)
        records = _on_host(sides, openings, play_key, settings.clock)
    with contextlib.closing(records):
        for game, record in zip(range(count), records, strict=False):
            record = record._replace(start=starts[game // 2], deal=deals[game // 2])
            if on_game:
                on_game(record)
            yield record


def _ready(agent: Agent, at_once: int, games: int, cache: str) -> Agent:
    """The agent with its cache, if it gets one. It is refused if it needs more memory than there is."""
    cached = cache == "on" or (cache == "auto" and cache_pays(agent, at_once, games))
    check_agent_fits(agent, at_once, cache_rows(agent, at_once) if cached else 0)
    return with_cache(agent, at_once) if cached else agent


def cache_for_series(sides: Iterable[Agent | Player], games: int) -> str:
    """The setting `cache` for each of many like matches, which share one compilation."""
    at_once = min(_BATCH, -(-games // 2))
    pays = (isinstance(side, Agent) and cache_pays(side, at_once, USUAL_REPEATS * games) for side in sides)
    return "on" if all(pays) else "auto"


def _openings(env: Env, settings: MatchSettings, key: Array) -> Game:
    pairs = -(-(settings.games or 200) // 2)
    if settings.openings == "none" and settings.opening_moves:
        raise UsageError("opening_moves has no meaning with openings none")
    if (settings.opening_moves or 0) >= env.max_steps:
        raise UsageError(f"opening_moves must be below {env.max_steps}, the length of the longest game")
    if settings.openings != "all":
        require({"openings (games)": tree_bytes(env, 8 * pairs, 1)}, jax.devices()[:1])
        return arena.random_openings(
            env, key, pairs, 0 if settings.openings == "none" else settings.opening_moves
        )
    openings = arena.all_openings(env, key, settings.opening_moves or 1, MOST_GAMES // 2)
    count = len(openings.moves)
    if settings.games is None:
        return openings
    if settings.games % (2 * count):
        raise UsageError(f"all openings make {2 * count} games: leave games out, or give a multiple of that")
    return arena.take(openings, np.resize(np.arange(count), pairs))


@functools.partial(jax.jit, static_argnums=0)
def _results(env: Env, games: Game) -> tuple[Array, ...]:
    rewards, scores = (jax.vmap(view)(games.state)[:, 0] for view in (env.rewards, env.score))
    return games.record, games.moves, games.opening, rewards, scores


def _on_device(agents: list[Any], openings: Game, key: Array) -> Generator[Record, None, None]:
    count = len(openings.moves)
    for first in range(0, count, _BATCH):
        games = arena.take(openings, (first + np.arange(min(count, _BATCH))) % count)
        seatings = []
        for seat, (black, white) in enumerate((agents, agents[::-1])):
            played = arena.play_games(black, white, games, jax.random.fold_in(key, 2 * first + seat))
            rows = zip(*(part.tolist() for part in jax.device_get(_results(black.env, played))), strict=True)
            seatings.append([Record(tuple(record[:moves]), *rest) for record, moves, *rest in rows])
        for pair in zip(*seatings, strict=True):
            yield from pair


def _on_host(
    sides: list[Any], openings: Game, key: Array, clock: float | None
) -> Generator[Record, None, None]:
    players = [
        AgentPlayer(side, jax.random.fold_in(key, seat)) if isinstance(side, Agent) else side
        for seat, side in enumerate(sides)
    ]
    if clock:
        for player in players:
            player.new_game()
            player.warm_up()
    records, lengths = jax.device_get((openings.record, openings.moves))
    for record, moves, deal in zip(records, lengths, arena.deals(openings), strict=True):
        for black, white in (players, players[::-1]):
            yield referee(black, white, record[:moves].tolist(), clock, deal=deal)
