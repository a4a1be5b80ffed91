"""The cores and memory that this process may use, container limits included."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
NICENESS = 10  # Sixteen such threads together still weigh more than one of another program.


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK") or cores))  # not every cluster enforces it
    for folder in _cgroup_folders("cpu"):
        quota = _words(folder / "cpu.max") or [
            *_words(folder / "cpu.cfs_quota_us"),
            *_words(folder / "cpu.cfs_period_us"),
        ]
        if quota and quota[0].isdigit():
            cores = min(cores, math.ceil(int(quota[0]) / int(quota[1])))
    return cores


def available_memory() -> int:
    """Bytes that this process can still take."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    for folder in _cgroup_folders("memory"):
        # Less our own use, not the group's: that counts file caches, which the kernel gives back.
        limits = _words(folder / "memory.max") + _words(folder / "memory.limit_in_bytes")
        room += [int(limit) - used.rss for limit in limits if limit.isdigit()]
    if psutil.LINUX and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(limit - used.vms)
    return max(min(room), 0)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control group and its ancestors, in either version of the hierarchy."""
    for line in _words(OWN_CGROUPS):
        controllers, _, path = line.partition(":")[2].partition(":")
        if path and (not controllers or controller in controllers.split(",")):
            group = Path(path.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / part for part in (group, *group.parents))


def _words(path: Path) -> list[str]:
    return path.read_text().split() if path.is_file() else []


def give_way() -> None:
    """Lowers this thread's priority, so that it fills the time that learning leaves free.

    Only Linux keeps a priority for each thread.
    """
    if sys.platform == "linux":
        os.nice(NICENESS)
