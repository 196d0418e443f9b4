"""What a match leaves: its games, and the figures drawn from them."""

import collections
import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from envs import Env, spec_of
from gibbszero.evaluation.arena.elo import Estimate, Evidence, difference, evidence
from gibbszero.records.game import GameRecord, result_text


class Record(NamedTuple):
    """One game.

    Attributes:
      moves: every action, the opening's included.
      opening: how many of them the opening has.
      result: Black's reward.
      margin: Black's score, if the game was played out.
      ending: why it was not: `resignation`, `time`, or `forfeit: ` and the cause.
      start: what its opening is known by.
      seconds: what Black and White used of their clocks, if they had any.
      deal: in a game of chance, `env.play(moves, jax.random.key(deal))` replays it.
    """

    moves: tuple[int, ...]
    opening: int
    result: float
    margin: float | None = None
    ending: str = ""
    start: bytes = b""
    seconds: tuple[float, float] | None = None
    deal: int | None = None


@dataclasses.dataclass(frozen=True)
class MatchResult:
    """Counts are the first agent's. It has Black in games 0, 2, 4, ..., and each pair shares an opening."""

    env: Env
    names: tuple[str, str]
    records: tuple[Record, ...] = dataclasses.field(repr=False)
    searches: tuple[str, str] = ("", "")

    @property
    def outcomes(self) -> np.ndarray:
        """1, 0 or -1 for each game."""
        return np.sign([record.result * (-1) ** game for game, record in enumerate(self.records)])

    @property
    def games(self) -> int:
        return len(self.records)

    @property
    def wins(self) -> int:
        return _counts(self.outcomes)["wins"]

    @property
    def draws(self) -> int:
        return _counts(self.outcomes)["draws"]

    @property
    def losses(self) -> int:
        return _counts(self.outcomes)["losses"]

    @property
    def distinct_games(self) -> int:
        return len({(record.start, record.moves) for record in self.records})

    @property
    def evidence(self) -> Evidence:
        games = [(record.start, record.moves) for record in self.records]
        pairs = {tuple(games[first : first + 2]) for first in range(0, len(games), 2)}
        return evidence((self.outcomes + 1) / 2, len(pairs))

    def evidence_as(self, colour: int) -> Evidence:
        """From the games in which the first agent had Black (0) or White (1)."""
        distinct = {(record.start, record.moves) for record in self.records[colour::2]}
        return evidence((self.outcomes[colour::2] + 1) / 2, len(distinct), seats=1)

    @property
    def score(self) -> float:
        return self.evidence.score

    @property
    def elo(self) -> Estimate:
        return difference(self.evidence)

    def game(self, number: int) -> GameRecord:
        """One game, counted from 0, to view or save."""
        record = self.records[number]
        black, white = reversed(self.names) if range(self.games)[number] % 2 else self.names
        how = record.ending and {"resignation": "R", "time": "T"}.get(record.ending, "F")
        notes = [f"Moves given as the opening: {record.opening}."] if record.opening else []
        notes.append(record.ending)
        result = result_text(self.env, record.result, record.margin, how)
        return GameRecord(
            self.env, record.moves, black, white, result, "\n".join(notes).strip(), deal=record.deal
        )

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON. An interval's end is None where it is infinite."""
        ends = {
            name: round(x, 1) if math.isfinite(x) else None
            for name, x in zip(("elo", "elo_low", "elo_high"), self.elo, strict=True)
        }
        forfeits = [
            {
                "game": game + 1,
                "by": self.names[int(outcome > 0)],
                "cause": record.ending.removeprefix("forfeit: "),
            }
            for game, (record, outcome) in enumerate(zip(self.records, self.outcomes, strict=True))
            if record.ending.startswith("forfeit")
        ]
        on_time = _counts(self.outcomes[[record.ending == "time" for record in self.records]])
        clocks = [
            record.seconds[:: (-1) ** game] for game, record in enumerate(self.records) if record.seconds
        ]
        return {
            "agent": self.names[0],
            "opponent": self.names[1],
            "game": spec_of(self.env),
            "games": self.games,
            **_counts(self.outcomes),
            "distinct_games": self.distinct_games,
            "as_black": _counts(self.outcomes[::2]),
            "as_white": _counts(self.outcomes[1::2]),
            "score": self.score,
            **ends,
            "forfeits": forfeits,
            "wins_on_time": on_time["wins"],
            "losses_on_time": on_time["losses"],
            "most_seconds": np.max(clocks, 0).round(3).tolist() if clocks else None,
        }

    def __str__(self) -> str:
        summary, (elo, low, high) = self.summary(), self.elo
        lines = [
            f"{self.names[0]} against {self.names[1]}, {summary['game']}",
            f"{'':8}    wins   draws  losses",
        ]
        for label, counts in (
            ("as Black", summary["as_black"]),
            ("as White", summary["as_white"]),
            ("in all", summary),
        ):
            lines.append(f"{label:8}" + "".join(f"{counts[name]:8}" for name in ("wins", "draws", "losses")))
        games = "1 game" if self.games == 1 else f"{self.games} games"
        lines.append(f"{games}, {self.distinct_games} distinct. Score {self.score:.1%}.")
        lines.append(f"Elo {elo:+.0f}, 95% interval {low:+.0f} to {high:+.0f}{self.unplayed()}.")
        if summary["most_seconds"]:
            lines.append(
                "On time: {wins_on_time} won, {losses_on_time} lost. "
                "Most used in a game: {most_seconds[0]:.1f} s and {most_seconds[1]:.1f} s.".format(**summary)
            )
        lines += ["Game {game} was forfeited by {by}: {cause}.".format(**one) for one in summary["forfeits"]]
        return "\n".join(lines)

    __repr__ = __str__

    def unplayed(self) -> str:
        """The games in the rating that were not decided on the board, in words."""
        lost = collections.Counter(
            (record.ending.partition(":")[0], self.names[int(outcome > 0)])
            for record, outcome in zip(self.records, self.outcomes, strict=True)
        )
        ways = {"forfeit": "forfeited", "time": "lost on time"}
        parts = [f"{count} {ways[how]} by {name}" for (how, name), count in lost.items() if how in ways]
        return f", counting {' and '.join(parts)}" if parts else ""


def _counts(outcomes: np.ndarray) -> dict[str, int]:
    return {name: int((outcomes == sign).sum()) for name, sign in (("wins", 1), ("draws", 0), ("losses", -1))}
