"""Games as pure functions: jittable, vmappable and free of side effects.

The names are imported on first use, so that `errors`, `options` and `specs` can be had without JAX.
"""

from typing import TYPE_CHECKING

from envs import namespaces

if TYPE_CHECKING:
    from envs.base import Env, State, Symmetry, choose
    from envs.boards.base import BoardEnv
    from envs.cards import Cards
    from envs.connect4.rules import Connect4
    from envs.contract import ContractError, check_contract
    from envs.errors import GameError
    from envs.go.rules import Go
    from envs.hex.rules import Hex
    from envs.notation import Notation
    from envs.othello.rules import Othello
    from envs.registry import from_spec, make, spec_of
    from envs.renju.rules import Renju
    from envs.tools import Tools, tools_of

__all__, __getattr__, __dir__ = namespaces.lazy(__name__, __file__)
