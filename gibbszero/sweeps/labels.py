"""What metrics and settings are called in a figure or a table."""

from typing import Any, NamedTuple


class Label(NamedTuple):
    """A `unit` of % stands for a share, which is shown times 100."""

    name: str
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def scale(self) -> int:
        return 100 if self.unit == "%" else 1


_LABELS = {
    "generation": Label("Generation"),
    "evaluations": Label("Network evaluations"),
    "seconds": Label("Time", "s"),
    "elo": Label("Elo"),
    "perfect_share": Label("Perfect moves", "%"),
    "perfect_share_hard": Label("Perfect moves in hard positions", "%"),
    "perfect_mass": Label("Policy mass on perfect moves", "%"),
    "perfect_evenness": Label("Evenness among perfect moves"),
    "value_error": Label("Squared error of the value"),
    "value_sign_accuracy": Label("Value has the right sign", "%"),
    "opening_entropy": Label("Opening entropy", "nats"),
    "opening_merged_entropy": Label("Opening entropy, twins merged", "nats"),
    "opening_top_share": Label("Top first move", "%"),
    "opening_merged_top_share": Label("Top first move, twins merged", "%"),
    "opening_perfect_mass": Label("Mass on perfect first moves", "%"),
    "openings_right": Label("First moves judged rightly"),
    "exploitable_openings": Label("Starts beaten by a best response"),
    "unbeatable_openings": Label("Starts proved unbeatable"),
    "shortest_refutation": Label("Shortest refutation", "moves"),
    "exploitability": Label("Exploitability, at least", "%"),
    "exploitability_high": Label("Exploitability, at most", "%"),
    "black_win_rate": Label("Black wins", "%"),
    "draw_rate": Label("Draws", "%"),
    "game_length": Label("Game length", "moves"),
    "search.softmax_temp": Label("Softmax temperature"),
    "search.kind": Label("Search"),
    "search.c_puct": Label("c_puct"),
}


def label_of(column: str) -> Label:
    """Any other is its own last name, in words."""
    words = column.rpartition(".")[2].replace("_", " ")
    return _LABELS.get(column) or Label(words[:1].upper() + words[1:])


def value_text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def plain(text: object) -> str:
    """For Matplotlib, which would read mathematics between dollar signs."""
    return str(text).replace("$", r"\$")
