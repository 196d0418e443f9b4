"""GPUs that need not be there. XLA's CUDA compiler asks only for a card's data sheet."""

import importlib.metadata
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

from gibbszero.errors import UsageError

OPTIONS: dict[str, Any] = {"xla_gpu_autotune_level": 0}
"""Autotuning would time kernels on the card."""
_PER_HOST = 8


class Gpu(NamedTuple):
    name: str
    memory: int  # bytes
    capability: int
    cores: int
    units_per_core: int
    gigahertz: float
    bandwidth: int  # bytes a second
    cache: int  # L2, in bytes
    shared_per_core: int  # bytes

    @property
    def data_sheet(self) -> str:
        """XLA's GpuTargetConfigProto, as text."""
        return f"""
            gpu_device_info {{
              device_memory_size: {self.memory} memory_bandwidth: {self.bandwidth} l2_cache_size: {self.cache}
              cuda_compute_capability {{ major: {self.capability} }} clock_rate_ghz: {self.gigahertz}
              core_count: {self.cores} fpus_per_core: {self.units_per_core}
              shared_memory_per_core: {self.shared_per_core} shared_memory_per_block: 49152
              shared_memory_per_block_optin: {self.shared_per_core - 1024}
              registers_per_core_limit: 65536 registers_per_block_limit: 65536
              threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
              block_dim_limit_x: {2**31 - 1} block_dim_limit_y: 65535 block_dim_limit_z: 65535
            }}
            platform_name: "CUDA" device_description_str: "{self.name}"
            dnn_version_info {{ major: 9 minor: 10 }}
        """


GPUS = {
    "h100": Gpu(
        "NVIDIA H100 80GB HBM3", 84_978_434_048, 9, 132, 128, 1.98, 3_352 * 10**9, 50 << 20, 228 << 10
    ),
    "a100": Gpu("NVIDIA A100-SXM4-80GB", 80 << 30, 8, 108, 64, 1.41, 2_039 * 10**9, 40 << 20, 164 << 10),
}


def find_gpu(name: str) -> Gpu:
    if name.lower() not in GPUS:
        raise UsageError(f"the GPU must be {' or '.join(GPUS)}, not {name!r}")
    return GPUS[name.lower()]


def has_compiler() -> bool:
    return any("cuda" in plugin.name for plugin in importlib.metadata.entry_points(group="jax_plugins"))


def absent_devices(gpu: Gpu, count: int) -> list[jax.Device]:
    """Devices that can be compiled for, and run nothing."""
    if count < 1 or (count > _PER_HOST and count % _PER_HOST):
        raise UsageError(f"devices must be from 1 to {_PER_HOST}, or a multiple of {_PER_HOST}, not {count}")
    if not has_compiler():
        raise UsageError(
            "compiling for a GPU needs JAX's CUDA build (6 GB), though no card or driver: in the checkout, "
            "run `make install ACCELERATOR=cuda` or pip install '.[cuda]'"
        )
    layout = f"1x{-(-count // _PER_HOST)}x{min(count, _PER_HOST)}"
    try:
        found = topologies.get_topology_desc(platform="cuda", target_config=gpu.data_sheet, topology=layout)
    except NotImplementedError:
        raise UsageError(
            "JAX left its CUDA compiler out, as it does when it looks for a driver and finds none: "
            "start Python with JAX_PLATFORMS=cpu"
        ) from None
    return found.devices
