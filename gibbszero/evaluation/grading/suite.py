"""Suites of solved positions, as JSON Lines. docs/evaluation.md gives the format."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import envs
from agents.arena import legal_moves
from agents.games import pad_records, replay_records
from agents.search.uct import by_playout
from agents.solvers import solver_for
from agents.solvers.base import has_margins
from envs import tools_of
from envs.registry import from_imported_spec, name_of
from gibbszero.config.settings import plain_name
from gibbszero.errors import MISTAKES, UsageError
from gibbszero.evaluation.grading import listed
from gibbszero.files import as_path, check_format, parse_row, read_text, write_rows

FORMAT_VERSION = 1
PURPOSES = ("tuning", "reporting")
ATTACK, DEFENCE = ("win_in_one", "win_in_three", "forbidden_block"), ("block_four", "answer_three")
_SHIPPED = Path(__file__).parent / "suites"
_LARGEST_FILE = 2**25


@dataclasses.dataclass(frozen=True, eq=False)
class Suite:
    """Positions of `game`, with each legal move's score for the mover: [positions, actions], else NaN.

    In a suite of tactics each position has one of `themes`, and only its right moves are scored. A list of
    positions may put them in `sets`, or give only the `best` score of each, and then no move has one.
    """

    game: envs.Env
    records: list[list[int]]
    scores: np.ndarray
    name: str = "the suite"
    themes: np.ndarray | None = None
    sets: Sequence[str | None] | None = None
    best: np.ndarray | None = None

    def states(self, env: envs.Env) -> envs.State:
        keys = jax.random.split(jax.random.key(0), len(self.records))
        games, legal = replay_records(env, keys, pad_records(self.records))
        allowed, scored = np.asarray(legal_moves(env, games.state)), ~np.isnan(self.scores_in(env))
        if self.best is not None:
            fits, other = ~np.asarray(jax.vmap(env.is_terminal)(games.state)), "its game is over"
        elif self.themes is not None:
            fits, other = (allowed >= scored).all(-1), "calls an illegal one right"
        else:
            fits, other = (allowed == scored).all(-1), "does not score each legal one"
        if not (fits := fits & np.asarray(legal)).all():
            raise UsageError(f"position {fits.argmin() + 1} of {self.name} has an illegal move, or {other}")
        return games.state

    def scores_in(self, env: envs.Env) -> np.ndarray:
        """Padded for a variant with more actions, such as Hex with swap."""
        return np.pad(
            self.scores, ((0, 0), (0, env.num_actions - self.game.num_actions)), constant_values=np.nan
        )

    def values(self, env: envs.Env, states: envs.State) -> np.ndarray:
        """Each move's reward under `env`'s komi. Where a margin does not tell it, the solver is asked."""
        if not has_margins(env):
            scores = self.scores_in(env)
            return np.where(abs(scores) <= 1, scores, np.sign(scores))
        if self.themes is None and _pays_fractions(env, states):
            return solver_for(env).solve_batch(states).values
        sides = 1 - 2 * np.asarray(jax.vmap(env.current_player)(states))
        handicap = tools_of(env).handicap(env) - tools_of(env).handicap(self.game)
        return np.sign(self.scores_in(env) + handicap * sides[:, None])

    def save(self, path: Path) -> None:
        start = self.game.notation_at()

        def by_score(record: Any, scores: np.ndarray) -> dict[str, str]:
            levels, notation = np.unique(scores[~np.isnan(scores)])[::-1], start.after(record)
            return {
                np.format_float_positional(x, trim="-"): " ".join(
                    map(notation.format, np.flatnonzero(scores == x).tolist())
                )
                for x in levels
            }

        positions = zip(self.records, self.scores, strict=True)
        rows: list[dict[str, Any]] = [
            {"moves": " ".join(start.format_line(record)), "scores": by_score(record, scores)}
            for record, scores in positions
        ]
        if self.themes is not None:
            tactics = zip(rows, self.themes.tolist(), strict=True)
            rows = [
                {"moves": row["moves"], "theme": theme, "right": row["scores"]["1"]} for row, theme in tactics
            ]
        write_rows(path, [{"format_version": FORMAT_VERSION, "game": envs.spec_of(self.game)}, *rows])


def _pays_fractions(env: envs.Env, states: envs.State) -> bool:
    """Whether a game with margins has rewards besides 1, 0 and -1, going by a playout from each state."""
    if type(env) in (envs.Go, envs.Othello):
        return False
    keys = jax.random.split(jax.random.key(0), len(jax.tree.leaves(states)[0]))
    return bool((jax.jit(by_playout(env))(keys, states)[1] % 1).any())


def file_name(env: envs.Env, purpose: str) -> str:
    return f"{name_of(env)}{getattr(env, 'size', '')}-{purpose}.jsonl"


def find_suite(env: envs.Env, name: str) -> Suite | None:
    """`tuning` or `reporting`, which is None if we ship none for this game; or a file."""
    shipped = name.lower() in PURPOSES
    path = _SHIPPED / file_name(env, name.lower()) if shipped else as_path(name)
    if shipped and not path.is_file():
        return None
    suite = load_suite(path, env)
    same_game = tools_of(env).suite_game(env) == tools_of(suite.game).suite_game(suite.game)
    if same_game and suite.game.num_actions <= env.num_actions:
        return suite
    if shipped:
        return None
    raise UsageError(
        f"{path} is a suite for {envs.spec_of(suite.game)}, and does not fit {envs.spec_of(env)}"
    )


def load_suite(path: Path, game: envs.Env | None = None) -> Suite:
    """`game` is that of a file which names none."""
    lines = [pair for pair in enumerate(read_text(path, _LARGEST_FILE).split("\n"), 1) if pair[1].strip()]
    if lines and game and _is_listed(lines[0][1]):
        return _listed_suite(path, game, lines)
    if len(lines) < 2:
        raise UsageError(f"{path} is not a suite: it needs a line that names the game, and then positions")
    with _reading(path, lines[0][0]):
        header = _fields(lines[0][1])
        check_format(header.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
        game = from_imported_spec(header["game"])
    records, scores, themes = [], [], []
    for number, line in lines[1:]:
        with _reading(path, number):
            row = _fields(line)
            if "theme" in _fields(lines[1][1]):
                themes.append(_theme(row["theme"]))
            records.append(listed.record_of(game, row["moves"]))
            scores.append(_scores(game, records[-1], {1: row["right"]} if themes else row["scores"]))
            if len(records[-1]) >= game.max_steps or not np.isfinite(scores[-1]).any():
                raise UsageError("it has no move left to grade")
    return Suite(game, records, np.stack(scores), str(path), np.array(themes) if themes else None)


def _is_listed(line: str) -> bool:
    """Whether a file's first line is a position of a list, and not the start of a suite of our own."""
    row = {key.strip().lower(): value for key, value in (parse_row(line) or {}).items()}
    return not line.lstrip().startswith("{") or (isinstance(row.get("scores"), list) and "game" not in row)


def _listed_suite(path: Path, game: envs.Env, lines: list[tuple[int, str]]) -> Suite:
    rows, is_json = [], lines[0][1].lstrip().startswith("{")
    for number, line in lines:
        with _reading(path, number):
            row = listed.from_row(game, _fields(line)) if is_json else listed.from_text(game, line)
            if len(row.record) >= game.max_steps or (is_json and np.isnan(row.scores).all()):
                raise UsageError("it has no move left to grade")
            rows.append(row)
    records, scores, best, sets = zip(*rows, strict=True)
    suite = Suite(game, list(records), np.stack(scores), str(path), sets=sets if any(sets) else None)
    return suite if is_json else dataclasses.replace(suite, best=np.array(best))


@contextlib.contextmanager
def _reading(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except (
        *MISTAKES,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"{path}, line {number}, is not part of a suite: {cause}") from None


def _scores(game: envs.Env, record: list[int], by_score: Any) -> np.ndarray:
    if isinstance(by_score, list):
        raise UsageError("its scores are a list, so leave out the first line, which names the game")
    scores, notation = np.full(game.num_actions, np.nan, np.float32), game.notation_at().after(record)
    for score, moves in by_score.items():
        for action in map(notation.parse, listed.move_names(game, moves)):
            if not np.isnan(scores[action]) and scores[action] != np.float32(score):
                raise UsageError(f"{notation.format(action)} has two scores")
            scores[action] = float(score)
    return scores


def _theme(text: str) -> str:
    if (theme := plain_name(text).replace(" ", "_")) not in (known := [*ATTACK, *DEFENCE]):
        raise UsageError(f"the theme must be one of {', '.join(known)}, not {text!r}")
    return theme


def _fields(line: str) -> dict[str, Any]:
    if (row := parse_row(line)) is None:
        raise UsageError(f"each line must be one whole JSON object, and this is {line[:80]!r}")
    return {key.strip().lower(): value for key, value in row.items()}
