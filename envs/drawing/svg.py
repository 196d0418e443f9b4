"""Just enough SVG to draw games. All text is escaped."""

import base64
import functools
import html
import re
from collections.abc import Callable, Iterable
from typing import Self

INK, PAPER, FAINT, ALERT = "#1d1d1f", "#ffffff", "#6b6b70", "#c62828"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Drawing(str):
    """Text that shows as itself at a prompt, and as a picture in a notebook."""

    _picture: Callable[[], str] | None

    def __new__(cls, text: str, picture: Callable[[], str] | None = None) -> Self:
        drawing = super().__new__(cls, text)
        drawing._picture = picture
        return drawing

    @functools.cached_property
    def svg(self) -> str:
        return self._picture() if self._picture else typed(self)

    def __repr__(self) -> str:
        return str(self)

    def _repr_svg_(self) -> str:
        return self.svg


def escape(text: object) -> str:
    return html.escape(_NOT_XML.sub("\ufffd", str(text)))


def tag(name: str, *children: str, **attributes: object) -> str:
    """`children` are markup. An underscore in an attribute's name stands for a dash."""
    values = {key: f"{round(v, 1):g}" if isinstance(v, float) else escape(v) for key, v in attributes.items()}
    head = " ".join([name, *(f'{key.replace("_", "-")}="{value}"' for key, value in values.items())])
    return f"<{head}>{''.join(children)}</{name}>" if children else f"<{head}/>"


def label(x: float, y: float, text: object, size: float = 13, **attributes: object) -> str:
    """One line, centred on a point unless `text_anchor` says otherwise."""
    return tag("text", escape(text), x=x, y=y + 0.35 * size, font_size=size, **attributes)


def points(corners: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)


def picture(width: float, height: float, *parts: str, scale: float = 1.0) -> str:
    return tag(
        "svg",
        tag("rect", width="100%", height="100%", fill=PAPER),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        width=round(scale * width),
        height=round(scale * height),
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        font_family="sans-serif",
        text_anchor="middle",
        fill=INK,
    )


def typed(text: str) -> str:
    """Lines of text as they look in a terminal."""
    lines = [line.replace(" ", "\u00a0") for line in text.split("\n")]
    rows = (label(8, 16 + 19 * number, line, 15) for number, line in enumerate(lines))
    body = tag("g", *rows, font_family="monospace", text_anchor="start")
    return picture(16 + 9.2 * max(map(len, lines)), 14 + 19 * len(lines), body)


def image(drawing: str, **attributes: object) -> str:
    """A drawing, or any text, as an HTML image."""
    markup = drawing.svg if isinstance(drawing, Drawing) else typed(drawing)
    return tag("img", src=data_url(markup), **attributes)


def data_url(markup: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(markup.encode()).decode()
