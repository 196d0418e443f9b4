"""Playing and watching in a terminal."""

import textwrap
import time

from envs import tools_of
from gibbszero.errors import MISTAKES, UsageError
from gibbszero.interactive.live import LiveGame

_HELP = "Type a move, or: moves, hint, undo, save FILE, resign, quit."


def watch(game: LiveGame, delay: float) -> None:
    print(game.drawing())
    for words in game.replies():
        print(f"\n{len(game.moves)}. {words}\n{game.drawing()}", flush=True)
        time.sleep(0 if game.over else delay)


def play(game: LiveGame) -> None:
    """Until `quit` or the end of input. After the game's end, it can still be saved or taken back."""
    print(_HELP)
    changed = True
    while True:
        if changed:
            for words in game.replies():
                print(words, flush=True)
            print(f"\n{game.drawing()}")
        try:
            line = input("The game is over. undo, save FILE or quit> " if game.over else "Your move> ")
        except EOFError:
            print()
            return
        except UnicodeDecodeError:
            line = "?"
        word, *rest = line.strip("\ufeff").strip().split(None, 1) or [""]
        if word.lower() in ("quit", "exit"):
            return
        try:
            changed = _obey(game, word.lower(), "".join(rest))
        except MISTAKES as error:
            print(f"{error}. {_HELP}")
            changed = False


def _obey(game: LiveGame, word: str, rest: str) -> bool:
    """Whether the position has changed."""
    env = game.env
    if word == "save":
        path = rest.strip("'\"") or f"game{tools_of(env).record_suffix}"
        if "\0" in path:
            raise UsageError("that is no name for a file")
        game.save(path)
        print(f"Saved as {path}")
    elif rest:
        raise UsageError("give one move at a time")
    elif word in ("", "help", "?"):
        print(_HELP)
    elif word == "moves":
        names = map(game.notation.format, game.legal_moves())
        print(textwrap.fill(" ".join(names), 100, break_on_hyphens=False))
    elif word == "hint":
        action, _, opinion = game.hint()
        print(f"Hint: {game.notation.format(action)}. {opinion}".strip())
    elif word == "resign":
        game.resign()
        print(game.status())
    elif word == "undo":
        game.undo()
        return True
    else:
        print(game.play(word))
        return True
    return False
