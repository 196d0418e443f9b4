"""The charset that a record declares, in SGF's `CA`."""

import codecs
import re

_DECLARED = re.compile(rb"[(;\]]\s*CA\s*\[\s*([\w.:-]{1,40})\s*\]", re.IGNORECASE)
_DEFAULT = "iso8859-1"  # SGF's, so to declare it is to declare nothing.
_ON_WINDOWS = {"gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "cp950"}


def charsets_of(data: bytes) -> list[str]:
    """What `decode` is given. Windows programs write a wider set under the standard's name."""
    name = _declared(data)
    return ["utf-8", name] if name == _DEFAULT else [name, "utf-8", _ON_WINDOWS.get(name, name), _DEFAULT]


def _declared(data: bytes) -> str:
    """`CA` was found as ASCII, so it counts only if its charset writes SGF's own marks as ASCII does."""
    found = _DECLARED.search(data)
    try:
        name = codecs.lookup(found[1].decode()).name if found else _DEFAULT
        return name if "(;\\])".encode(name) == b"(;\\])" else _DEFAULT
    except (LookupError, UnicodeError):
        return _DEFAULT
