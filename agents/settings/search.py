"""Everything that steers a search. docs/methods/temperatures.md gives each temperature's meaning."""

import dataclasses

from agents.settings import Own, SettingError, registry, setting

TRANSPOSITIONS = ("turn", "none", "global")
_TACTICS = ("forcing", "loss_adjusted", "extensions", "proofs")


@dataclasses.dataclass(frozen=True)
class SearchSettings:
    """The table `search`. To give a user's policy its own settings, use `agents.changed`."""

    kind: str = setting(
        "gumbel",
        "the search policy, or your own as module:Class; ismcts is PUCT over information sets",
        choices=("gumbel", "puct", "regularised", "ismcts"),
        component="search",
    )
    backend: str = setting("gibbszero", "whose simulation loop runs", choices=("gibbszero", "mctx"))
    simulations: int = setting(32, "simulations a move", low=1, high=100_000)

    softmax_temp: float = setting(1.0, "divides the policy logits before noise", low=0.01, high=100)
    softmax_nodes: str = setting("all", "where softmax_temp applies", choices=("all", "root"))
    softmax_half_life: float = setting(0.0, "moves in which it goes halfway to its final value; 0: constant")
    softmax_temp_final: float = setting(1.0, "what softmax_temp decays to", low=0.01, high=100)
    random_moves: int = setting(30, "a game's first moves are sampled, this many", traced=True)
    random_temp: float = setting(1.0, "how freely they are sampled; 0: the best move", high=100)
    random_visits: int = setting(1, "PUCT samples only moves with more visits than this", traced=True)
    blunder_threshold: float = setting(
        0.0, "a sampled move below this share of the best is a blunder", high=1
    )
    target_temp: float = setting(1.0, "the policy target is raised to 1/this", low=0.01, high=100)

    considered_moves: int = setting(16, "Gumbel: root moves that enter the halving", low=1, high=1024)
    value_scale: float = setting(0.1, "Gumbel: c_scale in sigma(q)", high=1000)
    visit_offset: float = setting(50.0, "Gumbel: c_visit in sigma(q)", high=1e6)
    rescale_values: bool = setting(True, "Gumbel: stretch each node's values to [0, 1]")

    c_puct: float = setting(0.8, "PUCT: the weight of exploration, with Q in [0, 1]", low=0.001, high=1000)
    first_play: str = setting("parent", "PUCT: an unvisited move's value", choices=("parent", "loss"))
    first_play_reduction: float = setting(0.25, "PUCT: taken off the parent's value", high=10)
    noise_weight: float = setting(0.25, "PUCT: the share of Dirichlet noise at the root", high=1)
    noise_alpha: float = setting(0.0, "PUCT: its concentration; 0: to suit the game", high=1000)
    noise_alpha_by: str = setting(
        "legal", "PUCT: the moves that it suits, unless they are a board's points", choices=("legal", "all")
    )

    forcing: str = setting(
        "none", "PUCT: retry at the root the moves that ended a game", choices=("none", "defence", "both")
    )
    loss_adjusted: bool = setting(False, "take each move's lost simulations out of the policy target")
    extensions: int = setting(0, "PUCT: times that a move in doubt gets half the simulations again", high=16)
    extension_stones: int = setting(8, "stones down before a search is extended", traced=True)
    extension_losses: float = setting(0.2, "in doubt: the top move's losses / visits is above this", high=1)
    extension_lead: float = setting(15 / 400, "in doubt: its lead / simulations is at most this", high=1)
    proofs: bool = setting(False, "back proven wins and losses up through the tree")

    transpositions: str = setting("turn", "ismcts: where equal views share a node", choices=TRANSPOSITIONS)

    reuse: bool = setting(False, "PUCT: self-play keeps the subtree of the move that was played")
    reuse_visits: int = setting(
        0, "with reuse: the most visits of a root; 0: twice the simulations", high=1e6
    )
    own: Own = Own()

    @property
    def most_simulations(self) -> int:
        """The cap, with every extension."""
        return self.simulations + self.extensions * (self.simulations // 2)

    @property
    def most_visits(self) -> int:
        """Of a root whose subtree was kept."""
        return self.reuse_visits or 2 * self.simulations

    def check(self) -> None:
        """Refuses settings that do not go together."""
        if registry.is_users(self.kind) and self.backend == "mctx":
            raise SettingError(f"search.backend mctx runs mctx's own policies, and not {self.kind}")
        (CHECKS.get(self.kind) or registry.find("search", self.kind, "search.kind").check)(self)

    def to_win(self) -> "SearchSettings":
        """The same search without noise or training temperatures."""
        return dataclasses.replace(
            self,
            softmax_temp=1.0,
            softmax_half_life=0.0,
            random_moves=0,
            random_temp=1.0,
            blunder_threshold=0.0,
            target_temp=1.0,
            noise_weight=0.0,
        )


def _switched_on(settings: SearchSettings, *names: str) -> str | None:
    """The first of these settings that is not at its default."""
    return next((name for name in names if getattr(settings, name) != getattr(SearchSettings, name)), None)


def check_tree_search(settings: SearchSettings) -> None:
    """What holds for every policy on mctx's tree."""
    if settings.backend == "mctx" and (name := _switched_on(settings, *_TACTICS, "reuse")):
        raise SettingError(f"search.{name} needs the default search.backend: mctx's loop lacks it")
    if _switched_on(settings, "transpositions"):
        raise SettingError("search.transpositions needs search.kind ismcts")
    if settings.reuse and (name := _switched_on(settings, "loss_adjusted", "extensions", "proofs")):
        raise SettingError(f"search.reuse does not work with search.{name}, whose counts start at each root")
    if settings.reuse_visits and not (settings.reuse and settings.reuse_visits >= settings.simulations):
        raise SettingError("search.reuse_visits needs search.reuse, and must be at least search.simulations")


def check_gumbel(settings: SearchSettings) -> None:
    check_tree_search(settings)
    if name := _switched_on(settings, "forcing", "extensions", "reuse"):
        raise SettingError(
            f"search.{name} needs search.kind puct: Gumbel's halving fixes beforehand how many "
            "simulations there are, and which root move each one takes"
        )


def check_puct(settings: SearchSettings) -> None:
    check_tree_search(settings)
    if (settings.backend, settings.first_play) == ("mctx", "parent"):
        raise SettingError(
            "search.backend mctx cannot honour search.first_play parent: its PUCT counts an unvisited "
            "move as a loss. Set search.first_play to loss, or keep the default backend"
        )


def check_regularised(settings: SearchSettings) -> None:
    check_tree_search(settings)
    if name := _switched_on(settings, *_TACTICS, "reuse"):
        raise SettingError(f"search.{name} does not work with search.kind regularised")
    if settings.backend == "mctx":
        raise SettingError("search.kind regularised needs the default search.backend: mctx lacks that search")


def check_ismcts(settings: SearchSettings) -> None:
    if name := _switched_on(settings, *_TACTICS, "reuse", "reuse_visits"):
        raise SettingError(
            f"search.{name} does not work with search.kind ismcts: no one line is certain there"
        )
    if settings.backend == "mctx":
        raise SettingError("search.kind ismcts needs the default search.backend: mctx lacks that search")


CHECKS = {
    "gumbel": check_gumbel,
    "puct": check_puct,
    "regularised": check_regularised,
    "ismcts": check_ismcts,
}
"""Each of our policies' own `check`, kept here so that a config is refused without importing JAX."""
