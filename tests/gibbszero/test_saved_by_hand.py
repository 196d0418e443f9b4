"""Configs, studies, tunings and suites as editors save them and people paste them."""

import re

import pytest

import gibbszero as gz
from gibbszero.evaluation.grading.suite import load_suite
from gibbszero.sweeps.ranges import load_tuning

STUDY = '# Caf\u00e9\npreset = "hex5"\nseeds = [4]\n[arms.warm]\nsearch.softmax_temp = 1.25\n'
TUNING = 'preset = "hex5"\n[tune]\nmaximise = "loss"\n[ranges]\nsearch.simulations = [4, 8]\n'
SUITE = '{"game": "hex:size=3"}\n{"moves": "a1 c3", "scores": {"1": "b2 a3", "-1": "b1 c1 a2 c2 b3"}}\n'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_what_notepad_and_powershell_save_is_read(encoding, tmp_path):
    def saved(text):
        (tmp_path / "file").write_text(text, encoding, newline="\r\n")
        return tmp_path / "file"

    (cell,) = gz.load_study(saved(STUDY)).cells
    assert (cell.name, cell.config.search.softmax_temp) == ("warm/seed-4", 1.25)
    assert load_tuning(saved(TUNING)).ranges == {"search.simulations": [4, 8]}
    assert load_suite(saved(SUITE)).records == [[0, 8]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("seed =\u00a03", "has a no-break space"),
        ("init_from = \u201chex5\u201d", "has a left double quotation mark"),
        (r'init_from = "C:\Users\me\run"', "in single quotes"),
        ("```toml", "'```toml'"),
    ],
)
def test_what_spoils_a_pasted_line_is_named(line, cause, tmp_path):
    (tmp_path / "file").write_text(f'preset = "hex5"\n{line}\n', "utf-8")
    with pytest.raises(gz.UsageError, match=f"line 2.*{re.escape(cause)}"):
        gz.load_config(tmp_path / "file")


@pytest.mark.parametrize("start", ["```json", "[", "// Mine"])
def test_a_suites_line_that_is_no_object_is_shown(start, tmp_path):
    (tmp_path / "file").write_text(f"{start}\n{SUITE}")
    with pytest.raises(gz.UsageError, match=f"line 1.*JSON object.*{re.escape(start)}"):
        load_suite(tmp_path / "file")
