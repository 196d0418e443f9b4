"""Which cells of a study train together, as populations."""

from collections.abc import Hashable, Mapping

from gibbszero.sweeps.study import Cell, Study, depth_of
from gibbszero.training.population import kind_of

_USUAL_MOST = 128  # Beyond that, the host's saving would hold the device up.


def populations(
    study: Study, size: int | None, room: Mapping[str, int] | None = None, workers: int = 1
) -> list[list[Cell]]:
    """Every cell, in groups of one kind, in the order of their first cells.

    Finished cells count too, so a sweep that starts again has the same groups. A fork is never with its
    source, and a cell that stops by seconds is alone.

    Args:
      size: the most in a group.
      room: without a size, how many of each arm fit a worker; groups are then shared evenly among `workers`.
        With neither, every cell is alone.
    """
    if size == 1 or not (size or room):
        return [[cell] for cell in study.cells]
    arms = study.arms
    kinds: dict[Hashable, list[Cell]] = {}
    names = {arm: (kind_of(cell.config.completed()), depth_of(arms, arm)) for arm, cell in arms.items()}
    for cell in study.cells:
        kinds.setdefault(names[cell.arm] if cell.config.seconds is None else cell.name, []).append(cell)
    share = -(-len(study.cells) // workers)
    groups = []
    for cells in kinds.values():
        count = -(-len(cells) // min(room[cells[0].arm], share, _USUAL_MOST)) if room else 1
        most = size or -(-len(cells) // count)
        groups += [cells[start : start + most] for start in range(0, len(cells), most)]
    numbers = {cell.name: number for number, cell in enumerate(study.cells)}
    return sorted(groups, key=lambda group: numbers[group[0].name])
