"""Several hosts, with JAX's side mocked: nothing here listens, connects or looks a name up."""

import io
import os
import socket
import time
import urllib.error
import urllib.request

import jax
import pytest

import gibbszero as gz
from gibbszero.hardware import compiling, hosts

EIGHT = "0,1,2,3,4,5,6,7"
SLURM = {
    "SLURM_JOB_ID": "4099",
    "SLURM_STEP_NODELIST": "node[07-08],other",
    "SLURM_NTASKS": "2",
    "SLURM_PROCID": "0",
    "SLURM_LOCALID": "0",
    "SLURM_STEP_NUM_NODES": "2",
    "CUDA_VISIBLE_DEVICES": EIGHT,
}
OPEN_MPI = {
    "OMPI_COMM_WORLD_SIZE": "4",
    "OMPI_COMM_WORLD_RANK": "3",
    "OMPI_COMM_WORLD_LOCAL_SIZE": "2",
    "OMPI_COMM_WORLD_LOCAL_RANK": "1",
    "OMPI_MCA_orte_hnp_uri": "8192.0;tcp://192.0.2.1,192.0.2.9:34911",
}
POD = {"TPU_LIBRARY_PATH": "libtpu.so"}
KUBERNETES = POD | {"TPU_SKIP_MDS_QUERY": "true", "TPU_WORKER_HOSTNAMES": "job-0.pod,job-1.pod"}
ATTRIBUTES = "/computeMetadata/v1/instance/attributes/"
WORKERS = {"worker-network-endpoints": "w-0:17:192.0.2.4,w-1:18:192.0.2.3"}


@pytest.fixture
def joined(monkeypatch):
    """What `--coordinator auto` gives JAX under these variables, where each name has this address."""
    for name in list(os.environ):
        if name.startswith(
            ("SLURM_", "OMPI_", "JAX_COORDINATOR", "JAX_LOCAL", "CUDA_VISIBLE", "TPU_", "MEGA")
        ):
            monkeypatch.delenv(name)

    def join(variables, address="192.0.2.1", metadata=None):
        def answer(opener, request, timeout):
            assert metadata is not None and request.get_header("Metadata-flavor") == "Google"
            if (name := request.selector.removeprefix(ATTRIBUTES)) not in metadata:
                raise urllib.error.HTTPError(request.full_url, metadata.get("status", 404), "", {}, None)
            return io.BytesIO(metadata[name].encode())

        given = {}
        monkeypatch.setattr(urllib.request.OpenerDirector, "open", answer)
        monkeypatch.setattr(jax.distributed, "initialize", lambda **options: given.update(options))
        monkeypatch.setattr(socket, "gethostbyname", address if callable(address) else lambda host: address)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        hosts.join("auto", None, None)
        return given

    return join


@pytest.mark.parametrize(
    ("changes", "cards"),
    [
        ({}, []),
        ({"SLURM_NTASKS": "16", "SLURM_LOCALID": "5"}, [5]),
        ({"SLURM_NTASKS": "4", "SLURM_LOCALID": "1"}, [4, 5, 6, 7]),
        ({"SLURM_STEP_TASKS_PER_NODE": "1(x2),4", "SLURM_NODEID": "2", "SLURM_LOCALID": "3"}, [6, 7]),
        ({"SLURM_NTASKS": "16", "SLURM_LOCALID": "5", "CUDA_VISIBLE_DEVICES": "0"}, []),
        ({"SLURM_NTASKS": "4", "SLURM_GPUS_PER_TASK": "h100:4", "CUDA_VISIBLE_DEVICES": "4,5,6,7"}, []),
        ({"JAX_LOCAL_DEVICE_IDS": "3"}, None),
        (OPEN_MPI, [4, 5, 6, 7]),
    ],
)
def test_the_tasks_of_a_node_share_all_its_cards(joined, changes, cards):
    """To JAX, an empty list means all that are visible, and None its own variable."""
    given = joined(SLURM | changes)
    assert given.get("local_device_ids") == cards and given["cluster_detection_method"] == "deactivate"


@pytest.mark.parametrize(
    ("variables", "address", "processes", "process_id"),
    [
        (SLURM, "node07:61443", 2, 0),
        (SLURM | {"SLURM_STEP_NODELIST": "a,b[1-2]", "JAX_COORDINATOR_PORT": "7"}, "a:7", 2, 0),
        (SLURM | {"JAX_COORDINATOR_ADDRESS": "192.0.2.5:9"}, "192.0.2.5:9", 2, 0),
        (OPEN_MPI, "192.0.2.1:61442", 4, 3),
    ],
)
def test_process_0_listens_at_its_address_alone(joined, variables, address, processes, process_id):
    given = joined(variables)
    assert given["coordinator_address"] == given["coordinator_bind_address"] == address
    assert (given["num_processes"], given["process_id"]) == (processes, process_id)


@pytest.mark.parametrize(
    ("variables", "metadata", "address"),
    [
        (POD, WORKERS | {"tpu-env": "MEGASCALE_COORDINATOR_ADDRESS: ''\nZONE: 'a'\n"}, "192.0.2.4:8482"),
        (POD | {"JAX_COORDINATOR_PORT": "7"}, {"worker-network-endpoints": "w-0,w-1"}, "w-0:7"),
        (POD, WORKERS | {"tpu-env": "A: 'b'\nMEGASCALE_COORDINATOR_ADDRESS: 'other:80'\n"}, "other:8482"),
        (POD | {"JAX_COORDINATOR_ADDRESS": "192.0.2.5:9"}, None, "192.0.2.5:9"),
        (KUBERNETES, None, "job-0.pod:8482"),
        (KUBERNETES | {"TPU_PROCESS_ADDRESSES": "a.pod:8471,b.pod:8471"}, None, "a.pod:8482"),
        (KUBERNETES | {"MEGASCALE_COORDINATOR_ADDRESS": "slice-0.pod"}, None, "slice-0.pod:8482"),
    ],
)
def test_a_pods_first_host_listens_at_its_address_alone(joined, variables, metadata, address):
    """JAX still counts the processes. Without `metadata`, asking for it fails the test."""
    given = joined(variables, metadata=metadata)
    assert given["coordinator_address"] == given["coordinator_bind_address"] == address
    assert given["num_processes"] is None and "cluster_detection_method" not in given


def test_a_pod_waits_for_its_first_hosts_name(joined, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)

    def look_up(host):
        if len(pauses) < 2:
            raise socket.gaierror
        return "192.0.2.1"

    assert joined(KUBERNETES, look_up)["coordinator_bind_address"] == "job-0.pod:8482" and len(pauses) == 2


@pytest.mark.parametrize(
    ("variables", "metadata", "cause"),
    [
        (SLURM, None, "node07 is a loopback address here.*JAX_COORDINATOR_ADDRESS"),
        ({"TPU_SKIP_MDS_QUERY": "1"}, None, "no launcher or TPU pod.*JAX_COORDINATOR_ADDRESS"),
        (POD, {}, "no launcher or TPU pod"),
        (POD, {"status": 503}, "cannot ask the TPU pod"),
    ],
)
def test_auto_never_falls_back_to_every_interface(joined, variables, metadata, cause):
    with pytest.raises(gz.UsageError, match=cause):
        joined(variables, "127.0.1.1", metadata)


def test_a_users_own_choice_of_interface_stands(joined):
    given = joined(SLURM | {"JAX_COORDINATOR_BIND_ADDRESS": "192.0.2.1:7"}, "127.0.1.1")
    assert "coordinator_bind_address" not in given


def test_a_launchers_nonsense_is_refused(joined):
    with pytest.raises(gz.UsageError, match="launcher's variables"):
        joined(SLURM | {"SLURM_NTASKS": "many"})


@pytest.mark.parametrize(
    ("platform", "processes", "cached"),
    [("gpu", 2, False), ("cpu", 2, False), ("tpu", 2, True), ("gpu", 1, True)],
)
def test_no_process_loads_what_the_others_wait_for_it_to_compile(monkeypatch, platform, processes, cached):
    disabled = []
    monkeypatch.setattr(jax, "process_count", lambda: processes)
    monkeypatch.setattr(compiling, "disable", lambda: disabled.append(True))
    hosts.compile_alike(platform)
    assert cached != bool(disabled)


@pytest.mark.parametrize(
    ("cause", "lost"),
    [
        ("INTERNAL: NCCL operation ncclCommInitRank failed: Cuda failure 2 'out of memory'", False),
        ("INTERNAL: NCCL operation failed: remote process exited or there was a network error", True),
        ("UNKNOWN: Gloo all-reduce failed:\nConnection closed by peer", True),
    ],
)
def test_a_failed_collective_keeps_its_cause(monkeypatch, cause, lost):
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    with pytest.raises(gz.TrainingError) as caught, hosts.watching_peers():
        raise jax.errors.JaxRuntimeError(cause)
    assert cause.replace("\n", " ") in str(caught.value) and ("lost touch" in str(caught.value)) == lost
