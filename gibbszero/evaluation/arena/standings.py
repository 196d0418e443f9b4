"""What a tournament leaves: its ratings, its cross-table and its games."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from envs import Env, spec_of
from gibbszero.errors import UsageError, suggestion
from gibbszero.evaluation.arena.elo import Estimate
from gibbszero.evaluation.arena.fit import Fit, Result
from gibbszero.evaluation.arena.result import MatchResult, Record

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True, repr=False)
class Tournament:
    """Agents on one scale. Print it for a table.

    Attributes:
      players: each agent's number, by its name. Twins share one.
      searches: how each chose its moves.
      records: each match's games, by its players.
    """

    env: Env
    anchor: str
    players: Mapping[str, int]
    searches: Mapping[str, str]
    results: Sequence[Result]
    records: Mapping[tuple[int, int], tuple[Record, ...]]

    @functools.cached_property
    def ratings(self) -> "pd.DataFrame":
        """A row for each `agent`, with its `search`. Each Elo is above the anchor's of the same kind.

        `elo`, `elo_black` and `elo_white` have 95% intervals, as in `elo_low` and `elo_black_high`. An
        infinite end makes the other a bound. `error` is half the interval of the Elo above the pool's mean,
        and infinite if that is a bound.
        """
        import pandas as pd

        anchor, count = self.players[self.anchor], len(self.fit.elos)
        by_colour = Fit(2 * count, self._colour_results(count))
        columns: dict[str, np.ndarray] = {}
        for kind, estimates in (
            ("elo", self.fit.above(anchor)),
            ("elo_black", by_colour.above(anchor)[:count]),
            ("elo_white", by_colour.above(count + anchor)[count:]),
        ):
            columns |= dict(zip((kind, f"{kind}_low", f"{kind}_high"), np.transpose(estimates), strict=True))
        table = pd.DataFrame(columns | {"error": self.fit.errors()}).take(list(self.players.values()))
        table.insert(0, "agent", list(self.players))
        return table.assign(search=table.agent.map(self.searches)).reset_index(drop=True)

    @functools.cached_property
    def scores(self) -> "pd.DataFrame":
        """The score of each row's agent against each column's, with NaN where they did not meet."""
        import pandas as pd

        scores, order = np.full((len(self.fit.elos),) * 2, np.nan), list(self.players.values())
        for first, second, evidence, _ in self.results:
            scores[first, second], scores[second, first] = evidence.score, 1 - evidence.score
        names = list(self.players)
        return pd.DataFrame(scores[np.ix_(order, order)], pd.Index(names, name="agent"), names)

    @functools.cached_property
    def fit(self) -> Fit:
        return Fit(len(set(self.players.values())), self.results)

    @property
    def advantage(self) -> float:
        """What the first move is worth after these openings, in Elo. NaN if it was not fitted."""
        return self.fit.advantage

    def difference(self, agent: str, other: str) -> Estimate:
        """The Elo of one above another, with its 95% interval, from all the matches."""
        return self.fit.above(self._number(other))[self._number(agent)]

    def match(self, agent: str, other: str) -> MatchResult:
        """The games between two. Its `names` say which of them is its first side."""
        for names in (agent, other), (other, agent):
            if records := self.records.get((self._number(names[0]), self._number(names[1]))):
                return MatchResult(self.env, names, records)
        raise UsageError(f"the tournament has no games between {agent} and {other}")

    def _number(self, name: str) -> int:
        if name not in self.players:
            raise UsageError(f"{name!r} is not in the tournament{suggestion(str(name), self.players)}")
        return self.players[name]

    def _colour_results(self, count: int) -> list[Result]:
        """Each agent is two players here: its own number as Black, and `count` more as White."""
        results = []
        for (first, second), records in self.records.items():
            played = MatchResult(self.env, ("", ""), records)
            results.append(Result(first, count + second, played.evidence_as(0)))
            if first != second:  # Against itself, an agent would often play the same games again.
                results.append(Result(count + first, second, played.evidence_as(1)))
        return results

    def __str__(self) -> str:
        table = self.ratings

        def texts(kind: str, form: Callable[[Estimate], str]) -> list[str]:
            rows = map(Estimate._make, table[[kind, f"{kind}_low", f"{kind}_high"]].to_numpy().tolist())
            return [_bound(row) or form(row) for row in rows]

        columns = {
            "agent": table.agent,
            "Elo": table.elo.map("{:+z.0f}".format, na_action="ignore"),
            "95% interval": texts("elo", "{0.low:+z.0f} to {0.high:+z.0f}".format),
            "error": table.error.where(np.isfinite(table.error)).map("±{:.0f}".format, na_action="ignore"),
            "as Black": texts("elo_black", "{0.elo:+z.0f}".format),
            "as White": texts("elo_white", "{0.elo:+z.0f}".format),
            "search": table.search,
        }
        worth = "" if math.isnan(self.advantage) else f" The first move is worth {self.advantage:+z.0f}."
        lines = [
            f"{spec_of(self.env)}, in Elo above {self.anchor}.{worth}",
            "The interval is of the distance to that anchor, and the error of that to the pool's mean.",
            table[[]].assign(**columns).to_string(index=False, na_rep="-"),
        ]
        for _, names in table.agent.groupby(list(self.players.values())):
            if len(names) > 1:
                lines.append(f"{' and '.join(names)} are the same agent.")
        return "\n".join(lines)

    __repr__ = __str__


def _bound(estimate: Estimate) -> str:
    """What stands for an estimate that is unknown, or whose interval has one end. Empty for any other."""
    if math.isnan(estimate.elo):
        return "-"
    if math.isinf(estimate.high):
        return f"> {estimate.low:+z.0f}"
    return f"< {estimate.high:+z.0f}" if math.isinf(estimate.low) else ""
