"""Games as pure functions: jittable, vmappable and free of side effects.

The names are imported on first use, so that `errors`, `options` and `specs` can be had without JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from envs.base import Env, State, Symmetry
    from envs.board import BoardEnv
    from envs.cards import Cards
    from envs.contract import ContractError, check_contract
    from envs.errors import GameError
    from envs.go import Go
    from envs.hex import Hex
    from envs.othello import Othello
    from envs.registry import from_spec, make, spec_of
    from envs.renju import Renju

_MODULES = {
    "base": "Env State Symmetry",
    "board": "BoardEnv",
    "cards": "Cards",
    "contract": "ContractError check_contract",
    "errors": "GameError",
    "go": "Go",
    "hex": "Hex",
    "othello": "Othello",
    "registry": "from_spec make spec_of",
    "renju": "Renju",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"envs.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'envs' has no attribute {name!r}")
    return getattr(importlib.import_module(f"envs.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
