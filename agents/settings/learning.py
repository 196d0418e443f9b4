"""What steers a learner: its network, its self-play and its updates."""

import dataclasses

from agents.settings import Own, setting


@dataclasses.dataclass(frozen=True)
class NetworkSettings:
    """The table `network`. A network gets it as its field `settings`."""

    name: str = setting(
        "resnet",
        "resnet, dense, ratings (for the search-free learner), or your own Flax module as module:Class",
        component="network",
    )
    blocks: int = setting(3, "residual blocks: of two layers in resnet, and one in the others", high=200)
    channels: int = setting(32, "channels in the trunk", low=1, high=4096)
    dtype: str = setting(
        "float32", "of the computation; parameters stay float32", choices=("float32", "bfloat16")
    )
    moves_left: bool = setting(False, "ratings: also predict the moves left, to finish won games quickly")
    own: Own = Own()
    extra_planes: bool = setting(
        False, "Go, Hex, Othello, Connect Four: also show it features worked out from the board"
    )


@dataclasses.dataclass(frozen=True)
class SelfPlaySettings:
    """The table `self_play`."""

    games: int = setting(256, "games played side by side, over all devices", low=1, high=2**24)
    moves: int = setting(16, "moves in each of them a generation", low=1, high=1e6)
    random_opening: int = setting(0, "each game starts with 0 to this many random moves", high=1000)
    long_opening: int = setting(0, "a share of the games starts with 0 to this many instead", high=1000)
    long_opening_share: float = setting(0.0, "that share", high=1)
    saved_games: int = setting(8, "finished games kept from each generation", high=1e6)
    exploit_starts: float = setting(
        0.0, "the share of games that start where the last attack found a mistake", high=1
    )
    resign: bool = setting(False, "end a game once its mover's search finds it lost")
    resign_threshold: float = setting(0.9, "lost means a value below minus this", high=1)
    played_out_share: float = setting(0.25, "the share of the lanes in which nobody resigns", high=1)
    cache: str = setting(
        "auto",
        "remember the network's answers for a generation; auto: where that is faster",
        choices=("auto", "on", "off"),
    )


@dataclasses.dataclass(frozen=True)
class TrainingSettings:
    """The table `training`."""

    updates: int = setting(64, "updates a generation", low=1, high=1e6)
    updates_per_call: int = setting(1, "updates in one compiled call; keep 1 on a CPU", low=1, high=1e6)
    batch_size: int = setting(256, "positions an update", low=1, high=2**24)
    window: int = setting(8, "generations of self-play kept for replay", low=1, high=1e5)
    symmetries: bool = setting(True, "show each position under a random symmetry")
    optimiser: str = setting(
        "muon",
        "muon (with AdamW for the heads), adamw, sgd (with training.momentum), or your own as module:Class",
        choices=("muon", "adamw", "sgd"),
        component="optimiser",
    )
    learning_rate: float = setting(0.003, "the peak rate", high=1e6)
    warmup_updates: int = setting(20, "updates in which the rate rises to its peak", traced=True)
    decay_updates: int = setting(10_000, "updates in which it then falls, by a cosine", low=1, traced=True)
    final_rate_share: float = setting(0.1, "the share of the peak rate that stays", high=1)
    weight_decay: float = setting(0.01, "decoupled weight decay", high=10)
    averaging: float = setting(
        0.0, "decay of the running average of weights that plays; 0: none", high=0.99999
    )
    value_weight: float = setting(1.0, "the value loss's weight beside the policy's", high=1000)
    ownership_weight: float = setting(0.0, "Go: that of predicting who ends up with each point", high=1000)
    td_lambda: float = setting(1.0, "1: the value target is the result; less mixes in search values", high=1)
    sampling: str = setting(
        "device",
        "whether each device draws its share of a batch from its own replay or from all",
        choices=("device", "global"),
    )
    discount: float = setting(
        1.0, "of the value target, for each move; below 1, quick wins count for more", high=1
    )
    own: Own = Own()


@dataclasses.dataclass(frozen=True)
class SearchFreeSettings:
    """The defaults are HexHex's own."""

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
    opening_label: str = setting(
        "game",
        "what a first stone learns from; with reply, the agent opens with the most even stone",
        choices=("game", "reply"),
    )
