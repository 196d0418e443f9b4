"""The class of the figures that we return. It has a file of its own, since Matplotlib is slow to import."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """It shows itself in a notebook, which a plain figure does only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=110)
        return file.getvalue()
