"""Runs every benchmark beside its peer, each in a process of its own, and prints one table."""

import argparse
import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from measuring import Figure, Row

from gibbszero.runs.provenance import commit

USUAL = (
    "games",
    "search",
    "self_play",
    "cache",
    "othello",
    "cards",
    "start",
    "saving",
    "exploits",
    "sweeps",
    "pace",
    "scaling",
)
BENCHMARKS = (*USUAL, "tournament", "race")  # These two take long, so they run only when named.
MACHINE = "machine.txt"
_PACKAGES = ("jax", "flax", "mctx", "pgx")
_COLUMNS = (
    "Measure",
    "Unit",
    "GibbsZero",
    "Peer",
    "Its figure",
    "Ratio",
    "Compile, s",
    "Peak, MiB",
)


def number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def with_spread(figure: Figure | None) -> str:
    if figure is None or len(figure.samples) < 2:
        return number(figure.median) if figure else ""
    return f"{number(figure.median)} ({number(min(figure.samples))} to {number(max(figure.samples))})"


def cells(row: Row) -> list[str]:
    sides = [side for side in (row.ours, row.theirs) if side]
    return [
        row.measure,
        row.unit,
        with_spread(row.ours),
        row.peer,
        with_spread(row.theirs),
        number(row.result) if row.theirs else "",
        " / ".join(f"{side.compile_seconds:.1f}" for side in sides if side.compile_seconds is not None),
        " / ".join(number(side.peak_bytes / 2**20) for side in sides if side.peak_bytes is not None),
    ]


def machine() -> str:
    """The devices are listed by another process, so that this one takes none from the benchmarks."""
    code = "import jax; print(jax.device_count(), 'x', jax.devices()[0].device_kind)"
    devices = subprocess.run(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    vectors = next((f", {name}" for name in ("avx512f", "avx2") if any(name in line for line in lines)), "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _PACKAGES)
    found = commit() or "unknown"
    dirty = "-dirty" if found.endswith("-dirty") else ""
    return (
        f"Commit `{found[:7]}{dirty}`. "
        f"{cores} {'core' if cores == 1 else 'cores'} ({next(names, platform.machine())}{vectors}), "
        f"devices: {devices.strip()}. "
        f"Python {platform.python_version()}, {versions}."
    )


def table_line(words: Sequence[str]) -> str:
    return f"| {' | '.join(words)} |"


def heading(out: Path) -> str:
    return "\n".join([(out / MACHINE).read_text(), table_line(_COLUMNS), table_line(["---"] * len(_COLUMNS))])


def saved_lines(out: Path, name: str) -> list[str]:
    saved = out / f"{name}.jsonl"
    rows = saved.read_text().splitlines() if saved.exists() else []
    return [table_line(cells(Row.from_json(row))) for row in rows]


def saved_table(out: Path) -> str:
    return "\n".join([heading(out), *(line for name in BENCHMARKS for line in saved_lines(out, name))])


def claim(out: Path, resume: bool) -> None:
    """A folder holds the results of one commit on one machine."""
    here, noted = machine() + "\n", out / MACHINE
    if noted.exists() and noted.read_text() != here:
        if resume:
            sys.exit(f"{out} has results from elsewhere, so choose another --out: {noted.read_text()}")
        for name in BENCHMARKS:
            (out / f"{name}.jsonl").unlink(missing_ok=True)
        if (out / "race").exists():
            shutil.rmtree(out / "race")
    out.mkdir(parents=True, exist_ok=True)
    noted.write_text(here)


def run(name: str, out: Path, resume: bool) -> bool:
    """Prints a benchmark's rows as they come, and saves them if it finishes."""
    command, lines = [sys.executable, Path(__file__).with_name(f"{name}.py"), out], []
    if resume:
        command.append("--resume")
    (out / f"{name}.jsonl").unlink(missing_ok=True)  # Or --resume would take it for this run's.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            lines.append(line)
            print(table_line(cells(Row.from_json(line))), flush=True)
    if process.returncode == 0:
        (out / f"{name}.jsonl").write_text("".join(lines))
    return process.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)} [all but the last two]"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/bench"), help="for results [runs/bench]")
    parser.add_argument(
        "--resume", action="store_true", help="use the results that are saved, and go on with the race's runs"
    )
    parser.add_argument("--show", action="store_true", help="run nothing, and print the saved results")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}: choose from {', '.join(BENCHMARKS)}")
    if arguments.show:
        if not (arguments.out / MACHINE).exists():
            parser.error(f"{arguments.out} holds no results")
        return print(saved_table(arguments.out))
    claim(arguments.out, arguments.resume)
    print(heading(arguments.out), flush=True)
    failed = []
    for name in arguments.names or USUAL:
        if arguments.resume and (lines := saved_lines(arguments.out, name)):
            print(*lines, sep="\n", flush=True)
        elif not run(name, arguments.out, arguments.resume):
            failed.append(name)
    sys.exit(f"These benchmarks failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
