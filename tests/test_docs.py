import re
import runpy
import shlex
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import page as performance
import pytest
import toys
from sgfmill import sgf, sgf_moves

import envs
import gibbszero as gz
from gibbszero.cli.arguments import given_settings
from gibbszero.cli.dispatch import _parse as parse_command
from gibbszero.config.settings import setting_fields
from gibbszero.runs.model_files import SHIPPED

ROOT = Path(__file__).parents[1]
README = " ".join((ROOT / "README.md").read_text().split())
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("experiments/*/*.md")),
    ROOT / "benchmarks/races/README.md",
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    """The words of each command in a page's shell blocks."""
    for block in blocks(page, "sh"):
        for command in re.split(r"\n|&&", block.replace("\\\n", " ")):
            yield shlex.split(command.replace("$SLURM_ARRAY_TASK_ID", "0"), comments=True)


@each_page
def test_our_commands_parse(page):
    for words in commands(page):
        if "train.py" in words:
            words = ["gibbszero", "train", *words[words.index("train.py") + 1 :]]
        if "gibbszero" in words:
            arguments = parse_command(words[words.index("gibbszero") + 1 :])
            if arguments.command == "train" and arguments.config in gz.preset_names():
                gz.preset(arguments.config, given_settings(arguments))


@each_page
def test_make_targets_exist(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    shown = [words[words.index("make") + 1] for words in commands(page) if "make" in words]
    shown += re.findall(r"`make ([\w-]+)", page.read_text())
    assert set(shown) <= set(targets)


@each_page
def test_python_and_toml_blocks_are_well_formed(page):
    for block in blocks(page, "python"):
        compile(block, str(page), "exec")
    for block in blocks(page, "toml"):
        tomllib.loads(block)


def settings_table():
    rows = ["| Setting | Default | Meaning |", "| --- | --- | --- |"]
    for name, field in setting_fields():
        rule = field.metadata["rule"]
        default = "" if field.default in (None, "") else f"`{str(field.default).lower()}`"
        choices = f" ({', '.join(rule.choices)})" if rule.choices else ""
        rows.append(f"| `{name}` | {default} | {rule.help}{choices} |")
    return "\n".join(rows) + "\n"


def test_the_configuration_page_has_every_setting_and_preset():
    page = (ROOT / "docs/configuration.md").read_text()
    assert page[page.index("| Setting |") :] == settings_table()
    presets = page[page.index("## Presets") : page.index("## Configs")]
    assert sorted(set(re.findall(r"`([\w-]+)`", presets))) == gz.preset_names()


def test_the_shipped_models_are_small_and_documented():
    sizes = [sum(file.stat().st_size for file in (SHIPPED / name).iterdir()) for name in gz.model_names()]
    assert sorted(sizes)[-2] < 1e6 and max(sizes) < 2e6 and sum(sizes) < 5e6  # The largest is connect4.
    page = (ROOT / "docs/performance.md").read_text().partition("## Shipped models")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"^- \*\*`(.+?)`", page, re.MULTILINE)) == gz.model_names()


def test_the_performance_page_is_that_of_the_committed_results():
    page = performance.PAGE.read_text()
    assert performance.redrawn(page) == page, "run: python benchmarks/page.py"
    results = sorted(path.stem for path in performance.RESULTS.iterdir())
    assert sorted({mark.partition("/")[0] for mark in performance.MARKED.findall(page)}) == results
    assert not re.search(r"\| [-+]?\d", performance.MARKED.sub("", page)), "a table without results"


def test_redrawing_mends_an_edited_figure():
    page = performance.PAGE.read_text()
    edited = performance.MARKED.sub(lambda mark: mark[0].replace("%", "0%"), page)
    assert edited != page == performance.redrawn(edited)


def test_the_readmes_results_are_those_that_were_measured():
    rows = performance.timed_rows("speed") + performance.timed_rows("cache")
    timed = {(row.measure, row.peer): row.result for row in rows}
    alone = [row["alone"] for row in performance.read("hex5")["rows"]]
    *_, katago = (row for row in performance.read("go7")["rows"] if row["opponent"] == "KataGo")
    for figure in (
        f"{timed['Go 7x7, PUCT 250, 128 games', 'pgx with mctx']:.0f} times",
        f"{timed['The preset `go7`', 'pgx with mctx']:.1f} times",
        f"{timed['Step in a scan, Go 7x7', 'pgx']:.0f} times",
        f"{min(alone):.0f}% to {max(alone):.0f}%",
        f"{performance.score(katago):.1%}",
    ):
        assert figure in README


def test_the_game_that_beats_go7_is_blacks_by_another_librarys_count():
    game = sgf.Sgf_game.from_bytes((ROOT / "docs/go7-beaten.sgf").read_bytes())
    board, moves = sgf_moves.get_setup_and_moves(game)
    for colour, point in moves:
        if point:
            board.play(*point, colour)
    assert (board.area_score() - game.get_komi(), game.get_root().get("RE")) == (1.5, "B+1.5")


def test_the_reference_is_that_of_the_docstrings_and_every_public_name_has_one():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    names = [(package, name) for package in reference["PACKAGES"] for name in import_module(package).__all__]
    assert [name for name in names if not reference["definition"](*name)[2]] == []
    assert reference["page"]() == reference["PAGE"].read_text(), "run: python docs/reference.py"


@pytest.mark.slow
def test_the_examples_of_extending_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"Nim": toys.Nim, "envs": envs, "__name__": __name__}
    for block in blocks(ROOT / "docs/extending.md", "python"):
        exec(block, scope)
    assert scope["Nth"](env=envs.Hex(3), n=2).analyze(envs.Hex(3).play("a1")).action == 3
    assert gz.solver_for(nim := scope["KnownNim"]()).solve(nim.play([])).values.max() in (-1, 1)
    monkeypatch.setitem(sys.modules, "manual", SimpleNamespace(Ucb=scope["Ucb"]))
    agent = gz.load_agent("hex5", kind="manual:Ucb", c=2, simulations=30)
    assert agent.analyze(agent.env.play("c3")).visits.tolist().count(0) == 1
    assert gz.load_agent("my-agent").search.simulations == 8


def anchors(page):
    titles = re.findall(
        r"^#+ (.+)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE
    )
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
