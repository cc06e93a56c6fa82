"""For `--on slurm`: read the cluster's nodes and partitions, and choose sbatch's options."""

import math
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from cudabox.context.settings import Settings
from cudabox.model.errors import CudaboxError, UsageError, suggest
from cudabox.runner.memory import reserved
from cudabox.slurm import commands
from cudabox.slurm.commands import Options
from cudabox.slurm.shares import Share
from cudabox.store.store import Store

SINFO_FORMAT = "%N|%P|%c|%m|%G"  # node, partition, CPUs, MiB of memory, generic resources
MEBIBYTE = 1 << 20
LEAST_STATED_MEMORY = 100 * MEBIBYTE  # a cluster that does not count memory gives nodes 1 MB

_PROBE_MINUTES = 5
_MEMORY_PER_CPU = 10**9  # for steps with no `memory`, in a job where another step has one
_CUDABOX_MEMORY = 200 * 10**6
_HEADROOM = 1.15  # a step may have nine tenths of its job's memory


@dataclass(frozen=True)
class ClusterNode:
    """A node, as a member of one partition."""

    name: str
    partition: str
    is_default: bool
    cpus: int
    memory: int
    gpus: tuple[tuple[str, int], ...]  # such as (("a100", 4),); the type may be ""

    def count(self, gpu_type: str | None) -> int:
        return sum(count for kind, count in self.gpus if gpu_type in (None, kind))


def parse_machines(listing: str) -> list[ClusterNode]:
    machines = []
    rows = re.findall(r"(?m)^(\S+)\|(\S+)\|(\d+)\+?\|(\d+)\+?\|(.*)$", listing)
    for name, partition, cpus, memory, gres in rows:
        # An item is gpu:4 or gpu:a100:4, and may have its sockets after it in parentheses.
        items = (item.split(":") for item in re.sub(r"\(.*?\)", "", gres).strip().split(","))
        gpu_items = (parts for parts in items if parts[0] == "gpu" and parts[-1].isdecimal())
        gpus = tuple((parts[1] if len(parts) > 2 else "", int(parts[-1])) for parts in gpu_items)
        is_default, size = partition.endswith("*"), int(memory) * MEBIBYTE
        machines.append(ClusterNode(name, partition.rstrip("*"), is_default, int(cpus), size, gpus))
    return machines


def parse_array_size(config: str) -> int:
    """Return the most jobs in one array: 1 where a size of 0 forbids arrays."""
    limits = re.findall(r"(?m)(?:^MaxArraySize\s*= |\bmax_array_tasks=)(\d+)", config)
    return max(1, min(map(int, limits), default=1))


class Cluster:
    """The nodes and partitions that Slurm lists, and the sbatch options that fit a job to them."""

    def __init__(
        self, settings: Settings, machines: Sequence[ClusterNode], array_size: int
    ) -> None:
        self._settings = settings
        self._nodes = machines
        self.array_size = array_size
        self.is_probed = False  # whether a small test job has shown that the nodes work
        self.obstacle: str | None = None  # why its nodes can run nothing
        self._default = next((node.partition for node in machines if node.is_default), "")
        known = list(dict.fromkeys(node.partition for node in machines))
        for where, gpus in (("slurm-partition", 0), ("slurm-gpu-partition", 1)):
            for name in self._partitions(gpus):
                if name not in known:
                    what = f"partition `{name}`" if name else "default partition"
                    raise UsageError(f"Slurm has no {what}", hint=suggest(name, known), where=where)

    def _requested_partition(self, gpus: int) -> str | None:
        """Return the user's partition. None leaves the choice to the site, which may route jobs."""
        if gpus and self._settings.slurm_gpu_partition:
            return self._settings.slurm_gpu_partition
        return self._settings.slurm_partition or os.environ.get("SBATCH_PARTITION")

    def _partitions(self, gpus: int) -> list[str]:
        return (self._requested_partition(gpus) or self._default).split(",")

    def _nodes_with(self, gpus: int) -> list[ClusterNode]:
        partitions, kind = self._partitions(gpus), self._settings.slurm_gpu_type
        in_partitions = (node for node in self._nodes if node.partition in partitions)
        return [node for node in in_partitions if node.count(kind) >= gpus]

    def lack_of_gpus(self, count: int) -> str | None:
        """Return why no job could ever get so many GPUs, or None if one could."""
        if self._settings.gpus == "none":
            return "no GPU was chosen"
        if self._nodes_with(count):
            return None
        kind = self._settings.slurm_gpu_type
        wanted = ("a GPU" if count == 1 else f"{count} GPUs") + (f" of type {kind}" if kind else "")
        lack = f"no node of Slurm's partition {','.join(self._partitions(count))} has {wanted}"
        if others := sorted({node.partition for node in self._nodes if node.count(kind) >= count}):
            return f"{lack} (set slurm-gpu-partition to {' or '.join(others)})"
        kinds = sorted({name for node in self._nodes for name, _ in node.gpus if name})
        if kind and kinds and kind not in kinds:
            return f"{lack} (set slurm-gpu-type to {' or '.join(kinds)})"
        return lack

    def options_for(self, share: Share) -> Options:
        """Return sbatch's options for the job that runs a share, which is a set of steps."""
        settings, machines = self._settings, self._nodes_with(share.gpus)
        cpus = min(settings.slurm_cpus, max(node.cpus for node in machines))
        minutes = settings.slurm_time
        if share.is_probe:
            cpus, minutes = 1, min(minutes or _PROBE_MINUTES, _PROBE_MINUTES)
        node_memory = max(node.memory for node in machines if node.cpus >= cpus)
        memory = self._memory(share, cpus, node_memory)
        gres = ":".join(filter(None, ("gpu", settings.slurm_gpu_type, str(share.gpus))))
        defaults = {
            "partition": self._requested_partition(share.gpus),
            "account": settings.slurm_account,
            "time": minutes,
            "ntasks": 1,
            "cpus-per-task": cpus,
            "mem": f"{math.ceil(memory / MEBIBYTE)}M" if memory else None,
            "gres": gres if share.gpus else None,
            "export": "ALL",
            "no-requeue": True,  # a requeued job would start over; cudabox resubmits the rest
        }
        options = {name: value for name, value in defaults.items() if value}
        options |= settings.slurm_options + (settings.slurm_gpu_options if share.gpus else ())
        if options.keys() & {"mem-per-cpu", "mem-per-gpu"}:  # sbatch takes only one of the three
            options.pop("mem", None)
        if share.bad_nodes and "nodelist" not in options:
            has_other_nodes = any(node.name not in share.bad_nodes for node in machines)
            avoided = share.bad_nodes if has_other_nodes else ()
            if names := [*filter(None, [options.get("exclude")]), *sorted(avoided)]:
                options["exclude"] = ",".join(map(str, names))
        return options

    def _memory(self, share: Share, cpus: int, node_memory: int) -> int | None:
        """Return the memory to ask for, or None to leave that to the site."""
        steps = [node.step for node in share.nodes(self._settings)]
        setting = self._settings.slurm_memory
        if node_memory < LEAST_STATED_MEMORY or not any(reserved(step, 1) for step in steps):
            return setting

        def needed(jobs: int) -> int:
            return int(max(reserved(step, jobs) for step in steps) * _HEADROOM) + _CUDABOX_MEMORY

        # A step with too little memory for all the CPUs gets a smaller $JOBS, so one is the least.
        wanted = max(setting, needed(1)) if setting else max(needed(cpus), _MEMORY_PER_CPU * cpus)
        return min(wanted, node_memory)


def cluster_of(store: Store) -> Cluster:
    """Ask Slurm what it has, only once however many rounds a search has."""

    def ask_slurm() -> Cluster:
        _check_this_host(store)
        sinfo = ("sinfo", "--noheader", "--all", "--Node", "--format", SINFO_FORMAT)
        machines = parse_machines(store.context.stop.call(lambda: commands.ask(*sinfo)))
        config = store.context.stop.call(lambda: commands.ask("scontrol", "show", "config"))
        return Cluster(store.context.settings, machines, parse_array_size(config))

    return store.once("slurm cluster", ask_slurm)


def _check_this_host(store: Store) -> None:
    if store.context.settings.gpus not in (None, "all", "none"):
        hint = "give all or none, and choose a kind with slurm-gpu-type"
        raise UsageError("on a cluster, Slurm chooses the GPUs", hint=hint, where="--gpus")
    if find_spec("submitit") is None:
        raise CudaboxError("--on slurm needs submitit", hint="pip install 'cudabox[slurm]'")
    if not all(map(shutil.which, ("sbatch", "srun", "squeue", "scancel", "sinfo", "scontrol"))):
        hint = "run it on a cluster's login node, or with --on local"
        raise CudaboxError("--on slurm needs Slurm's commands on PATH", hint=hint)
    if re.search(r"[%\\'\n]", str(store.root)):
        hint = "set CUDABOX_CACHE to one without %, \\ or '"
        raise UsageError("sbatch would misread this path", hint=hint, where=str(store.root))
    check_locks(store)


def check_locks(store: Store) -> None:
    if option := store.file_system.option_against_locks:
        raise no_locks(store, f"it is mounted with `{option}`")


def no_locks(store: Store, sign: str) -> CudaboxError:
    return CudaboxError(
        f"locks in {store.root} do not hold between hosts ({sign})",
        hint="set CUDABOX_CACHE to a folder where they do: on NFS without nolock and local_lock, "
        "or on Lustre with flock",
    )
