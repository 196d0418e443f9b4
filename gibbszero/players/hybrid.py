"""The hybrid Othello search as a Player."""

import threading
import time

import jax

from agents.othello.hybrid import HybridSearch, Verdict
from agents.othello.settings import HybridSettings
from envs import Othello, State
from gibbszero.hardware.memory import require
from gibbszero.players.player import Follower

_NODE_BYTES = 56


class HybridPlayer(Follower):
    """It is compiled when it is made. `verdict` is what the last `genmove` knew of its moves."""

    def __init__(self, env: Othello, settings: HybridSettings, device: jax.Device | None = None) -> None:
        super().__init__(env)
        host = jax.local_devices(backend="cpu")[:1]
        require({"the tree (nodes)": 2 * _NODE_BYTES * settings.nodes}, host)  # Pruning makes a copy.
        self.verdict: Verdict | None = None
        self.search = HybridSearch(settings, self.state, time.monotonic, device)
        self._stop = threading.Event()

    def new_game(self, start: State = None) -> None:
        super().new_game(start)
        self.search.restart(self.state)

    def play(self, move: int | str) -> None:
        super().play(move)
        self.search.advance(self.state)

    def genmove(self, ms_left: int | None = None) -> int:
        self._require_unfinished()
        self._stop.clear()
        action = self.search.choose(None if ms_left is None else ms_left / 1000, self._stop.is_set)
        self.verdict = self.search.verdict()
        self.play(action)
        return action

    def stop(self) -> None:
        """From another thread, makes the `genmove` under way answer with its best move so far."""
        self._stop.set()
