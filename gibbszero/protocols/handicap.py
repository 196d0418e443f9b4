"""Where an engine puts the handicap stones that it may place freely."""

import numpy as np

from envs import BoardEnv, tools_of


def free_handicap(env: BoardEnv, count: int) -> list[int] | None:
    """The fixed points while they last, and then each stone as far from the rest and the edge as can be."""
    if not (fixed := tools_of(env).fixed_handicap) or not 2 <= count < env.grid.area:
        return None
    points = list(next(filter(None, (fixed(env, fewer) for fewer in range(count, 1, -1))), []))
    places = np.indices((env.size, env.size)).reshape(2, -1).T
    room = np.minimum(places + 1, env.size - places).min(1).astype(float)
    for number in range(count):
        if number == len(points):
            points.append(int(room.argmax()))
        room = np.minimum(room, np.linalg.norm(places - places[points[number]], axis=1))
    return points
