"""The arms that a figure or a table shows, their order, and what they are called."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from envs.specs import MAIN
from gibbszero.evaluation.labels import Labels, known_names

if TYPE_CHECKING:
    import pandas as pd


def chosen(
    table: "pd.DataFrame", arms: Sequence[str], labels: Mapping[str, str] | None = None
) -> tuple["pd.DataFrame", Labels]:
    """The rows of these arms in their order, or else all rows; and the labels, checked against all rows."""
    present = table.arm.unique() if "arm" in table else []
    checked = Labels.checked(labels, table.columns, present)
    if not (names := known_names(arms, present, "there are no results for the arm")):
        return table, checked
    places = table.arm.astype(str).map({name: place for place, name in enumerate(names)}).to_numpy(float)
    order = places.argsort(kind="stable")  # The other arms have NaN, which sorts last.
    return table.iloc[order[: (places >= 0).sum()]], checked


def value_text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).removeprefix(f"{MAIN}:")
