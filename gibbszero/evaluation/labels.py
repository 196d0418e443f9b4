"""What metrics, settings and arms are called in a figure or a table, and which metrics are shares."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gibbszero.choices import AXES
from gibbszero.errors import UsageError, suggestion
from gibbszero.evaluation.grading.suite import ATTACK, DEFENCE

_MOST_LISTED = 60


class Label(NamedTuple):
    """A `unit` of % stands for a share, which is shown times 100. `better` is higher, lower or neither."""

    name: str
    unit: str = ""
    better: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def scale(self) -> int:
        return 100 if self.unit == "%" else 1


_TACTICS = ("attack", "defence", *ATTACK, *DEFENCE)
_LABELS = {
    "generation": Label("Generation"),
    "evaluations": Label("Network evaluations"),
    "flops": Label("Compute", "FLOPs"),
    "flops_saved": Label("Compute saved by the cache", "FLOPs"),
    "seconds": Label("Time", "s"),
    "elo": Label("Elo", better="higher"),
    "loss": Label("Loss", better="lower"),
    "policy_loss": Label("Policy loss", better="lower"),
    "value_loss": Label("Value loss", better="lower"),
    "perfect_share": Label("Perfect moves", "%", "higher"),
    "perfect_share_hard": Label("Perfect moves in hard positions", "%", "higher"),
    "error_share": Label("Errors", "%", "lower"),
    "perfect_mass": Label("Policy mass on perfect moves", "%", "higher"),
    "perfect_evenness": Label("Evenness among perfect moves"),
    "value_error": Label("Squared error of the value", better="lower"),
    "value_sign_accuracy": Label("Value has the right sign", "%", "higher"),
    "opening_entropy": Label("Opening entropy", "nats"),
    "opening_merged_entropy": Label("Opening entropy, twins merged", "nats"),
    "opening_top_share": Label("Top first move", "%"),
    "opening_merged_top_share": Label("Top first move, twins merged", "%"),
    "opening_perfect_mass": Label("Mass on perfect first moves", "%", "higher"),
    "openings_right": Label("First moves judged rightly", better="higher"),
    "exploitable_openings": Label("Starts beaten by a best response", better="lower"),
    "unbeatable_openings": Label("Starts proved unbeatable", better="higher"),
    "shortest_refutation": Label("Shortest refutation", "moves"),
    "exploitability": Label("Exploitability, at least", "%", "lower"),
    "exploitability_high": Label("Exploitability, at most", "%", "lower"),
    "black_strength": Label("Black's score against the panel", "%", "higher"),
    "white_strength": Label("White's score against the panel", "%", "higher"),
    "concentrated_share": Label("Policy is concentrated", "%"),
    "value_right_share": Label("Value is right in self-play", "%", "higher"),
    "premature_share": Label("Concentrated with a wrong value", "%", "lower"),
    "confident_mistake_share": Label("Concentrated on a mistake", "%", "lower"),
    "own_evenness": Label("Evenness among perfect moves in self-play"),
    "black_win_rate": Label("Black wins", "%"),
    "draw_rate": Label("Draws", "%"),
    "blunder_dropped_share": Label("Positions dropped", "%"),
    "wrong_resignation_share": Label("Wrong resignations", "%", "lower"),
    "cache_hit_share": Label("Cache hits", "%"),
    "game_length": Label("Game length", "moves"),
    **{name: Label(name.replace("_", " ").capitalize(), better="higher") for name in _TACTICS},
    "search.softmax_temp": Label("Softmax temperature"),
    "search.kind": Label("Search"),
    "network.name": Label("Network"),
    "game.name": Label("Game"),
    "search.c_puct": Label("c_puct"),
}


def label_of(column: str) -> Label:
    """Any other is its own last name, in words."""
    words = column.rpartition(".")[2].replace("_", " ")
    return _LABELS.get(column) or Label(words[:1].upper() + words[1:])


def is_share(column: str) -> bool:
    """Whether the metric lies between 0 and 1. A user's own does if its name ends as ours do."""
    by_name = column.endswith(("_share", "_win_rate", "_evenness"))
    return by_name or column in _TACTICS or label_of(column).unit == "%"


class Labels(dict[str, str]):
    """A user's words for names. `arm:NAME` tells an arm from a metric of the same name."""

    @classmethod
    def checked(
        cls, given: Mapping[str, str] | None, columns: Iterable[str], arms: Iterable[object] = ()
    ) -> "Labels":
        """Refuses a name that is not that of a column, an arm, an x axis or the frontier."""
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping | None):
            raise UsageError(f"labels must be a dict from each name to its label, not {given!r}")
        labels, names = cls(), [str(arm) for arm in arms]
        known = [*names, *columns, *AXES.values(), "frontier"]
        for key, text in (given or {}).items():
            name = str(key)
            if name.removeprefix("arm:") not in names:
                (name,) = known_names(AXES.get(name, name), known, "cannot label")
            labels[name] = checked_text(text, f"the label of {name}")
        refuse_twins({arm: labels.arm(arm) for arm in names})
        return labels

    def column(self, name: str) -> str:
        return self.get(name, str(label_of(name)))

    def arm(self, name: object) -> str:
        return self.get(f"arm:{name}", self.get(str(name), str(name)))


def checked_text(text: object, what: str) -> str:
    """An SVG file cannot hold a control character. One is often a backslash that Python has read."""
    if not isinstance(text, str) or re.search(r"[\x00-\x09\x0b-\x1f]", text):
        raise UsageError(f"{what} must be printable text, not {text!r}")
    return text


def refuse_twins(labels: Mapping[str, str]) -> None:
    owners: dict[str, str] = {}
    for name, text in labels.items():
        if owners.setdefault(text, name) != name:
            raise UsageError(f"{owners[text]} and {name} would both be labelled {text!r}")


def name_list(given: str | Iterable[object]) -> list[str]:
    """One name or several, each once."""
    if isinstance(given, Mapping):
        raise UsageError(f"give {', '.join(map(str, given))} as a list, and their labels as `labels`")
    return [given] if isinstance(given, str) else list(dict.fromkeys(map(str, given)))


def known_names(given: str | Iterable[object], known: Iterable[object], refusal: str) -> list[str]:
    """The given names, in order. An unknown one is refused, after the words of `refusal`."""
    names, choices = name_list(given), name_list(list(known))
    for name in names:
        if name not in choices:
            listed = ", ".join(choices[:_MOST_LISTED]) + (", ..." if len(choices) > _MOST_LISTED else "")
            raise UsageError(f"{refusal} {name}{suggestion(name, choices) or f': choose from {listed}'}")
    return names


def plain(text: object) -> str:
    """For Matplotlib, which would read mathematics between dollar signs."""
    return str(text).replace("$", r"\$")
