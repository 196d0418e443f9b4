"""The first host of a Cloud TPU pod, by the name or address under which the other hosts know it.

Kubernetes lists the hosts in variables, and Compute Engine in the machine's metadata.
"""

import contextlib
import importlib.util
import re
import socket
import time
import urllib.error
import urllib.request
from collections.abc import Mapping

from gibbszero.errors import UsageError

_MULTISLICE = "MEGASCALE_COORDINATOR_ADDRESS"
_NAME_SECONDS = 300


def first_host(variables: Mapping[str, str]) -> str | None:
    """None anywhere else. The metadata is asked only where JAX itself would ask it."""
    if not (variables.get("TPU_LIBRARY_PATH") or importlib.util.find_spec("libtpu")):
        return None
    listed = (
        variables.get(_MULTISLICE)
        or _first_slice(variables)
        or variables.get("TPU_PROCESS_ADDRESSES")
        or variables.get("TPU_WORKER_HOSTNAMES")
    )
    if listed:  # Each is HOST or HOST:PORT.
        host = listed.split(",")[0].partition(":")[0].strip()
    else:  # Each is HOST or NAME:ID:ADDRESS.
        host = _metadata(variables, "worker-network-endpoints").split(",")[0].rpartition(":")[2].strip()
    return _once_known(host) if host else None


def _first_slice(variables: Mapping[str, str]) -> str | None:
    settings = _metadata(variables, "tpu-env")
    found = re.search(rf"^\s*{_MULTISLICE}\s*:[ \t']*([^\s']+)", settings, re.MULTILINE)
    return found[1] if found else None


def _metadata(variables: Mapping[str, str], attribute: str) -> str:
    if "TPU_SKIP_MDS_QUERY" in variables:  # JAX sets it on a machine without chips.
        return ""
    server = variables.get("GCE_METADATA_IP", "metadata.google.internal")
    request = urllib.request.Request(
        f"http://{server}/computeMetadata/v1/instance/attributes/{attribute}",
        headers={"Metadata-Flavor": "Google"},
    )
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            return answer.read().decode()
    except OSError as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 404:
            return ""
        raise UsageError(
            f"cannot ask the TPU pod for its hosts ({error}): give HOST:PORT, not auto"
        ) from None


def _once_known(host: str) -> str:
    """Kubernetes publishes a host's name only some time after starting it."""
    deadline = time.monotonic() + _NAME_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            socket.gethostbyname(host)
            return host
        time.sleep(5)
    raise UsageError(f"the TPU pod's first host, {host}, has no address after {_NAME_SECONDS} seconds")
