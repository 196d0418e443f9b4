"""Timing of compiled calls, and the table that every benchmark prints."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax


def median_seconds(calls: Sequence[Callable[[], Any]], repeats: int = 5) -> list[float]:
    """Each call's median time after a warm-up. The calls take turns, so that drift hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, record in zip(calls, times, strict=True):
            start = time.perf_counter()
            jax.block_until_ready(call())
            record.append(time.perf_counter() - start)
    return [statistics.median(record[1:]) for record in times]


def print_header(*columns: str) -> None:
    device = jax.devices()[0].device_kind
    print(f"\nJAX {jax.__version__}, Python {platform.python_version()}, {device}, {os.cpu_count()} cores\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
