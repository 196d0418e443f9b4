"""What a large sweep costs the host: checking it, and recording a population's generations."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import Figure, Row, emit, gibbszero, timing

import gibbszero as gz
from gibbszero.training import population
from gibbszero.training.recording import Recorder
from gibbszero.training.side_by_side import SideBySide

MEMBERS, GENERATIONS = 32, 2
# The state, the suite and the saved games are those of `hex5`. Less search and fewer updates change no file.
CONFIG = gz.preset("hex5", {"generations": GENERATIONS, "search": {"simulations": 1}, "training.updates": 1})
STUDY = f"""preset = "hex5"
seeds = {[*range(10)]}
grid.search.softmax_temp = {[1 + n / 10 for n in range(10)]}
grid.training.learning_rate = {[(1 + n) / 500 for n in range(10)]}
"""


def checking(folder: Path) -> Row:
    (folder / "study.toml").write_text(STUDY)
    seconds = [gibbszero("sweep", folder / "study.toml", "--dry-run", cache=folder).seconds for _ in range(3)]
    return Row("Checking a study of 100 arms and 1,000 cells", "s", Figure(seconds))


def recording(folder: Path) -> Row:
    """Of a call's last generation, which has the cores to itself. Evaluating networks is left out."""
    with timing(Recorder, "save") as saves:
        for repeat in range(3):
            gz.train(CONFIG, folder / f"alone{repeat}")
    alone = [end - start for start, end in saves[GENERATIONS :: GENERATIONS + 1]]
    parts = (SideBySide, "_learners"), (population._Population, "_record"), (population._Population, "_save")
    with contextlib.ExitStack() as stack:
        spans = [stack.enter_context(timing(*part)) for part in parts]
        gz.train_population({folder / str(seed): CONFIG.replace({"seed": seed}) for seed in range(MEMBERS)})
    together = Figure([sum(calls[-1][1] - calls[-1][0] for calls in spans)])
    measure = f"The host's work for a generation of {MEMBERS} members of `hex5`"
    return Row(measure, "s", together, "For one run alone", Figure(alone))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from (checking(Path(folder)), recording(Path(folder)))


if __name__ == "__main__":
    emit(rows)
