"""Playing by mouse in a notebook. An invisible button lies over each point of the board's picture."""

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import Any

from envs import BoardEnv, Env
from envs.boards import picture as board_picture
from envs.drawing import svg
from gibbszero.errors import MISTAKES, UsageError
from gibbszero.interactive.live import LiveGame, live_game, person_and
from gibbszero.records.game import GameRecord


class Clickable:
    """Shows itself in a notebook. `buttons` holds them all by name, and `record()` gives the game so far."""

    def __init__(self, game: LiveGame) -> None:
        widgets = _widgets()
        self.game, env = game, game.env
        self.picture = widgets.HTML(layout={"grid_area": "1 / 1", "margin": "0"})
        self.message = widgets.HTML()
        self.buttons: dict[str, Any] = {}
        points, self._listed = [], {}
        for action in range(env.num_actions):
            on_board = isinstance(env, BoardEnv) and action < env.grid.area
            button = self._button(env.format_move(action), functools.partial(game.play, action), on_board)
            if isinstance(env, BoardEnv) and on_board:
                button.layout = widgets.Layout(**_over(env, action))
                points.append(button)
            else:
                self._listed[action] = button
        controls = [self._button("Hint", self._hint), self._button("Undo", game.undo)]
        board = widgets.Box([self.picture, *points], layout={"display": "grid"})
        beneath = widgets.HBox([*controls, *self._listed.values()], layout={"flex_flow": "row wrap"})
        self.widget, self._overlay = widgets.VBox([board, beneath, self.message]), dict[str, Any]()
        self._respond(lambda: None)

    def record(self) -> GameRecord:
        return self.game.record()

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options) | {"text/plain": "A game to play: run this cell."}

    def _button(self, name: str, act: Callable[[], str | None], invisible: bool = False) -> Any:
        look = {"style": {"button_color": "transparent"}} if invisible else {"description": name}
        button = self.buttons[name] = _widgets().Button(tooltip=name, layout={"width": "auto"}, **look)
        button.on_click(lambda _: self._respond(act))
        return button

    def _hint(self) -> str:
        action, analysis, _ = self.game.hint()
        self._overlay = {"marks": {action: "!"}} if analysis is None else {"policy": analysis.policy}
        return f"Hint: {self.game.notation.format(action)}"

    def _respond(self, act: Callable[[], str | None]) -> None:
        self._overlay, said = {}, []
        try:
            said.append(act())
            self._draw([*said, "Thinking"])
            said += self.game.replies()
        except MISTAKES as error:
            said.append(str(error))
        self._draw(said)

    def _draw(self, said: list[str | None]) -> None:
        self.picture.value = svg.image(
            self.game.drawing(**self._overlay), style="display:block;max-width:none"
        )
        self.message.value = svg.escape(". ".join(filter(None, said)))
        legal, notation = self.game.legal_moves(), self.game.notation
        for action, button in self._listed.items():
            button.layout.display = None if action in legal else "none"
            if action in legal:
                button.description = button.tooltip = notation.format(action)


def play(agent: Any, env: Env | str | None = None, colour: str = "black", seed: int = 0) -> Clickable:
    """A game against an agent, player or name, for a notebook. Moves off the board get a button each."""
    _widgets()
    stack = contextlib.ExitStack()
    clickable = Clickable(stack.enter_context(live_game(*person_and(agent, colour), env, seed)))
    weakref.finalize(clickable, stack.close)
    return clickable


def _over(env: BoardEnv, point: int) -> dict[str, str]:
    scale = board_picture.scale(env)
    side, (x, y) = 0.85 * board_picture.CELL * scale, board_picture.centre(env, *divmod(point, env.size))
    margin = f"{y * scale - side / 2:.1f}px 0 0 {x * scale - side / 2:.1f}px"
    return {
        "grid_area": "1 / 1",
        "margin": margin,
        "padding": "0",
        "width": f"{side:.1f}px",
        "height": f"{side:.1f}px",
    }


def _widgets() -> Any:
    try:
        import ipywidgets
    except ImportError:
        raise UsageError(
            "playing by mouse needs ipywidgets: in the checkout, run pip install '.[notebooks]'"
        ) from None
    return ipywidgets
