"""What Slurm's `srun`, Open MPI's `mpirun` and a TPU pod tell a process about its job.

JAX reads these too, but gives each process one GPU however many it could have, and does not say
where process 0 will be until that is listening on every interface.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gibbszero.errors import UsageError
from gibbszero.hardware import tpu_pods

_SLURM = ("SLURM_JOB_ID", "SLURM_STEP_NODELIST", "SLURM_NTASKS", "SLURM_PROCID", "SLURM_LOCALID")
_OPEN_MPI = tuple(f"OMPI_COMM_WORLD_{name}" for name in ("SIZE", "RANK", "LOCAL_SIZE", "LOCAL_RANK"))
_PORTS = 2**12
"""A job's number picks one of this many, the highest."""
_POD_PORT = 8482  # JAX's own choice.


class Task(NamedTuple):
    """None stands for what is not known. `cards` are among the visible GPUs, and empty for all of them."""

    coordinator: str | None = None
    processes: int | None = None
    process_id: int | None = None
    cards: list[int] | None = None
    one_host: bool = False


def this_task(variables: Mapping[str, str]) -> Task:
    """Open MPI comes first, since `mpirun` may itself have been started by Slurm."""
    try:
        if all(name in variables for name in _OPEN_MPI):
            return _open_mpi(variables)
        if all(name in variables for name in _SLURM):
            return _slurm(variables)
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise UsageError(
            f"cannot read the launcher's variables ({error}): give HOST:PORT, not auto"
        ) from None
    host = None if variables.get("JAX_COORDINATOR_ADDRESS") else tpu_pods.first_host(variables)
    return Task(host and f"{host}:{variables.get('JAX_COORDINATOR_PORT') or _POD_PORT}")


def _slurm(variables: Mapping[str, str]) -> Task:
    job, nodes, processes, process_id, local_id = (variables[name] for name in _SLURM)
    first = re.sub(r"\[(\d+)[^]]*\]", r"\1", nodes).partition(",")[0]  # Of such as node[07-09,12],other.
    tasks_by_node = [
        int(tasks)
        for tasks, times in re.findall(
            r"(\d+)(?:\(x(\d+)\))?", variables.get("SLURM_STEP_TASKS_PER_NODE", "")
        )
        for _ in range(int(times or 1))
    ]
    if tasks_by_node:
        neighbours = tasks_by_node[int(variables.get("SLURM_NODEID", 0))]
    else:
        node_count = variables.get("SLURM_STEP_NUM_NODES") or variables.get("SLURM_NNODES", "1")
        neighbours = -(-int(processes) // int(node_count))
    cards = _cards(variables, int(local_id), neighbours)
    address = _address(variables, first, int(job))
    return Task(address, int(processes), int(process_id), cards, neighbours == int(processes))


def _open_mpi(variables: Mapping[str, str]) -> Task:
    """From version 5 on, it does not give the address."""
    processes, process_id, neighbours, local_id = (int(variables[name]) for name in _OPEN_MPI)
    uri = re.match(r"(\d+)\..*?tcp://([^,:]+)", variables.get("OMPI_MCA_orte_hnp_uri", ""))
    address = _address(variables, uri[2], int(uri[1]) // _PORTS) if uri else None
    return Task(
        address, processes, process_id, _cards(variables, local_id, neighbours), neighbours == processes
    )


def _address(variables: Mapping[str, str], host: str, job: int) -> str:
    return f"{host}:{variables.get('JAX_COORDINATOR_PORT') or 2**16 - _PORTS + job % _PORTS}"


def _cards(variables: Mapping[str, str], local_id: int, neighbours: int) -> list[int]:
    """An even share among the `neighbours` on this host, unless the launcher has shared them out already."""
    visible = len([name for name in variables.get("CUDA_VISIBLE_DEVICES", "").split(",") if name.strip()])
    bound = variables.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2] == str(visible)
    if neighbours == 1 or bound or 0 < visible < neighbours:
        return []
    share = visible // neighbours or 1
    return list(range(local_id * share, (local_id + 1) * share))
