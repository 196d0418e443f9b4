"""A run's report, as one figure."""

import logging
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from envs import BoardEnv, Env, spec_of
from gibbszero.buckets.results import publish
from gibbszero.choices import AXES
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.rating import RATINGS, rate
from gibbszero.evaluation.grading.grades import perfect_moves
from gibbszero.evaluation.grading.suite import ATTACK, DEFENCE
from gibbszero.evaluation.grading.truth import opening_values
from gibbszero.evaluation.inert import inert_notes
from gibbszero.evaluation.opening import opening_policy
from gibbszero.files import as_path, is_writable, read_rows
from gibbszero.interactive.drawing import draw_board
from gibbszero.layout import METRICS, PROVENANCE
from gibbszero.players.loading import generation_agent
from gibbszero.runs import edits
from gibbszero.runs.provenance import changed_inputs
from gibbszero.runs.run import Run, load_run

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
_BOARDS, _CAVEATS = 6, 3
_log = logging.getLogger("gibbszero")
# Each panel's title, and the label of each metric in it. A panel with none of its metrics is left out.
_PANELS = {
    "Against perfect play": {
        "perfect_share": "perfect moves",
        "perfect_share_hard": "perfect moves, hard positions",
        "perfect_mass": "policy mass on perfect moves",
        "perfect_evenness": "evenness among them",
    },
    "Against a best response": {
        "exploitable_openings": "starts beaten",
        "unbeatable_openings": "starts proved unbeatable",
        "shortest_refutation": "shortest refutation, moves",
    },
    "The sampled policy's exploitability": {"exploitability": "at least", "exploitability_high": "at most"},
    "Tactics: attack": {theme: theme.replace("_", " ") for theme in ATTACK},
    "Tactics: defence": {theme: theme.replace("_", " ") for theme in DEFENCE},
    "Value against the exact one": {"value_sign_accuracy": "sign accuracy", "value_error": "squared error"},
    "Training losses": {
        "policy_loss": "policy",
        "value_loss": "value",
        "ownership_loss": "ownership",
        "moves_left_loss": "moves left",
    },
    "Opening policy": {
        "opening_top_share": "top move's share",
        "opening_perfect_mass": "mass on perfect moves",
        "opening_perfect_evenness": "evenness among them",
    },
    "First moves judged rightly": {"openings_right": "first moves"},
    "Opening entropy, nats": {"opening_entropy": "entropy"},
    "Self-play": {
        "black_win_rate": "Black wins",
        "draw_rate": "draws",
        "blunder_dropped_share": "positions dropped",
    },
    "Game length, moves": {"game_length": "moves"},
}


def report(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    against: str = "generations",
    elo: bool = True,
) -> "Figure":
    """Draws the report and saves it, by default as `report.png` in the run's folder.

    Args:
      against: `generations`, `evaluations` or `time`.
      elo: whether to show ratings. They are brought up to date first, with the settings last used.
    """
    import pandas as pd
    from matplotlib.figure import Figure

    run = load_run(run)
    path = check_figure(out or run.path / "report.png", against)
    newest, metrics, x = run.resolve(None), run.metrics, AXES[against]
    if not {"generation", x} <= set(metrics):
        raise UsageError(f"{run.path} has no metrics yet")
    own = {name: {name: name} for name in _measured(run) if pd.api.types.is_numeric_dtype(metrics.get(name))}
    panels = {
        title: shown
        for title, labels in (_PANELS | own).items()
        if (
            shown := {
                name: label
                for name, label in labels.items()
                if name in metrics and metrics[name].notna().any()
            }
        )
    }
    ratings = _ratings(run).merge(metrics, on="generation") if elo and newest else None

    count = len(panels) + (ratings is not None)
    columns = 4 if count > 6 else 3
    rows = -(-count // columns)
    figure = Figure(figsize=(15, 3.2 * rows + 3), layout="constrained")
    figure.suptitle(
        f"{run.path.resolve().name}: {spec_of(run.config.game)}", parse_math=False, fontweight="bold"
    )
    curves, boards = figure.subfigures(2, height_ratios=[3.2 * rows, 2.8], squeeze=False)[:, 0]
    axes = [curves.add_subplot(rows, columns, index + 1, xlabel=x) for index in range(count)]
    for axis, (title, labels) in zip(axes, panels.items(), strict=False):
        _draw_curves(axis, title, labels, metrics, x)
    if ratings is not None:
        anchor = f" above generation {run.generations[0]}" if run.generations[0] else ""
        axes[-1].set_title(f"Elo{anchor}, with 95% intervals")
        axes[-1].plot(ratings[x], ratings.elo, marker=".")
        axes[-1].fill_between(ratings[x], ratings.low, ratings.high, alpha=0.2)
    for axis in axes:
        axis.grid(alpha=0.3)
        axis.locator_params("x", integer=True, nbins=6)
    _draw_openings(boards, run)
    edited = changed_inputs(read_rows(run.path / PROVENANCE))
    since = edits.edited_since_training(run.path, edits.code_of(run.config))
    add_caveats(
        figure,
        [f"Since this run was trained, {name} changed: its training curves are of the old" for name in since]
        + inert_notes(run.config.completed())
        + [f"In the course of the run, {name} changed" for name in edited],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    publish(path)
    return figure


def _measured(run: Run) -> list[str]:
    """The columns that a user's own measures have added."""
    ours = {
        name for rows in (read_rows(run.path / METRICS), _PANELS.values()) for row in rows for name in row
    }
    return [name for name in run.metrics if name not in ours and not name.endswith("_seconds")]


def check_figure(out: str | os.PathLike[str], against: str) -> Path:
    path = as_path(out)
    if against not in AXES:
        raise UsageError(f"a report is drawn against {' or '.join(AXES)}, not {against!r}")
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"a report is saved as {' or '.join(FORMATS)}, not as {path.name}")
    if not is_writable(path):
        raise UsageError(f"cannot write {path}: choose another place with --out")
    return path


def _ratings(run: Run) -> "pd.DataFrame":
    """With the settings last used. The saved ratings may be of networks that have since been replaced."""
    header = (read_rows(run.path / RATINGS) or [{}])[0]
    return rate(run, **header.get("settings", {}))


def add_caveats(figure: "Figure", notes: Sequence[str]) -> None:
    """Warns of each, and prints the first few under the figure, which travels without the warnings."""
    for note in notes:
        _log.warning("%s", note)
    if notes:
        more = [f"and {len(notes) - _CAVEATS} more"] if len(notes) > _CAVEATS else []
        text = "\n".join(textwrap.shorten(note, 150) for note in [*notes[:_CAVEATS], *more])
        figure.supxlabel(text, fontsize="small", color="firebrick", parse_math=False)


def _draw_curves(axis: "Axes", title: str, labels: dict[str, str], metrics: "pd.DataFrame", x: str) -> None:
    for (name, label), style in zip(labels.items(), ("-", "--", "-.", ":"), strict=False):
        taken = metrics.dropna(subset=name)
        axis.plot(
            taken[x],
            taken[name].astype(float),
            linestyle=style,
            label=label,
            marker="." if len(taken) < 12 else None,
        )
    axis.set_title(title)
    if len(labels) > 1:
        axis.legend(fontsize="small")


def _draw_openings(figure: Any, run: Run) -> None:
    env, saved = run.config.game, run.generations
    values = opening_values(env, run.config.grading.solve)
    perfect = perfect_moves(values)[0] if values is not None and perfect_moves(values)[1] else None
    figure.suptitle(
        "The network's first move, in percent" + ("" if perfect is None else ". Perfect moves are ringed")
    )
    shown = sorted({saved[round(index)] for index in np.linspace(0, len(saved) - 1, _BOARDS)})
    for axis, generation in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        policy = np.asarray(opening_policy(generation_agent(run, generation, simulations=0)))
        axis.set_title(f"generation {generation}", fontsize="medium")
        if isinstance(env, BoardEnv):
            draw_board(axis, env, policy, perfect)
        else:
            _draw_bars(axis, env, policy)


def _draw_bars(axis: "Axes", env: Env, policy: np.ndarray) -> None:
    top = np.argsort(-policy)[:8]
    axis.bar(range(len(top)), 100 * policy[top])
    axis.set_xticks(range(len(top)), [env.notation_at().format(action) for action in top], parse_math=False)
