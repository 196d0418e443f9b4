"""What a large sweep costs the host: checking it, and recording a population's generations."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import Figure, Row, emit, gibbszero, timing

import gibbszero as gz
from gibbszero.training.member import Member
from gibbszero.training.programs import Programs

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


def recording(folder: Path) -> Iterator[Row]:
    """Of a call's last generation, which has the cores to itself. Evaluating networks is left out."""
    with timing(Member, "save") as saves:
        for repeat in range(3):
            gz.train(CONFIG, folder / f"alone{repeat}", lambda row: None)
    alone = Figure([end - start for start, end in saves[GENERATIONS :: GENERATIONS + 1]])
    for chosen, words in (("npz", ""), ("orbax", ", with Orbax")):
        changes = {"checkpoints.format": chosen}
        runs = {
            folder / f"{chosen}{seed}": CONFIG.replace(changes | {"seed": seed}) for seed in range(MEMBERS)
        }
        with timing(Member, "save") as saves, timing(Programs, "unstack") as copies:
            gz.train_population(runs, lambda name, row: None)
        together = sum(end - start for start, end in saves[-MEMBERS:] + copies[-2:])
        measure = f"The host's work for a generation of {MEMBERS} members of `hex5`{words}"
        yield Row(measure, "s", Figure([together]), "For one run alone", alone)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield checking(Path(folder))
        yield from recording(Path(folder))


if __name__ == "__main__":
    emit(rows)
