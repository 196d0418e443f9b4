"""The parts of the accelerator check. As a script it runs one, and writes what it finds in a folder.

Each finding is a JSON file as soon as it is known, so that a later crash or a timeout cannot lose it.
"""

import functools
import importlib.metadata
import json
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import mctx
import numpy as np
from baseline import Baseline, PgxGo
from check_cases import cases
from measuring import Figure, Program, take_turns
from self_play import KEY, self_play_and_limit

import gibbszero as gz
from gibbszero import files
from gibbszero.assembly import build_learner, state_shapes
from gibbszero.hardware.devices import find_devices
from gibbszero.runs import provenance

_PLUGINS = ("pgx", "jax-cuda12-plugin", "jax-cuda13-plugin", "libtpu")
_TINY_NETWORK = {"blocks": 1, "channels": 8}

Finding = dict[str, Any]


def record(folder: Path, name: str, find: Callable[[], Finding]) -> None:
    try:
        finding = find()
    except gz.UsageError as error:
        finding = {"passed": False, "error": str(error), "refused": True}
    except Exception as error:
        traceback.print_exc()
        finding = {"passed": False, "error": f"{type(error).__name__}: {error}"}
    files.write_text(folder / f"{name}.json", json.dumps(finding))


def machine(platform: str | None) -> Finding:
    device = find_devices(platform)[0]
    about = provenance.describe(0, [device])
    installed = {
        package.name.replace("_", "-"): package.version for package in importlib.metadata.distributions()
    }
    return {
        "platform": device.platform,
        "device": device.device_kind,
        "memory_bytes": (device.memory_stats() or {}).get("bytes_limit"),
        "runtime": " ".join(device.client.platform_version.split()),
        "commit": about["commit"],
        "versions": about["versions"] | {name: installed[name] for name in _PLUGINS if name in installed},
    }


def save_results(part: str, folder: Path, tiny: bool) -> None:
    """Side by side, since the time goes in compiling."""

    def save(name: str, case: Callable[[], Any]) -> Finding:
        np.savez(folder / f"{name}.npz", **jax.device_get(case()))
        return {}

    with ThreadPoolExecutor(1 if tiny else 5) as threads:
        for name, case in cases(part, tiny).items():
            threads.submit(record, folder, name, functools.partial(save, name, case))


def _training_config(tiny: bool, generations: int) -> gz.Config:
    """With updates in one call, as an accelerator's presets have them."""
    changes: dict[str, Any] = {"training": {"updates": 64, "updates_per_call": 16}}
    if tiny:
        changes = {
            "game": "hex:size=3",
            "search.simulations": 8,
            "network": _TINY_NETWORK,
            "self_play": {"games": 32, "moves": 8},
            "training": {"updates": 16, "updates_per_call": 4, "batch_size": 32, "warmup_updates": 0},
            "grading.hold_out": False,
        }
    return gz.preset("hex5", changes | {"generations": generations})


def training(folder: Path, tiny: bool) -> Finding:
    """It must learn: more of its moves are perfect than at the start."""
    metrics = gz.train(_training_config(tiny, 12), folder / "run", devices=1).metrics
    first, last = metrics.perfect_share.iloc[[0, -1]]
    return {
        "passed": bool(last > first + 0.05),
        "perfect_share": [round(first, 3), round(last, 3)],
        "seconds_a_generation": round(metrics.seconds.diff().median(), 3),
    }


def resuming(folder: Path, tiny: bool) -> Finding:
    """A run that was stopped halfway must end with the very weights of one that was not."""
    for name, generations in (("straight", 4), ("resumed", 2), ("resumed", 4)):
        gz.train(_training_config(tiny, generations), folder / name, devices=1)
    straight, resumed = (
        jax.tree.leaves(gz.load_run(folder / name).params(4)) for name in ("straight", "resumed")
    )
    gap = max(float(abs(np.float32(a) - np.float32(b)).max()) for a, b in zip(straight, resumed, strict=True))
    return {"passed": gap == 0, "largest_difference": gap}


def population(folder: Path, tiny: bool) -> Finding:
    """Cells of `hex5` an hour, one at a time and as a population, from generations that compile nothing."""
    config, members = _training_config(tiny, 6), 2 if tiny else 32
    gz.train(config, folder / "alone", devices=1)
    runs = {folder / str(seed): config.replace({"seed": seed}) for seed in range(members)}
    if failures := gz.train_population(runs, devices=1):
        raise next(iter(failures.values()))
    whole = gz.preset("hex5").generations
    alone, together = (
        3600 * count / (whole * gz.load_run(folder / name).metrics.seconds.diff()[3:].median())
        for name, count in (("alone", 1), ("0", members))
    )
    return {
        "passed": True,
        "members": members,
        "cells_an_hour": {"alone": round(alone), "together": round(together)},
        "ratio": round(together / alone, 2),
    }


def speed(folder: Path, tiny: bool) -> None:
    """`go7-sai` from fresh weights, without the cache and with it. The rates are evaluations a second.

    The peer is compared with the way that `auto` chooses.
    """
    changes = {"search.simulations": 4, "network": _TINY_NETWORK, "self_play.games": 8} if tiny else {}
    learner = build_learner(gz.preset("go7-sai", changes))
    auto = "on" if learner.cache_rows(state_shapes(learner).params) else "off"
    config = gz.preset("go7-sai", changes | {"self_play.moves": 4})
    search, games, rates = config.search, config.self_play.games, {}

    def programs(cache: str) -> tuple[Program, Program, int]:
        return self_play_and_limit(config.replace({"self_play.cache": cache}), jax.devices()[:1])

    def rate(cache: str) -> Figure:
        if cache not in rates:
            raise RuntimeError(f"our own self-play could not be timed with the cache {cache}")
        return rates[cache]

    def compared(ours: Figure, theirs: Figure) -> Finding:
        ratio = ours.median / theirs.median
        return {
            "passed": True,
            "ratio": round(ratio, 3),
            "ours": _summary(ours),
            "theirs": _summary(theirs),
            "games": games,
            "simulations": search.simulations,
        }

    def network() -> Finding:
        play, forward, evaluations = programs("off")
        rates["off"], alone = (figure.rate(evaluations) for figure in take_turns([play, forward], 3))
        return compared(rates["off"], alone)

    def cache() -> Finding:
        play, _, evaluations = programs("on")
        rates["on"] = take_turns([play], 3)[0].rate(evaluations)
        share = float(play.run()[1].cache_hits.sum()) / evaluations
        return compared(rates["on"], rate("off")) | {"auto": auto, "cache_hit_share": round(share, 3)}

    def pgx_with_mctx() -> Finding:
        ours = rate(auto)
        env, moves = PgxGo(size=config.game.size, komi=config.game.komi), 2
        puct = functools.partial(
            mctx.muzero_policy, pb_c_init=search.c_puct, dirichlet_fraction=search.noise_weight
        )
        recipe = Baseline(env, config.network, search.simulations, games, moves, devices=1, search=puct)
        (figure,) = take_turns([Program(jax.jit(recipe.self_play), recipe.fresh_params(KEY), KEY)], 3)
        return compared(ours, figure.rate(moves * games * (search.simulations + 1)))

    record(folder, "network", network)
    record(folder, "cache", cache)
    record(folder, "pgx_with_mctx", pgx_with_mctx)


def _summary(figure: Figure) -> Finding:
    return {
        "evaluations_a_second": [round(sample) for sample in figure.samples],
        "compile_seconds": round(figure.compile_seconds or 0, 1),
        "peak_bytes": figure.peak_bytes,
    }


def main(part: str, folder: Path, platform: str | None) -> None:
    """The part "machine" is given the platform that the user asked for, and the others the one it found."""
    tiny = platform == "cpu"
    if part == "machine":
        record(folder, part, lambda: machine(platform))
    elif part == "speed":
        speed(folder, tiny)
    elif part in ("games", "searches"):
        save_results(part, folder, tiny)
    else:
        record(
            folder,
            part,
            lambda: {"training": training, "resuming": resuming, "population": population}[part](
                folder, tiny
            ),
        )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3] or None)
