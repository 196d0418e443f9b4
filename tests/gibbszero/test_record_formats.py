"""Records as other programs write them."""

import gzip
import json
import re
import struct

import pytest
import sgfmill.sgf

import envs
import gibbszero as gz
from gibbszero.files import read_text
from gibbszero.records.game import Setup

pytestmark = pytest.mark.ci

RENJU = envs.Renju(7)


@pytest.fixture
def read(tmp_path):
    def games(data, name="game", env=None):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return gz.read_records(tmp_path / name, env)

    return games


def names(records):
    return [" ".join(record.move_names()) for record in records]


@pytest.mark.parametrize(
    ("root", "komi"),
    [
        ("KM[375]RU[Chinese]AP[GNU Go:3.8]AP[foxwq]", 7.5),
        ("KM[650]RU[Japanese]AP[foxwq]", 6.5),
        ("KM[750]RU[Chinese]AP[foxwq]", 7.5),
        ("KM[50]RU[Japanese]AP[GNU Go:3.8]AP[FoxWQ]", 0.5),
        ("KM[-375]RU[Chinese]AP[foxwq]", -7.5),
        ("KM[6.5]AP[foxwq]", 6.5),
        ("KM[375]AP[Sabaki]", 7.5),
        ("KM[3.75]RU[Chinese]", 7.5),
        ("KM[50]RU[Chinese]", 50),
        (";KM[5,5]", 5.5),
    ],
)
def test_komi_is_in_points(root, komi):
    assert gz.parse_record(f"(;SZ[3]{root})").env.komi == komi


@pytest.mark.parametrize("komi", [3.75, 375])
def test_our_own_komi_is_taken_at_its_word(komi, tmp_path):
    gz.write_record(gz.GameRecord(envs.Go(3, komi)), tmp_path / "game.sgf")
    assert gz.read_record(tmp_path / "game.sgf").env.komi == komi


@pytest.mark.parametrize(
    ("declared", "saved", "name"),
    [
        ("CA[Shift_JIS]", "shift_jis", "十能"),  # Its last byte is a backslash.
        ("CA[SJIS]", "cp932", "髙ゾ"),  # Microsoft's extension, and a last byte that is `]`.
        ("CA[Windows-31J]", "cp932", "十能"),
        ("CA[x-sjis]", "shift_jis", "十能"),
        ("CA[GB_2312-80]", "gb2312", "黑方"),
        ("ca[ big5 ]", "big5", "許功"),
        ("CA[GB2312]", "gb2312", "谢"),  # These bytes are valid UTF-8 too.
        ("CA[gb2312]", "gbk", "朴廷桓乗"),
        ("CA[EUC-KR]", "euc_kr", "이창호"),
        ("CA[ISO-2022-JP]", "iso2022_jp", "本因坊"),
        ("CA[windows-1251]", "cp1251", "Илья"),
        ("", "latin-1", "Zoë"),
        ("", "utf-8", "Zoë 十能"),
        ("CA[UTF-8]", "latin-1", "Zoë"),
        ("CA[ISO-8859-1]", "utf-8", "Zoë"),
        ("CA[Shift_JIS]", "utf-8", "本因坊"),
        ("CA[windows-1251]", "utf-8-sig", "Илья"),
        ("CA[UTF-8]", "utf-16", "本因坊"),
        ("CA[UTF-16]", "utf-8", "Zoë"),
        ("CA[hex]", "utf-8", "Zoë"),
        ("CA[unheard-of]", "latin-1", "Zoë"),
    ],
)
def test_text_is_read_by_its_charset(declared, saved, name, read):
    (record,) = read(f"(;PB[{name}]{declared}KM[2]SZ[3];B[bb]C[{name}];W[aa])".encode(saved))
    assert (record.black, record.env.komi, record.move_names()) == (name, 2, ["B2", "A3"])


@pytest.mark.parametrize(("declared", "saved"), [("", "shift_jis"), ("CA[GBK]", "utf-8")])
def test_a_wrong_charset_is_refused_where_it_would_hide_a_move(declared, saved, read):
    with pytest.raises(gz.UsageError, match="CA is missing or wrong"):
        read(f"(;{declared}SZ[3];B[bb]C[能];W[aa])".encode(saved))
    assert names(read("(;SZ[3];B[bb]C[[能\\];W[cc\\]];W[aa])")) == ["B2 A3"]


@pytest.mark.parametrize("text", ["Zoë];B[aa", "能;W[cc", "能]CA[big5", "x\\](;GM[11]b[a1]"])
def test_a_users_text_stays_text(text, tmp_path):
    record = gz.GameRecord(envs.Go(3), (4,), text, text, "", text)
    gz.write_record(record, tmp_path / "game.sgf")
    assert gz.read_record(tmp_path / "game.sgf") == record
    assert gz.parse_record((tmp_path / "game.sgf").read_text("utf-8")) == record
    theirs = sgfmill.sgf.Sgf_game.from_bytes((tmp_path / "game.sgf").read_bytes())
    assert theirs.get_player_name("b") == text and len(theirs.get_main_sequence()) == 2


@pytest.mark.parametrize("around", ["<html><pre>{}</pre></html>", "Event 3, as promised:\n{}\nAnn"])
def test_sgf_is_found_inside_other_text(around, read):
    assert names(read(around.format("(;SZ[3];B[bb])"))) == ["B2"]


def test_any_other_file_is_unicode_unless_a_fallback_is_given(tmp_path, caplog):
    (file := tmp_path / "text").write_bytes("碁\r\n".encode("euc_jp"))
    assert read_text(file, fallback="euc_jp") == "碁\n"
    with pytest.raises(gz.UsageError, match="not UTF-8"):
        read_text(file)
    for text, saved in [("碁", "utf-8"), ("\ufeff碁", "utf-16-be"), ("", "utf-8"), ("", "utf-8-sig")]:
        file.write_bytes(text.encode(saved))
        assert read_text(file, 9, "latin-1") == read_text(file) == text.lstrip("\ufeff")
    assert not caplog.records


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        ("0", "freestyle"),
        ("1", "standard"),
        ("4", "renju"),
        ("", "renju"),
        ("Soosyrv-8", "renju"),
        ("Free-style Gomoku", "freestyle"),
        ("Standard Gomoku", "standard"),
    ],
)
def test_gomokus_rule(given, rule):
    assert gz.parse_record(f"(;GM[4]SZ[7]RU[{given}])").env == envs.Renju(7, rule)


def test_the_last_point_of_a_board_of_twenty_is_no_pass(tmp_path):
    record = gz.parse_record("(;GM[4]SZ[20]RU[0];B[tt];W[ta])")
    assert record.move_names() == ["t1", "t20"]
    assert record == gz.parse_record("Piskvorky 20x20, 11:11, 0\n20,20,5\n20,1,5\n")


@pytest.mark.parametrize(
    ("nodes", "black", "white", "to_play", "moves"),
    [
        ("HA[2]AB[ce][ec]", "C3 E5", "", 1, ""),
        ("HA[2]AB[ce][ec]PL[B]", "C3 E5", "", 0, ""),
        ("HA[2];AB[ce];AB[ec]W[dd]", "C3 E5", "", 1, "D4"),
        ("HA[2]", "C3 E5", "", 1, ""),
        ("HA[3];W[dd]", "C5 E5 C3", "", 1, "D4"),
        ("HA[3];B[aa];B[bb];B[gg];W[dd]", "A7 B6 G1", "", 1, "D4"),
        ("HA[2];B[aa];B[bb]", "A7 B6", "", 1, ""),
        ("HA[2];B[aa];W[];B[bb];W[dd]", "", "", 0, "A7 pass B6 D4"),
        ("HA[1];B[aa]", "", "", 0, "A7"),
        ("AB[aa][bb];AE[aa]AW[bb];AB[ab:aa]", "A7 A6", "B6", 0, ""),
        ("AW[aa];AE[aa];AB[aa]PL[W]", "A7", "", 1, ""),
    ],
)
def test_starting_stones_in_each_spelling(nodes, black, white, to_play, moves):
    record = gz.parse_record(f"(;SZ[7]{nodes})")
    stones = (tuple(sorted(map(record.env.parse_move, side.split()))) for side in (black, white))
    assert (record.setup or Setup((), (), 0), names([record])) == (Setup(*stones, to_play), [moves])


@pytest.mark.parametrize(
    ("program", "rest", "moves"),
    [
        ("HexGui:0.9.GIT", "", "b1"),
        ("HexGui:0.9.0", ";W[a1]", "b1 a1"),
        ("HexGui:0.9.0", ";B[a1]", "b1 swap a1"),
        ("HexGui:0.10.GIT", "", "b1 swap"),
    ],
)
def test_an_old_hexgui_swap_leaves_the_stone(program, rest, moves):
    assert names([gz.parse_record(f"(;AP[{program}]GM[11]SZ[3];B[b1];W[swap-pieces]{rest})")]) == [moves]


def test_two_moves_in_a_node_keep_their_order(read):
    assert names(read("(;SZ[3];W[aa]B[bb])(;SZ[3];B[aa];W[bb]B[cc])(;SZ[3];B[aa]B[aa])")) == [
        "A3 B2",
        "A3 B2 C1",
        "A3",
    ]


def test_sgf_may_lack_a_trees_first_semicolon(read):
    games = read("(SZ[3]PB[(B[x\\]];B[aa](W[bb])(W[cc]))\n(sz[3];b[cc])")
    assert names(games) == ["A3 B2", "C1"] and games[0].black == "(B[x]"


@pytest.mark.parametrize(
    ("text", "games"),
    [
        ("f5d6c3\nf5f6\n\nc4e3\n", ["f5 d6 c3", "f5 f6", "c4 e3"]),
        ("f5 d6 c3\nf5 f6 e6", ["f5 d6 c3", "f5 f6 e6"]),
        ("1. f5d6\n2. f5f6", ["f5 d6", "f5 f6"]),
        ("d4c3\nd4e5", ["d4 c3", "d4 e5"]),
        ("1. d4 c3\n2. e5\n1. a1 b2", ["d4 c3 e5", "a1 b2"]),
        ("1. d4\n1... c3\n2. e5 2...a1", ["d4 c3 e5 a1"]),
        ("# black: A\nd4 c3\n# result: 0\n# black: B\na1 b2", ["d4 c3", "a1 b2"]),
        ("# game: hex:size=3\na1\n# game: go:size=3\nb2", ["a1", "B2"]),
        ("f5d6c3\nd3c4f4", ["f5 d6 c3 d3 c4 f4"]),
        ("d4 c3\n\ne5 a1\n# result: 0", ["d4 c3 e5 a1"]),
        ("1. d4 c3 2. e5 a1\n3. a2 a3 4. g7", ["d4 c3 e5 a1 a2 a3 g7"]),
        ("# game: renju:size=7\nd4 c3 e5\n# comment: sharp\na1 a2 a3", ["d4 c3 e5 a1 a2 a3"]),
    ],
)
def test_a_list_may_hold_several_games(text, games, read):
    assert names(read(text, env=None if "f5" in text else RENJU)) == games


@pytest.mark.parametrize("moves", ["4 4 5 3.", "4453.", "1. 4 4 2. 5 3. # and so on", "4 4 3. 5", "4. 4. 3"])
def test_a_full_stop_does_not_hide_a_last_move_that_is_a_number(moves, read):
    assert names(read("# game: connect4\n1. 4 4 2.\n5 2... 3")) == ["4 4 5 3"]
    with pytest.raises(gz.UsageError, match="might be a move or a move's number"):
        read(f"# game: connect4\n{moves}")


def test_a_games_headers_stay_with_it(read):
    games = read("# game: hex:size=3\n# black: A\na1\n# result: W+R\n# black: B\nb2\n")
    assert [(game.env, game.black, game.result) for game in games] == [
        (envs.Hex(3), "A", "W+R"),
        (envs.Hex(3), "B", ""),
    ]


def test_a_rows_options_count_in_any_letter_case():
    assert gz.parse_record('{"Moves": "d4", "SIZE": 7}').env == RENJU
    assert gz.parse_record('{"game": "hex", "moves": "a1", "size": 3}').env == envs.Hex(3)


PGN = """[Event "Spring (; open)"]
[Black "Ann \\"A\\" Lee"]
[White "Bo"]
[Result "20-44"]

1. E6 {the usual
start} F4!? (1... D6 2. C5) 2.E3 $1 ; 3. A1
2... F6 20-44

[Black "Bo"]
1. d3 c3 2. b3 b2 3. f5 a3 4. a1 c1 5. -- e3 *
"""
PASSING = "d3 c3 b3 b2 f5 a3 a1 c1 pass e3"


@pytest.mark.parametrize("saved", [PGN, "\ufeff" + PGN.replace("\n", "\r\n\r\n"), PGN.replace("-- ", "")])
def test_othello_pgn(saved, read):
    first, second = games = read(saved, env=RENJU)
    assert names(games) == ["e6 f4 e3 f6", PASSING] and first.env == envs.Othello()
    assert (first.black, first.white, first.result) == ('Ann "A" Lee', "Bo", "W+24")
    assert (second.black, second.white, second.result) == ("Bo", "", "")


def test_a_pgn_tag_may_hold_quotes_that_are_not_escaped(read):
    (game,) = read('[Event "The "big" one"] [Black "Ann "A""]\n1. f5 d6')
    assert (game.comment, game.black, game.move_names()) == ('The "big" one', 'Ann "A"', ["f5", "d6"])


def test_piskvork(read):
    text = "Piskvorky 7x7, 11:11, {}\r\n1,2,0\r\n7,3,1500\r\nONE.zip\r\nTWO.zip\r\n-1\r\n"
    plain, league = read(text.format(0) + text.format(1) + "2,Standard2\r\n")
    assert (plain.env.rule, plain.move_names(), plain.black) == ("freestyle", ["a6", "g5"], "ONE.zip")
    assert (league.env.rule, league.moves, league.black) == ("standard", plain.moves, "TWO.zip")
    assert gz.parse_record(text.format(0), "renju").env == RENJU


@pytest.mark.parametrize(
    "text", ["f5d6c3\r\n", '[Black "A"]\r\n1. f5 d6 2. c3 *\r\n', '{"moves": "f5 d6 c3"}\r\n']
)
def test_files_joined_on_windows_read_as_their_games(text, read):
    assert names(read(2 * text.encode("utf-8-sig") + b"\x1a")) == ["f5 d6 c3"] * 2


def from_little_golem(rest):
    return f"(;FF[4]SZ[3]SO[https://www.littlegolem.net]{rest})"


@pytest.mark.parametrize(
    ("rest", "env", "moves", "to_play"),
    [
        ("EV[go9.mc.4]KM[0.5]HA[2]AB[aa]AB[cc];W[bb];B[ab]", envs.Go(3, 0.5), "B2 A2", 1),
        ("EV[null]KM[0.5]HA[2]AB[aa]AB[cc];W[bb]", envs.Go(3, 0.5), "B2", 0),
        ("EV[go19.ch.2.1]", envs.Go(3, 0), "", 0),
        ("EV[hex.ch.2.1]", envs.Hex(3), "", 0),
        ("EV[null]", envs.Hex(3), "", 0),
        ("EV[hex.ch.2.1];W[ab]", envs.Hex(3), "a2", 1),
    ],
)
def test_little_golem_names_its_game_in_the_event(rest, env, moves, to_play):
    record = gz.parse_record(from_little_golem(rest))
    assert (record.env, names([record]), env.current_player(record.states()[-1])) == (env, [moves], to_play)


def test_little_golems_other_games_are_not_taken_for_ours():
    with pytest.raises(gz.UsageError, match="it is a game of havannah"):
        gz.parse_record(from_little_golem("EV[havannah.ch.3];W[A1];B[B2]"))


def wthor(body=b"", games=0, names=0, size=8):
    return bytes([20, 24, 3, 9]) + struct.pack("<IHH", games, names, 2023) + bytes([size, 0, 22, 0]) + body


def wthor_game(black, white, discs, moves):
    return bytes([1, 0, black, 0, white, 0, discs, 32, *moves]).ljust(68, b"\0")


def test_wthor(read, tmp_path):
    data = wthor(
        wthor_game(1, 0, 40, [56, 64, 33]) + wthor_game(0, 7, 32, [34, 33, 32, 22, 56, 31, 11, 13, 35]), 2
    )
    assert names(read(data)) == ["f5 d6 c3", PASSING]
    (tmp_path / "WTHOR.JOU").write_bytes(wthor(b"Bo".ljust(20, b"\0") + b"Zo\xeb\0x".ljust(20), names=2))
    (tmp_path / "wthor.trn").write_bytes(wthor(bytes(26) + b"Open".ljust(26, b"\0"), names=2))
    assert [(game.black, game.white, game.result, game.comment) for game in read(data, "a.wtb")] == [
        ("Zoë", "Bo", "B+16", "Open 2023"),
        ("Bo", "", "0", "Open 2023"),
    ]


def test_the_host_does_nothing_to_a_position_for_each_game_of_an_archive(read, monkeypatch):
    game, calls = wthor_game(0, 0, 32, [34, 33, 32, 22, 56, 31, 11, 13, 35]), []
    texts = wthor(50 * game, 50), 50 * "(;GM[2];B[f5];W[d6])", 50 * "1. f5 d6\n"
    for text in texts:
        read(text)
    for name in ("init", "play", "stones", "current_player", "legal_action_mask", "is_terminal"):
        monkeypatch.setattr(envs.Othello, name, lambda *_, name=name, **__: calls.append(name))
    assert [len(read(text)) for text in texts] == [50] * 3 and not calls


def test_go_that_went_on_after_two_passes_is_read():
    record = gz.parse_record("(;SZ[3];B[bb];W[];B[];W[];B[aa];W[];B[];W[cc];B[];W[];B[])")
    assert names([record]) == ["B2 pass A3 C1 pass pass"]
    with pytest.raises(gz.UsageError, match="move 4, B2, is illegal: the point is occupied"):
        gz.parse_record("(;SZ[3];B[bb];W[];B[];W[bb])")


@pytest.mark.slow
def test_tournament_games_in_wthor_end_with_their_recorded_scores(outside_data, read):
    rows = list(map(json.loads, (outside_data / "othello/games.jsonl").read_text().splitlines()))
    squares = [re.findall(r"\b([a-h])(\d)", row["moves"]) for row in rows]
    moves = [[10 * int(digit) + ord(letter) - 96 for letter, digit in game] for game in squares]
    games = read(wthor(b"".join(wthor_game(0, 0, 0, game) for game in moves), len(rows)))
    assert [game.env.score(game.states()[-1])[0] for game in games] == [
        row["recorded_black"] - row["recorded_white"] for row in rows
    ]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a", "(;GM[4]SZ[7]RU[8])", "its rule, '8', is not"),
        ("a", "(;GM[4]SZ[7]RU[Caro])", "its rule, 'Caro', is not"),
        ("a", "(;SZ[7]HA[5];W[aa])", "HA[5] has no usual points"),
        ("a", "(;SZ[7]HA[2];B[aa];B[aa])", "on different points"),
        ("a", "(;SZ[7]HA[2];B[aa];B[bb];B[cc];B[dd])", "it is White's turn"),
        ("a", "(;SZ[3];B[aa]);W[bb])", "outside any game"),
        ("a", "(;SZ[3];B[aa]W[bb]B[cc])", "B[aa] and B[cc] share a node"),
        ("a", "(;SZ[3];B[aa];W[bb][cc])", "W[bb] and W[cc] share a node"),
        ("a", "d4c3e5\na1b2g7", "one game or a game each"),
        ("a", "d4 c3 e5\na1 b2 g7", "one game or a game each"),
        ("a", "d4 c3 e5\na1 c3 g7", "move 5, c3, is illegal"),
        ("a", '[White "A"]\n1. e4 e5 2. Nf3', "not for chess"),
        ("a", '[FEN "8/8"]\n1. f5', "starts from a position"),
        ("a", '[Black "A"]\n1. f5 (d6', "brackets do not match"),
        ("a", "Piskvorky 7x9, 0:0, 0\n1,1,0", "not square"),
        ("a", "Piskvorky 7x7, 0:0, 0\n8,1,0", "move 1: 8,1 is off the board"),
        ("a", "Piskvorky 7x7, 0:0, 0\n1,1,0\nx\n2,2,0", "move 2: expected x,y"),
        ("a", "Piskvorky 7x7, 0:0, 0\n1,1,0\n-1\n1,Caro", "its rule, 'Caro'"),
        ("a", wthor(bytes(67), 1), "damaged WTHOR"),
        ("a", wthor(wthor_game(0, 0, 0, [56, 0, 64]), 1), "move 2: '0' is not a move"),
        ("a", wthor(bytes(104), 1, size=10), "10x10"),
        ("a", wthor(bytes(20), names=1), "list of players"),
        ("a", "\\HS\n\\[GAMEBLACKNAME=A\\]\n\\HE\n", "GIB"),
        ("a", "Game\n19\nA\nB\nsite\n0\n0\n6\n20200101\n5\nwin\n1\nPMABBQEEQ\n", "NGF"),
        ("a", "[Header]\nLang=JP\n", "UGF"),
        ("a", "(;GM[Othello]PC[x]TY[8]B[f5];)", "GGF"),
        ("a", "-" * 27 + "OX------XO" + "-" * 27 + " X;", "OBF"),
        ("a", b"\xffRenLib\xff\x03\x04", "RenLib"),
        ("a", '<?xml version="1.0"?>\n<database>', "RIF"),
        ("a.POS", b"\x02\x70\x71", "POS"),
        ("a", "boardsize 9\nclear_board\n", "GTP"),
        ("a", gzip.compress(b"(;SZ[3])", mtime=0), "gzip"),
        ("a", "Dear Ann,\nhere is the game", "it starts with 'dear', so it is not SGF"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(name, data, cause, read):
    with pytest.raises(gz.UsageError, match=re.escape(cause)):
        read(data, name, RENJU)


@pytest.mark.parametrize("name", ["a.pgn", "a.wtb", "a.psq", "a.pos"])
def test_content_counts_before_the_suffix(name, read):
    assert names(read("f5d6", name)) == ["f5 d6"]
