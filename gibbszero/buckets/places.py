"""A bucket's URL, the folder that holds its local copy, and the client that reaches it."""

import contextlib
import datetime
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gibbszero.errors import UsageError
from gibbszero.files import as_path, users_folder

MANIFEST = "sweep.json"
SWEEP_LOCK, WRITING_LOCK = ".sweep.lock", ".lock.writing"
"""Held while a sweep runs in a folder, and while a run trains in a copy."""
_URL = re.compile(r"(gs|s3):/+(.*)", re.IGNORECASE | re.DOTALL)  # A Path keeps only one of the two slashes.
_RETRIES = {"max_retries": 6, "retry_timeout": datetime.timedelta(seconds=10)}
_TIMEOUTS = {"timeout": "24h", "read_timeout": "120s"}
"""A large checkpoint may take any time to arrive, as long as it keeps arriving.

As `client_options`, these would replace all that the environment sets, such as a proxy.
"""
_ADVICE = {
    "redirect without LOCATION": "the bucket is in another region: set AWS_REGION to that one",
    "ExpiredToken": "the credentials have expired: renew them, and run the same command",
}
_REFUSAL = re.compile(r"status code: 4(?!08|29)\d\d")


def is_url(name: str | os.PathLike[str]) -> bool:
    return bool(_URL.match(os.fspath(name)))


def local(name: str | os.PathLike[str]) -> Path:
    """The folder that stands for a URL here. A local path stays as it is."""
    if not (url := _URL.match(os.fspath(name))):
        return as_path(name)
    parts = [part for part in url[2].split("/") if part]
    if len(parts) < 2 or {".", ".."} & set(parts) or not url[2].isprintable():
        raise UsageError(
            f"{os.fspath(name)[:200]!r} must name a folder in a bucket, as gs://bucket/runs/a does"
        )
    return _copies().joinpath(url[1].lower(), *parts)


def url_of(path: Path) -> str | None:
    """The inverse. None for a folder that is no bucket's copy."""
    if not path.absolute().is_relative_to(_copies()):
        return None
    scheme, *parts = path.absolute().relative_to(_copies()).parts or ("",)
    return f"{scheme}://{'/'.join(parts)}" if len(parts) > 1 else None


def named(path: Path) -> str:
    """What a user, or another machine, calls this folder."""
    return url_of(path) or str(path)


def store_of(path: Path) -> Any:
    """An obstore client for a copy's folder in its bucket. Credentials come from the environment."""
    try:
        from obstore.store import from_url
    except ImportError:
        raise UsageError("a bucket needs obstore: pip install '.[buckets]' in the checkout") from None
    scheme, _, rest = named(path).partition("://")
    bucket, _, prefix = rest.partition("/")
    with reaching(path):
        whole: Any = from_url(f"{scheme}://{bucket}")
        return type(whole)(bucket, prefix=prefix, retry_config=_RETRIES, config=_TIMEOUTS)


@contextlib.contextmanager
def reaching(path: Path) -> Iterator[None]:
    """Turns the client's failure into one line."""
    from obstore.exceptions import BaseError

    try:
        yield
    except BaseError as error:
        raise UsageError(f"cannot reach {named(path)}: {cause_of(error)}") from None


def cause_of(error: Exception) -> str:
    for sign, advice in _ADVICE.items():
        if sign in str(error):
            return advice
    return " ".join(str(error).partition("Debug source")[0].split())[:400]


def may_pass(error: Exception) -> bool:
    """Whether it is an outage or a limit on the rate, and not a refusal that the store would repeat."""
    from obstore.exceptions import GenericError

    text = str(error)
    is_refusal = _REFUSAL.search(text) and "RequestTimeout" not in text  # S3 gives that the status 400.
    return isinstance(error, GenericError) and not is_refusal and not any(sign in text for sign in _ADVICE)


def _copies() -> Path:
    return users_folder().absolute() / "buckets"
