"""`gibbszero compile`."""

import argparse
import dataclasses
import json
from typing import Any

from gibbszero import files
from gibbszero.hardware.memory import readable
from gibbszero.training.compiled.costs import Costs, compile_for
from gibbszero.training.compiled.hlo import Counts

_JAXS_SHARE = 0.75
"""Of a card's memory, unless XLA_CLIENT_MEM_FRACTION gives another."""


def run(arguments: argparse.Namespace) -> None:
    if arguments.hlo:
        arguments.hlo.mkdir(parents=True, exist_ok=True)  # Now, so that a bad path costs no compilation.
    costs = compile_for(arguments.config, arguments.gpu, arguments.devices, arguments.population)
    print(json.dumps(as_json(costs)) if arguments.json else describe(costs))
    if arguments.hlo:
        for name, text in costs.texts.items():
            files.write_text(arguments.hlo / f"{name}.txt", text)


def _share(costs: Costs) -> float:
    """Of the card. The estimate counts too, since `train` refuses by that."""
    return max(costs.memory, costs.estimate) / costs.capacity


def as_json(costs: Costs) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return value._asdict() | {"waits": value.waits} if isinstance(value, Counts) else value

    fields = (field.name for field in dataclasses.fields(costs) if field.name != "texts")
    return {name: plain(getattr(costs, name)) for name in fields} | {"fits": _share(costs) <= _JAXS_SHARE}


def describe(costs: Costs) -> str:
    share = _share(costs)
    verdict = "it fits" if share <= _JAXS_SHARE else "it does not fit"
    if _JAXS_SHARE < share <= 1:
        verdict = f"it fits only if XLA_CLIENT_MEM_FRACTION lets JAX take more than {_JAXS_SHARE:.0%}"
    runs = f"{costs.population} runs on " if costs.population > 1 else ""
    rows = {"a simulation": costs.simulation, "a move": costs.move, "an update": costs.update}
    return "\n".join(
        [
            f"Compiled for {runs}{costs.devices} x {costs.gpu}, and not run.",
            f"Memory on each card: {readable(costs.memory)} of {readable(costs.capacity)}, so {verdict}. "
            f"Training's estimate: {readable(costs.estimate)}.",
            f"Network: {costs.network_flops:.3g} FLOPs a position, "
            f"and {costs.generation_flops:.3g} a generation.",
            f"Evaluation cache: {'on' if costs.cache else 'off'} (self_play.cache is {costs.cache_setting}).",
            "",
            f"{'':12}  launches  waits for the host  collectives",
            *(
                f"{name:12}  {counts.launches:8,}  {counts.waits:18,}  {counts.collectives:11,}"
                for name, counts in rows.items()
                if counts
            ),
            "",
            "A wait is a branch, or a loop of unknown length, of which one turn is counted.",
        ]
    )
