"""Any text gets an answer or a clear error. test_protocols.py has the same for GTP and Gomocup."""

import contextlib
import json

import hypothesis
import hypothesis.strategies as st
import pytest
import tiny

import envs
import gibbszero as gz
from gibbszero.cli import main
from gibbszero.config.settings import setting_fields
from gibbszero.evaluation.grading.suite import load_suite
from gibbszero.protocols import cs2

many = hypothesis.settings(max_examples=300)
ODD = [
    "",
    " ",
    "\0",
    "\n",
    "\ufeff",
    "\ud800",
    "é",
    "²",
    "\u0663",
    "~",
    "~nobody-here",
    "/",
    "..",
    "@",
    ":",
    ",",
    "=",
    "-",
]
NUMBERS = ["0", "3", "-1", "1.5", "1e999", "nan", "1_0", "9" * 30, "9" * 5000, "true", "x"]
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["a1", "b2 a1", "hex:size=3", "1", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["1", "size", "x"]), inner),
    max_leaves=4,
)


def pieces(*words):
    return st.lists(st.sampled_from([*words, *ODD, *NUMBERS]), max_size=5).map("".join)


def specs(names, options):
    """Mostly well formed, so that the values' own checks are reached."""
    pairs = st.tuples(st.sampled_from(options), st.sampled_from(NUMBERS) | pieces()).map("=".join)
    tails = st.lists(pairs, max_size=2).map(lambda items: ":" + ",".join(items)) | pieces(*options)
    return st.tuples(st.sampled_from(names), tails).map("".join)


@contextlib.contextmanager
def answer_or(refusal):
    try:
        yield
    except refusal as error:
        assert len(str(error)) > 10


@many
@hypothesis.given(
    specs(
        ["go", "HEX", "othello", "renju", "cards", "pgx", ""],
        ["size", "komi", "swap", "rule", "max-steps", "table", "game"],
    )
)
def test_a_games_spec(spec):
    with answer_or(envs.GameError):
        game = envs.from_spec(spec)
        assert game.num_actions > 0 and game.max_steps > 0


@many
@hypothesis.given(
    specs(
        ["random", "rollout", "ismcts", "minimax", "hex5", "hex5@", "hex7", "nowhere@", "hybrid", ""],
        [
            "simulations",
            "temperature",
            "depth",
            "nodes",
            "kind",
            "proofs",
            "certainty",
            "env",
            "name",
            "record",
        ],
    )
)
def test_an_agents_spec(spec):
    with answer_or(gz.UsageError):
        assert (
            gz.load_agent(spec, None if "minimax" in spec or "hex7" in spec else "hex:size=5").temperature
            >= 0
        )


@pytest.mark.parametrize("game", ["go:size=9", "hex:swap=true", "othello", "renju", "cards"])
@hypothesis.given(pieces("a", "I", "j", "10", "pass", "SWAP", "end", "m1", "hero") | st.text(max_size=4))
def test_a_move(game, text):
    env = envs.from_spec(game)
    with answer_or(envs.GameError):
        assert env.format_move(env.parse_move(text)).lower() == text.strip().lower()


@hypothesis.settings(max_examples=150)
@hypothesis.given(
    st.sampled_from(["(;GM[11]SZ[3]", "(;SZ[3]", "# game: hex:size=3\n", '{"game": "hex:size=3", "moves": ']),
    st.lists(
        st.sampled_from(
            [*'()[];:"\\ \n1}', ";B[a1]", ";W[bb]", ";W[swap]", "AB[aa:]", "PL[W]", "KM[x]", "b2", ";B[]"]
        )
    ),
)
def test_any_text_gives_a_record_or_a_clear_error(start, pieces):
    for ending in ("", ")", "}"):
        try:
            assert gz.parse_record(start + "".join(pieces) + ending).env.size == 3
        except gz.UsageError as error:
            assert str(error).startswith("the record")


@pytest.mark.ci
@many
@hypothesis.given(
    st.sampled_from(['[Black "A"]\n', "Piskvorky 7x7, 0:0, 0\n", "f5d6\n", "# game: hex:size=3\na1 b1 c1\n"]),
    pieces(*'(){}[]"#; ', "f5", "c3", "1. ", "1,1,0\n", "33-31", "# black:"),
)
def test_any_text_after_the_start_of_another_format(start, rest):
    with answer_or(gz.UsageError):
        assert len(gz.parse_record(start + rest).moves) < 20


@many
@hypothesis.given(
    st.fixed_dictionaries({"moves": JSON}, optional=dict.fromkeys(["game", "size", "swap", "deal"], JSON))
)
def test_a_record_in_json(row):
    hypothesis.assume(row.get("size") not in range(4, 20))  # Each board would be compiled for.
    with answer_or(gz.UsageError):
        assert isinstance(gz.parse_record(json.dumps(row), "hex:size=3").env, envs.Hex)


@many
@hypothesis.given(
    row=st.fixed_dictionaries({"moves": JSON}, optional=dict.fromkeys(["scores", "theme", "right"], JSON))
)
def test_a_suite(tmp_path_factory, row):
    (file := tmp_path_factory.getbasetemp() / "any.jsonl").write_text(
        '{"game": "hex:size=3"}\n' + json.dumps(row)
    )
    with answer_or(gz.UsageError):
        assert len(load_suite(file).records) == 1


@many
@hypothesis.given(
    st.dictionaries(
        st.sampled_from([*dict(setting_fields()), "game", "game.size", "search"]), JSON, max_size=2
    )
)
def test_settings(changes):
    with answer_or(gz.UsageError):
        config = tiny.CONFIG.replace(changes).checked()
        assert hash(config) == hash(config.replace({}))


@hypothesis.given(st.lists(pieces("-1 -1 ", "2 3 ", "7 ", "1000"), max_size=3))
def test_cs2s_lines(lines):
    said = []
    with answer_or(gz.UsageError):
        cs2.serve(gz.load_player("random", "othello"), 1, lines, said.append)
    assert said[0] == "Init done" and len(said) <= len(lines) + 1


@hypothesis.given(
    st.lists(st.sampled_from(["--seed", "--games", "--game", "--out", "--clock"]) | pieces(), max_size=4)
)
def test_a_command_line(words):
    assert main(["match", "nowhere", "nowhere", *(word for word in words if word.isascii())]) == 2


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (envs.from_spec, "hex:" + "size=3," * 2000, "at most 10,000 characters"),
        (gz.load_agent, "x" * 10_001, "at most 10,000 characters"),
        (gz.parse_record, "(;" * 10_001 + ")" * 10_001, "the limit is 10,000"),
        (gz.parse_record, '{"moves": ' + "[" * 10**6, "not a JSON object"),
        ("file", "a." * 400_000 + "a = 1", "the limit is 8 tables"),
        ("file", '",".' * 200_000 + "a = 1", "the limit is 8 tables"),
        ("file", "# " + "Stop here. " * 300, "names no game"),
        ("file", "a." * 10 + "a = 1", "the limit is 8 tables"),
        ("file", "a = " + "[" * 400_000, "nested too deeply"),
        ("file", "seed = " + "9" * 400_000, "not valid TOML"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_input_past_a_limit_is_refused(tmp_path, read, text, cause):
    (tmp_path / "file").write_text(text)
    with pytest.raises((gz.UsageError, envs.GameError), match=cause):
        gz.load_config(tmp_path / "file") if read == "file" else read(text)


def test_sgf_that_nests_every_move_is_read():
    assert gz.parse_record("(;SZ[3]C[((((](;B[aa]" + "(;" * 5000 + ")" * 5002).moves == (0,)
