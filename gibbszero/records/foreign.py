"""Formats that are not read, so that a refusal can name them."""

import re
from pathlib import PurePath
from typing import NamedTuple


class _Format(NamedTuple):
    """`start` is a pattern for the file's first bytes, as Latin-1, or for the start of its text."""

    name: str
    start: str = ""
    suffixes: str = ""
    advice: str = "save it as SGF or as a list of moves"


_SGF = re.compile(r"\(;\s*(?:(?:GM|FF|SZ)\[[0-9]|(?:CA|AP)\[)")
_UNPACK, _THE_RECORD = "unpack it first", "give the game's record"
_FORMATS = (
    _Format("Tygem's GIB", r"\\HS\s", ".gib"),
    _Format("WBaduk's NGF", r"(?:.*\n){5,30}PM[A-Z]{2}[BW][A-Z]{4}\s", ".ngf"),
    _Format("PandaNet's UGF", r"\[Header\]", ".ugf .ugi"),
    _Format("the Ishi format", r"(?:EVENT|BOARDSIZE +\d+\s+(?:KOMI +\S+\s+)?[BW] +1) ", ".go .prb"),
    _Format("the Generic Game Format (GGF)", r"(?:\d+\s+)?\(;\s*GM\[(?:Othello|Reversi)\]", ".ggf"),
    _Format("a list of Othello positions (OBF)", r"[-XO*.]{64}\s+[XO*]", ".obf"),
    _Format("WZebra's format", "", ".wzg"),
    _Format("a RenLib library", "\xffRenLib", ".lib"),
    _Format("RenjuNet's RIF database", r"(?:<[?!][^>]*>\s*)*<database\b", ".rif"),
    _Format("a Renju position (POS)", "", ".pos"),
    _Format("a RenjuBase database (BDT)", "", ".bdt"),
    _Format("Gomotur's REC", "", ".rec"),
    _Format("Yixin's format", "", ".sav"),
    _Format("a link to a Trmph or HexWorld board", r"(?:https?://)?(?:www\.)?(?:trmph\.com|hexworld\.org)/"),
    _Format(
        "a script of GTP commands",
        r"(?:\d+ +)?(?:boardsize|clear_board|protocol_version|play +(?:b|w|black|white))\s",
        ".gtp",
        "send it to `gibbszero engine`",
    ),
    _Format("a web page (HTML)", r"<(?:!doctype html|html)\b", advice=_THE_RECORD),
    _Format("XML", r"<\?xml\b", ".xml"),
    _Format("a ZIP archive", "PK\x03\x04", advice=_UNPACK),
    _Format("a gzip archive", "\x1f\x8b", advice=_UNPACK),
    _Format("a bzip2 archive", r"BZh\d1AY", advice=_UNPACK),
    _Format("an xz archive", "\xfd7zXZ", advice=_UNPACK),
    _Format("a 7z archive", "7z\xbc\xaf", advice=_UNPACK),
    _Format("a RAR archive", "Rar!\x1a", advice=_UNPACK),
    _Format("a PDF document", "%PDF-", advice=_THE_RECORD),
    _Format("a PNG or JPEG picture", "\x89PNG|\xff\xd8\xff", advice=_THE_RECORD),
)


def by_content(text: str) -> str | None:
    """Why a text is refused, if it starts as another format does and has no SGF inside, as a web page may."""
    head = "" if _SGF.search(text) else text[:4096].lstrip(" \t\r\n")
    return _refusal([kind for kind in _FORMATS if kind.start and re.match(kind.start, head, re.IGNORECASE)])


def by_suffix(name: str) -> str | None:
    """Likewise for a file's name, which counts only once its content has made no sense."""
    return _refusal([kind for kind in _FORMATS if PurePath(name).suffix.lower() in kind.suffixes.split()])


def _refusal(kinds: list[_Format]) -> str | None:
    return f"it is {kinds[0].name}, which GibbsZero does not read: {kinds[0].advice}" if kinds else None
