"""What a GPU would run, from XLA's own compiler and without the card."""

from typing import TYPE_CHECKING

from envs import namespaces

if TYPE_CHECKING:
    from gibbszero.training.compiled.costs import Costs

__all__, __getattr__, __dir__ = namespaces.lazy(__name__, __file__)
