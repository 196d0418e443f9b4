"""A record's text, by the charset that it declares in SGF's `CA`."""

import codecs
import re

from envs import GameError
from gibbszero.decoding import decode

_DECLARED = re.compile(rb"[(;\]]\s*CA\s*\[\s*([\w.:-]{1,40})\s*\]", re.IGNORECASE)
_DEFAULT = "iso8859-1"  # SGF's, so to declare it is to declare nothing.
_UNKNOWN_TO_PYTHON = {"windows-31j": "cp932", "x-sjis": "shift_jis", "gb_2312-80": "gb2312", "x-gbk": "gbk"}
_ON_WINDOWS = {"gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "cp950"}
# A value that has lost its `]` to a double-byte character, and so ends with the next property or move.
_RUNS_ON = re.compile(r"[^\x00-\x7f](?:\\\][\s;()]*+[A-Z]{1,2}|[\s()]*+;[BW])\[[^\\\]\[]*+\]")


def text_of(data: bytes) -> str:
    """Refuses a charset that hides moves. In Unicode none does, so there a comment may say anything."""
    text, charset = decode(data, _charsets(data))
    if not charset.startswith("utf") and (found := _RUNS_ON.search(text)):
        raise GameError(
            f"a name or comment runs on into {found[0][1:40]!r}, so CA is missing or wrong: "
            "give the file's charset, such as CA[Shift_JIS], CA[GBK] or CA[UTF-8]"
        )
    return text


def _charsets(data: bytes) -> list[str]:
    """Windows programs write a wider set under the standard's name."""
    name = _declared(data)
    return ["utf-8", name] if name == _DEFAULT else [name, "utf-8", _ON_WINDOWS.get(name, name), _DEFAULT]


def _declared(data: bytes) -> str:
    """`CA` was found as ASCII, so it counts only if its charset writes SGF's own marks as ASCII does."""
    found = _DECLARED.search(data)
    label = found[1].decode().lower() if found else _DEFAULT
    try:
        name = codecs.lookup(_UNKNOWN_TO_PYTHON.get(label, label)).name
        return name if "(;\\])".encode(name) == b"(;\\])" else _DEFAULT
    except (LookupError, UnicodeError):
        return _DEFAULT
