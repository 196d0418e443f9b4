"""Drawings side by side or behind a slider, as HTML that needs no running kernel."""

import dataclasses
import os
from collections.abc import Sequence

from envs.drawing import svg
from gibbszero.errors import UsageError
from gibbszero.files import as_path

_SHOW = (
    "const all = this.parentNode.querySelectorAll('figure');"
    "all.forEach((one, number) => one.style.display = number == this.value ? 'block' : 'none')"
)


@dataclasses.dataclass(frozen=True, repr=False)
class Row:
    """Drawings side by side, each under its caption."""

    captions: Sequence[str]
    drawings: Sequence[str]

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{caption}\n{drawing}" for caption, drawing in zip(self.captions, self.drawings, strict=True)
        )

    def _figures(self, displays: Sequence[str]) -> str:
        return "".join(
            f'<figure style="margin:0;display:{display}"><figcaption>{svg.escape(caption)}</figcaption>'
            f"{svg.image(drawing, alt=caption)}</figure>"
            for caption, drawing, display in zip(self.captions, self.drawings, displays, strict=True)
        )

    def _repr_html_(self) -> str:
        figures = self._figures(["inline-block"] * len(self.drawings))
        return f'<div style="display:flex;flex-wrap:wrap;gap:8px;text-align:center">{figures}</div>'

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a page for any browser."""
        page = f'<!doctype html><meta charset="utf-8"><title>GibbsZero</title>{self._repr_html_()}\n'
        try:
            as_path(path).write_text(page, "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None


class Slider(Row):
    """One drawing at a time, the last at first."""

    def __repr__(self) -> str:
        return f"{self.captions[-1]}\n{self.drawings[-1]}"

    def _repr_html_(self) -> str:
        last = len(self.drawings) - 1
        slider = svg.tag(
            "input",
            type="range",
            min=0,
            max=last,
            value=last,
            oninput=_SHOW,
            style="width:20em",
            aria_label="Position",
            data_lm_suppress_shortcuts="true",  # Or JupyterLab takes the arrow keys for itself.
        )
        return f"<div>{slider}{self._figures(['none'] * last + ['block'])}</div>"
