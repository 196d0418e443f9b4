"""Tables whose differences are tested, and corrected for how many a page makes. README.md has the method."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from scipy import stats

from gibbszero.sweeps.comparison import FALSE_DISCOVERY_RATE, Mean, corrected, share_intervals, t_test
from gibbszero.sweeps.tables import markdown_table, plus_minus, with_difference

_SHARES = {"attack", "defence", "block_four", "score", "white_strength", "black_strength"}
_SHARES |= {"hard", "hard_alone", "hard_searched", "value_accuracy", "value_sign_accuracy"}
_SHARES |= {"perfect_evenness", "beaten", "beaten_after_two"}


class Tested(NamedTuple):
    """A cell that holds a difference, and the p-value of there being none."""

    text: str
    p: float


Cell = str | Tested
Table = Sequence[Sequence[Cell]]  # The heading comes first.


def mean(values: pd.Series, digits: int = 3) -> str:
    return share(values, digits) if values.name in _SHARES else plus_minus(t_test(values), digits)


def share(values: pd.Series, digits: int = 3) -> str:
    """The mean of a measure that lies between 0 and 1, as its interval then does."""
    _, *interval = (column[0] for column in share_intervals(values.to_numpy(float)[None]))
    return plus_minus(Mean(*interval), digits)


def against(values: pd.Series, null: float, digits: int = 3) -> Tested:
    """For a measure that is itself a comparison, such as a score against the same seed's plain run."""
    return Tested(mean(values, digits), t_test(values - null).p)


def difference(values: pd.Series, base: pd.Series, digits: int = 3, paired: bool = False) -> Tested:
    """By Welch's test, or seed by seed. Both are indexed by seed."""
    gap = t_test(values, base, paired)
    return Tested(with_difference(t_test(values), gap, digits), gap.p)


def match_p(score: float, elo_low: float) -> float:
    """The test of an even match that agrees with the Wilson interval which `gz.match` gave.

    That interval's end tells how many independent games the paired ones were worth.
    """
    low = 1 / (1 + 10 ** (-elo_low / 400))
    worth = stats.norm.ppf(0.975) ** 2 * low * (1 - low) / (score - low) ** 2
    return float(2 * stats.norm.sf(abs(2 * score - 1) * worth**0.5))


def by_arm(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(arm): rows.set_index("seed") for arm, rows in runs.groupby("arm", sort=False)}


def arms(
    runs: pd.DataFrame,
    columns: Mapping[str, str],
    names: Sequence[str] | Mapping[str, str] = (),
    heading: str = "Arm",
    digits: int = 3,
    paired: bool = False,
) -> list[list[Cell]]:
    """The first arm's means, and each other's difference. `names` chooses the arms, and may title them."""
    found = by_arm(runs)
    titles = names if isinstance(names, Mapping) else {arm: f"`{arm}`" for arm in names or found}
    (first, base), *others = ((title, found[arm]) for arm, title in titles.items())
    table: list[list[Cell]] = [
        [heading, *columns.values()],
        [first, *(mean(base[c], digits) for c in columns)],
    ]
    for title, own in others:
        table.append([title, *(difference(own[c], base[c], digits, paired) for c in columns)])
    return table


def add_column(table: Table, heading: str, cells: Sequence[Cell]) -> list[list[Cell]]:
    return [[*row, cell] for row, cell in zip(table, [heading, *cells], strict=True)]


def markdown(tables: Sequence[Table]) -> list[str]:
    """One page's tables. Bold are the differences that stand after correcting for all of them together."""
    ps = [cell.p for table in tables for row in table for cell in row if isinstance(cell, Tested)]
    standing = {p for p, q in zip(ps, corrected(ps), strict=True) if q < FALSE_DISCOVERY_RATE}

    def text(cell: Cell) -> str:
        if isinstance(cell, str):
            return cell
        return f"**{cell.text}**" if cell.p in standing else cell.text

    return [markdown_table([[*map(text, row)] for row in table]).rstrip() for table in tables]
