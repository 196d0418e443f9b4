"""A checkpoint of HexHex (https://github.com/harbecke/HexHex) as a model of ours."""

import os
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from agents.learning.network import Params
from gibbszero.config.files import preset
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.files import as_path
from gibbszero.players.loading import check_params
from gibbszero.players.torch_files import read_torch
from gibbszero.runs.model_files import write_model


def import_hexhex(file: str | os.PathLike[str], out: str | os.PathLike[str]) -> None:
    """Writes the model into the new folder `out`. The weights stay their authors', under their licence."""
    saved = read_torch(as_path(file))
    try:
        weights = {name.removeprefix("internal_model."): x for name, x in saved["model_state_dict"].items()}
        config = _config(weights, saved["config"])
        params = jax.tree.map(lambda x: np.asarray(x, np.float32), _params(weights, config.network.blocks))
        check_params("it", config, params)
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(params)):
            raise ValueError("some weights are not finite")
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"{file} is not a checkpoint of HexHex: {cause}") from None
    write_model(as_path(out), config, params)


def _config(weights: Mapping[str, Any], theirs: Mapping[str, Any]) -> Config:
    def is_on(name: str) -> bool:
        return str(theirs[name]).lower() == "true"

    return preset(
        "hex11-value",
        {
            "generations": 0,
            "game": {"size": int(theirs["board_size"]), "swap": is_on("switch_model")},
            "network": {"blocks": int(theirs["layers"]), "channels": len(weights["conv.bias"])},
            "search_free.rotation": "always" if is_on("rotation_model") else "never",
            "search_free.opening_label": "game",  # As its authors trained it, and play it.
        },
    )


def _params(weights: Mapping[str, Any], layers: int) -> Params:
    def kernel(name: str) -> np.ndarray:
        """From [out, in, row, column]."""
        return weights[f"{name}.weight"].transpose(2, 3, 1, 0)

    learnt = {
        "stem": {"kernel": kernel("conv"), "bias": weights["conv.bias"]},
        "ratings": {"kernel": kernel("policyconv")},
        "ratings_bias": weights["bias"],
    }
    statistics = {}
    for layer in range(layers):
        norm = {
            name: weights[f"skiplayers.{layer}.bn.{name}"]
            for name in ("weight", "bias", "running_mean", "running_var")
        }
        learnt[f"layer{layer}"] = {"kernel": kernel(f"skiplayers.{layer}.conv")}
        learnt[f"norm{layer}"] = {"scale": norm["weight"], "bias": norm["bias"]}
        statistics[f"norm{layer}"] = {"mean": norm["running_mean"], "var": norm["running_var"]}
    return {"params": learnt, "batch_stats": statistics}
