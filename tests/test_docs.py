import re
import runpy
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import page as performance
import pytest
import toys
from measuring import Row
from sgfmill import ascii_boards, sgf, sgf_moves

import envs
import gibbszero as gz
from gibbszero.config.settings import setting_fields
from gibbszero.runs.model_files import SHIPPED

ROOT = Path(__file__).parents[1]
README = " ".join((ROOT / "README.md").read_text().split())
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("experiments/*/*.md"))]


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
    assert sorted(re.findall(r"^\| `(.+?)`", presets, re.MULTILINE)) == gz.preset_names()


def test_the_shipped_models_are_small_and_documented():
    sizes = [sum(file.stat().st_size for file in (SHIPPED / name).iterdir()) for name in gz.model_names()]
    assert max(sizes) < 1e6 and sum(sizes) < 5e6
    page = (ROOT / "docs/performance.md").read_text().partition("## Shipped models")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"^- \*\*`(.+?)`", page, re.MULTILINE)) == gz.model_names()


def timed_rows(name):
    files = (performance.RESULTS / name).glob("*.jsonl")
    return [Row.from_json(line) for file in sorted(files) for line in file.read_text().splitlines()]


def test_the_performance_page_is_that_of_the_committed_results():
    page = performance.PAGE.read_text()
    assert performance.redrawn(page) == page, "run: python benchmarks/page.py"
    results = sorted(path.stem for path in performance.RESULTS.iterdir())
    assert sorted(performance.MARKED.findall(page)) == results
    assert not re.search(r"\| [-+]?\d", performance.MARKED.sub("", page)), "a table without results"


def test_redrawing_mends_an_edited_figure():
    page = performance.PAGE.read_text()
    edited = page.replace("33, 11, 56", "34, 11, 55")
    assert edited != page == performance.redrawn(edited)


def test_the_readmes_results_are_those_that_were_measured():
    timed = {(row.measure, row.peer): row.result for name in ("speed", "cache") for row in timed_rows(name)}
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
    assert ascii_boards.render_board(board) in (ROOT / "docs/exploits.md").read_text()


def test_the_reference_is_that_of_the_docstrings_and_every_public_name_has_one():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    names = [(package, name) for package in reference["PACKAGES"] for name in import_module(package).__all__]
    assert [name for name in names if not reference["definition"](*name)[2]] == []
    assert reference["page"]() == reference["PAGE"].read_text(), "run: python docs/reference.py"


@pytest.mark.slow
def test_the_examples_of_extending_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    scope = {"Nim": toys.Nim, "envs": envs, "__name__": __name__}
    for block in blocks:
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
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
