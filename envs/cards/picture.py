"""The card table as SVG."""

import textwrap
from collections.abc import Iterator, Sequence

from envs.cards.table import Card
from envs.cards.text import Side, card_text
from envs.drawing import svg
from envs.drawing.svg import label, tag

_WIDE, _TALL, _GAP, _IN_A_ROW = 88, 84, 6, 7
_WIDTH = _GAP + _IN_A_ROW * (_WIDE + _GAP)
_FILLS = {"minion": "#fff6dd", "spell": "#e3efff", "secret": "#f0e1ff"}


def draw(far: Side, near: Side, lines: list[str]) -> str:
    """The two rows of minions face each other. `lines` of text go beneath."""
    rows = [*reversed(list(_rows(far))), *_rows(near)]
    parts, top = [], 0.0
    for height, fill, items in rows:
        left = (_WIDTH - len(items) * (_WIDE + _GAP) + _GAP) / 2
        parts.append(tag("rect", y=top, width=_WIDTH, height=height, fill=fill))
        parts += [
            tag("g", item, transform=f"translate({left + number * (_WIDE + _GAP):g} {top + _GAP / 2:g})")
            for number, item in enumerate(items)
        ]
        top += height
    lines = [part for line in lines for part in textwrap.wrap(line, 90)]
    parts += [label(_WIDTH / 2, top + 14 + 20 * number, line) for number, line in enumerate(lines)]
    return svg.picture(_WIDTH, top + 8 + 20 * len(lines), *parts)


def _rows(side: Side) -> Iterator[tuple[int, str, list[str]]]:
    """From the middle of the table outward: each row's height, background and items."""
    minions = [
        _tile(
            f"{side.letter}{slot} {minion.name}",
            [minion.numbers, *minion.notes],
            _FILLS["minion"],
            "taunt" in minion.notes,
        )
        for slot, minion in enumerate(side.minions, 1)
    ]
    yield _TALL + _GAP, "#3f7d5a", minions
    yield 26, "#dcdcdf", [label(_WIDE / 2, 10, side.summary, font_weight="bold")]
    cards = [*(_card(card, "secret") for card in side.secrets), *(_card(card, "") for card in side.hand)]
    for first in range(0, len(cards), _IN_A_ROW):
        yield _TALL + _GAP, "#f4f4f5", cards[first : first + _IN_A_ROW]


def _card(card: Card | None, place: str) -> str:
    if card is None:
        back = tag("rect", width=_WIDE, height=_TALL, rx=6, fill="#7b4fa6" if place else "#51607a")
        return back + label(_WIDE / 2, _TALL / 2, place or "?", 15, fill="#fff")
    title = f"{card.name}, laid" if place else f"{card.name} ({card.cost})"
    return _tile(title, card_text(card).split(", "), _FILLS[card.kind], bool(place))


def _tile(title: str, facts: Sequence[str], fill: str, heavy: bool) -> str:
    lines = [part for fact in facts for part in textwrap.wrap(fact, 15)]
    step = min(13, (_TALL - 26) / max(len(lines), 1))
    frame = tag(
        "rect", width=_WIDE, height=_TALL, rx=6, fill=fill, stroke="#333", stroke_width=3 if heavy else 1
    )
    body = (label(_WIDE / 2, 30 + step * number, line, min(9.5, step)) for number, line in enumerate(lines))
    return frame + label(_WIDE / 2, 13, title, min(11, 135 / len(title)), font_weight="bold") + "".join(body)
