"""What steers a match or a rating."""

import dataclasses
from typing import Any

from agents.settings import SettingError, setting
from envs.specs import split_spec
from gibbszero.choices import TIMEOUT

MOST_GAMES = 100_000


@dataclasses.dataclass(frozen=True)
class MatchSettings:
    games: int | None = setting(
        None, "how many [200, or two for each of all openings]", kind=int, low=1, high=MOST_GAMES
    )
    openings: str = setting("random", "what keeps games from repeating", choices=("random", "all", "none"))
    opening_moves: int | None = setting(
        None, "their length [random: the fewest that give enough; all: 1]", kind=int, low=1, high=1000
    )
    temperature: float = setting(0.0, "both agents draw each move from policy^(1/T)", high=100)
    clock: float | None = setting(
        None, "seconds for each side in each game; a flag fall loses", kind=float, low=0.001, high=1e6
    )
    timeout: float = setting(TIMEOUT, "seconds that an outside engine may take to answer", low=0.01, high=1e6)
    seed: int = setting(0, "of every random choice", high=2**32 - 1)
    cache: str = setting(
        "auto",
        "a search remembers the network's answers; auto: where that is faster",
        choices=("auto", "on", "off"),
    )


@dataclasses.dataclass(frozen=True)
class TournamentSettings(MatchSettings):
    games: int | None = setting(
        None,
        "in each match, rounded up to even [64, or two for each of all openings]",
        kind=int,
        low=2,
        high=MOST_GAMES,
    )
    opponents: int = setting(20, "how many others each agent meets, at least", low=2, high=100_000)
    advantage: bool = setting(True, "allow for the first move's advantage; false fits the scores alone")

    def of_match(self) -> dict[str, Any]:
        """An odd game would give one side the first move more often."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(MatchSettings)}
        if self.games:
            return values | {"games": self.games + self.games % 2}
        return values if self.openings == "all" else values | {"games": 64}


@dataclasses.dataclass(frozen=True)
class RatingSettings(TournamentSettings):
    simulations: int | None = setting(
        None,
        "a move, for networks whose names give none [0, the network alone; without a whole run, their own]",
        kind=int,
        high=100_000,
    )
    every: int | None = setting(
        None, "rate every Nth generation, and the newest [enough for about 16]", kind=int, low=1
    )
    doubling: bool = setting(False, "rate only generations N, 2N, 4N and so on, for a log scale [N = 1]")
    search: str = setting("", "more options for every network's search, as in kind=puct,c_puct=1")

    def search_options(self) -> dict[str, Any]:
        options = split_spec(f"search:{self.search}")[1]
        if self.search.strip() and not options:
            raise SettingError(f"search must be options such as kind=puct,c_puct=1, not {self.search!r}")
        if options and (not self.simulations or "simulations" in options):
            raise SettingError("search needs the setting simulations (--simulations) beside it, above 0")
        return options

    def rates(self, generation: int, usual: int | None) -> bool:
        """Whether a generation before the newest takes part. `usual` stands in for a missing `every`."""
        every = self.every or (1 if self.doubling else usual)
        if not every:
            return False
        steps, rest = divmod(generation, every)
        return not rest and (not self.doubling or steps.bit_count() == 1)
