"""Checks GibbsZero on one GPU or TPU, and writes one small file with what it found.

Without an accelerator, it checks the accelerator's program on the CPU, at a tiny size.
"""

import argparse
import contextlib
import datetime
import getpass
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PARTS = {
    "games": ("hex", "go", "othello", "renju", "cards"),
    "searches": ("gumbel", "puct", "tactics", "ismcts"),
    "training": ("training",),
    "resuming": ("resuming",),
    "population": ("population",),
    "speed": ("network", "cache", "pgx_with_mctx"),
}
"""Each part's findings. A part has a process of its own, and this one takes no device."""
SWITCH = "GIBBSZERO_PORTABLE"
TOLERANCE = 1e-3
"""Of a policy or a value. Integers must be equal."""
MAY_DIFFER = {"games": 0.0, "searches": 0.05}
"""The share of games or positions. Rounding can break a near-tie, after which a search goes another way."""
_DETERMINISTIC = "--xla_gpu_deterministic_ops=true"
_HERE = Path(__file__).resolve().parent

Finding = dict[str, Any]


class Refusal(Exception):
    """The user's mistake, such as asking for a device that is not there."""


class Side(NamedTuple):
    """Where parts run, and the folder for what they find. `platform` is the one being checked."""

    folder: Path
    platform: str
    variables: Mapping[str, str]

    def run(self, part: str, deadline: float) -> dict[str, Finding]:
        folder = self.folder / part
        folder.mkdir(parents=True)
        variables = {name: value for name, value in os.environ.items() if name != SWITCH} | self.variables
        variables["PYTHONPATH"] = os.pathsep.join(
            filter(None, (str(_HERE.parent), os.environ.get("PYTHONPATH")))
        )
        if part == "resuming" and self.platform == "gpu":
            variables["XLA_FLAGS"] = f"{variables.get('XLA_FLAGS', '')} {_DETERMINISTIC}".strip()
        command = [sys.executable, _HERE / "check_parts.py", part, folder, self.platform]
        try:
            status = subprocess.run(
                command, env=variables, timeout=max(deadline - time.monotonic(), 0)
            ).returncode
            cause = f"its process ended with status {status}"
        except subprocess.TimeoutExpired:
            cause = "it ran out of time: allow more with --seconds"
        paths = {name: folder / f"{name}.json" for name in PARTS.get(part, (part,))}
        return {
            name: json.loads(path.read_text()) if path.exists() else {"passed": False, "error": cause}
            for name, path in paths.items()
        }


def compare(ours: Mapping[str, np.ndarray], cpus: Mapping[str, np.ndarray], may_differ: float) -> Finding:
    """Counts the games or positions in which any array differs."""
    wrong = {}
    for name, expected in cpus.items():
        exact = expected.dtype.kind != "f"
        close = ours[name] == expected if exact else abs(ours[name] - expected) <= TOLERANCE
        wrong[name] = ~close.reshape(len(close), -1).all(1)
    differing = np.any(list(wrong.values()), 0)
    allowed = int(may_differ * len(differing))
    finding = {"compared": len(differing), "differing": int(differing.sum()), "allowed": allowed}
    by_array = {name: int(cases.sum()) for name, cases in wrong.items() if cases.any()}
    return {"passed": finding["differing"] <= allowed} | finding | ({"in": by_array} if by_array else {})


def against_the_cpu(part: str, checked: Side, cpu: Side, deadline: float) -> dict[str, Finding]:
    with ThreadPoolExecutor(2) as threads:
        findings, references = threads.map(lambda side: side.run(part, deadline), (checked, cpu))
    for name, reference in references.items():
        if "error" in reference:
            findings[name] = findings[name] or reference | {"error": f"on the CPU: {reference['error']}"}
        elif "error" not in findings[name]:
            ours, cpus = (dict(np.load(side.folder / part / f"{name}.npz")) for side in (checked, cpu))
            findings[name] = compare(ours, cpus, MAY_DIFFER[part])
    return findings


def anonymous(error: str) -> str:
    """The start of an error's text, without paths, addresses, or the names of the user and the host."""
    error = re.sub(r"\S*[/\\]\S*|\b\d{1,3}(\.\d{1,3}){3}\b", "...", error)
    names = [socket.gethostname(), socket.gethostname().partition(".")[0]]
    with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
        names.append(getpass.getuser())
    for name in filter(None, names):
        error = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "...", error, flags=re.IGNORECASE)
    return " ".join(error.split())[:400]


def check(parts: list[str], platform: str | None, seconds: float, folder: Path) -> Finding:
    started, on_cpu = time.monotonic(), {"JAX_PLATFORMS": "cpu"}
    asked = Side(folder, platform or "", on_cpu if platform == "cpu" else {})
    machine = asked.run("machine", started + seconds / 2)["machine"]
    results: dict[str, dict[str, Finding]] = {}
    if machine.get("refused"):
        raise Refusal(machine["error"])
    if "error" in machine:
        results, machine, parts = {"machine": {"machine": machine}}, {}, []
        _announce("machine", results["machine"])
    found = machine.get("platform", "")
    checked = Side(folder / "checked", found, on_cpu | {SWITCH: "1"} if found == "cpu" else {})
    cpu = Side(folder / "cpu", found, on_cpu)
    for number, part in enumerate(parts, 1):
        # A part that hangs leaves each later one a tenth of the time.
        deadline = started + seconds * (1 - (len(parts) - number) / 10)
        compared = part in MAY_DIFFER
        results[part] = (
            against_the_cpu(part, checked, cpu, deadline) if compared else checked.run(part, deadline)
        )
        _announce(part, results[part])
    findings = [finding for part in results.values() for finding in part.values()]
    for finding in findings:
        if "error" in finding:
            finding["error"] = anonymous(finding["error"])
    return {
        "format_version": 1,
        "passed": all(finding["passed"] for finding in findings),
        "date": datetime.datetime.now(datetime.UTC).date().isoformat(),
        "seconds": round(time.monotonic() - started),
        "machine": machine,
        "parts": results,
    }


def _announce(part: str, findings: Mapping[str, Finding]) -> None:
    for name, finding in findings.items():
        detail = ", ".join(
            f"{key} {value}" for key, value in finding.items() if key not in ("passed", "ours", "theirs")
        )
        print(f"{'ok' if finding['passed'] else 'FAILED':7}{part:10}{name:15}{detail[:200]}", flush=True)


def _check_arguments(arguments: argparse.Namespace) -> None:
    if unknown := set(arguments.parts) - set(PARTS):
        raise Refusal(f"there is no part {min(unknown)}: choose from {', '.join(PARTS)}")
    if not 0 < arguments.seconds <= 10**6:
        raise Refusal(f"--seconds must be above 0 and at most 1e6, not {arguments.seconds}")
    out = arguments.out
    if out.is_dir() or not os.access(out if out.exists() else f"{out.parent}{os.sep}", os.W_OK):
        raise Refusal(f"cannot write {out}: give --out a file in a folder that you may write to")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} [all]")
    parser.add_argument("--platform", choices=("cpu", "gpu", "tpu"), help="fail unless this kind is there")
    parser.add_argument("--out", type=Path, default=Path("accelerator-check.json"), help="[%(default)s]")
    parser.add_argument(
        "--seconds", type=float, default=560, help="after which what is unfinished fails [560]"
    )
    arguments = parser.parse_args()
    try:
        _check_arguments(arguments)
        parts = [part for part in PARTS if part in (arguments.parts or PARTS)]
        with tempfile.TemporaryDirectory() as folder:
            report = check(parts, arguments.platform, arguments.seconds, Path(folder))
    except Refusal as refusal:
        print(f"{parser.prog}: error: {' '.join(str(refusal).split())}", file=sys.stderr)
        return 2
    arguments.out.write_text(json.dumps(report, indent=1) + "\n")
    verdict, device = "passed" if report["passed"] else "FAILED", report["machine"].get("device", "no device")
    print(f"The check {verdict} on {device}, in {report['seconds']} s. It is all in {arguments.out}.")
    return 0 if report["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
