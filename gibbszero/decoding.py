"""A file's bytes, and bytes as text."""

import codecs
import os
from collections.abc import Sequence
from pathlib import Path

from gibbszero.errors import UsageError

_NONE_FITS = "csisolatin1"  # It takes any bytes, so the library stops here and never guesses.
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # It would log these as damaged.


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit or len(data := file.read(limit + 1)) > limit:
                raise UsageError(f"{path} is too large: the limit is {limit >> 20} MiB")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    return data


def decode(data: bytes, charsets: Sequence[str]) -> tuple[str, str]:
    """The text and its charset: the byte order mark's, or the first of these that fits, or a UnicodeError."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and `--help` reads no file.

    if data in _EMPTY:
        return "", "utf-8"
    found = UnicodeDammit(data, user_encodings=[*charsets, _NONE_FITS])
    if found.original_encoding == _NONE_FITS:
        raise UnicodeError(f"it is not {' or '.join(charsets)}")
    return plain_line_ends(found.unicode_markup or ""), found.original_encoding or ""


def plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
