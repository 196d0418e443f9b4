"""What steers the search-free learner. The defaults are HexHex's own."""

from agents.settings import setting, settings


@settings
class SearchFreeSettings:
    temperature: float = setting(4.0, "self-play draws from softmax(logits / T); this is T at the start")
    temperature_decay: float = setting(0.8, "T is multiplied by this with each move", high=1)
    uniform_first_move: bool = setting(False, "draw a game's first move uniformly")
    rotation: str = setting(
        "always",
        "when logits are averaged with those of the board turned by 180 degrees",
        choices=("always", "after_training", "never"),
    )
    l1_weight: float = setting(0.8, "of the absolute error in the played move's chance to win", high=1000)
    cross_entropy_weight: float = setting(0.2, "of its cross-entropy", high=1000)
    length_penalty: float = setting(
        0.0, "gamma: a label shrinks to 1/2 by this share a ply from the end", high=1
    )
    moves_left_weight: float = setting(
        0.05, "with network.moves_left: the weight of that output's loss", high=1000
    )
    certainty: float = setting(
        0.9999,
        "with network.moves_left: of the moves rated above this, the quickest is played",
        low=0.5,
        high=1,
    )
